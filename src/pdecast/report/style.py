"""How figures look. They are drawn at the size at which a journal prints them."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# One column of 89 mm, and two of 183 mm, in inches.
COLUMN, WIDTH = 3.5, 7.2

# Greys for the trivial methods, then Okabe and Ito's and Paul Tol's colour-blind safe colours.
COLOURS = {
    "persistence": "#999999",
    "linear": "#444444",
    "mean": "#cccccc",
    "dmd": "#661100",
    "seasonal": "#cc6677",
    "terms": "#0072b2",
    "auto": "#56b4e9",
    "icnpde": "#44aa99",
    "icnpde_fit": "#117733",
    "icnpde_fit_shipped": "#225522",
    "pysindy": "#aa3377",
    "icnpde_published": "#a6d854",
    "icnpde_fixed": "#999933",
    "avit": "#d55e00",
    "avit_published": "#ee99aa",
    "unet": "#e69f00",
    "fno": "#332288",
    "diffusion": "#882255",
    "llm": "#cc79a7",
}
OWN_COLOURS = (
    *("#aa4499", "#ddcc77", "#ee8866", "#6699cc", "#aaaa00"),
    *("#994455", "#004488", "#bb99dd", "#aa7744", "#007777"),
)
LANGUAGE_COLOURS = (
    *(COLOURS["llm"], "#cc3311", "#663333", "#ee7733"),
    *("#ee3377", "#997700", "#ffaabb", "#222255"),
)

# With the character that looks like each.
MARKERS = dict(zip("osD^v<>PX*ph", "●■◆▲▼◀▶✚✖★⬟⬢", strict=True))

STYLE: dict[Any, Any] = {
    # 0.06 takes half the room of 6 × 10⁻².
    "axes.formatter.min_exponent": 3,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 8,
    "figure.constrained_layout.use": True,
    "font.size": 7,
    "legend.frameon": False,
    "lines.linewidth": 1.1,
    "lines.markersize": 2.5,
    # Journals refuse Matplotlib's usual Type 3 fonts.
    "pdf.fonttype": 42,
}


type Styles = dict[str, dict[str, Any]]


class Palette(dict[str, str]):
    """Each of a study's methods and language models, with its one colour."""

    def __init__(self, methods: Sequence[str], language_models: Sequence[str]) -> None:
        own = [name for name in methods if name not in COLOURS and name not in language_models]
        super().__init__(COLOURS)
        self.update(zip(own, cycle(OWN_COLOURS)))
        self.update(zip(language_models, cycle(LANGUAGE_COLOURS)))


def told_apart(styles: Styles) -> Styles:
    """A line that would look like an earlier one gets a marker that it has to itself."""
    seen, distinct = set(), {}
    for label, style in styles.items():
        looks = ((style["color"], style.get("ls", "-"), m) for m in (style.get("marker"), *MARKERS))
        if look := next((each for each in looks if each not in seen), None):
            seen.add(look)
        distinct[label] = style | ({"marker": look[-1]} if look else {})
    return distinct


def as_typed(name: object) -> str:
    """A name from a user's file, which Matplotlib must not take for mathematics."""
    return str(name).replace("$", r"\$")


def grid_of_panels(count: int) -> tuple[Figure, list[Axes]]:
    """A lone panel takes one column of a page, and more take both."""
    columns = min(count, 3) if count not in (4, 7, 8) else 4
    lines = -(-count // columns)
    height = (2.2 if columns < 3 else 1.8) * lines
    figure = Figure(figsize=(COLUMN if count == 1 else WIDTH, height))
    return figure, [figure.add_subplot(lines, columns, n + 1) for n in range(count)]


def label_y(panels: Sequence[Axes], label: str) -> None:
    for axes in panels:
        if (place := axes.get_subplotspec()) and place.is_first_col():
            axes.set_ylabel(label)


def add_legend(figure: Figure) -> None:
    """One for all the panels, in room that it adds below them."""
    pairs = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in figure.axes)
    handles = {as_typed(label): handle for pair in pairs for handle, label in pair}
    inches_per_entry = 0.5 + 0.055 * max(map(len, handles), default=0)
    columns = max(1, int(figure.get_figwidth() / inches_per_entry))
    figure.set_figheight(figure.get_figheight() + 0.1 + 0.15 * -(-len(handles) // columns))
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=columns)
