"""The command `explain`."""

import sys

from pdecast.cli.options import DEFAULTS, AsJson, File, Input, MoreTerms, json_text


def explain(
    file: File, /, *, terms: MoreTerms = None, picking: Input = DEFAULTS, as_json: AsJson = False
) -> None:
    """Print the equation that a file's frames follow, if one fits."""
    from pdecast.api import explaining, opening, summary
    from pdecast.api.preprocess.earlier import lengthened

    context = lengthened(opening.context_of(file, **picking.keywords))
    found = explaining.explain(context, terms=terms)
    print(summary.of_context(context), end="\n\n", file=sys.stderr if as_json else sys.stdout)
    data = {
        key: getattr(found, key)
        for key in (
            "equations",
            "unexplained",
            "constraints",
            "without_equation",
            "verdict",
            "uncertainty",
            "alternatives",
        )
    }
    order = {"time_order": found.time_order} if found.time_order > 1 else {}
    caveats = {
        key: True for key in ("between_fronts", "one_riemann_problem") if getattr(found, key)
    }
    print(json_text(data | order | caveats) if as_json else found)
