"""What the commands tell people, as lines of plain text."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import xarray as xr

from pdecast.api.inspection import describe_context
from pdecast.api.prediction import Prediction
from pdecast.api.preprocess.context import Context
from pdecast.api.verification import share_as_expected, verify
from pdecast.forecasters.base import Forecast

type Line = tuple[str, str]


def of_file(found: dict[str, Any]) -> str:
    """The text for what `inspection.describe` returns."""
    time = found["time"]
    span = (
        "{} to {}, {} calendar".format(*time["dates"], time["calendar"]) if "dates" in time else ""
    )
    rows = [
        ("format", found["format"]),
        *((key, _fields(found[key])) for key in ("fields", "static") if found[key]),
        ("trajectories", str(found["trajectories"])),
        ("time", f"{_counted(time['size'], 'frame')}, {span or _span(time)}"),
        *((name, _axis(axis)) for name, axis in found["axes"].items()),
    ]
    if found["context"]:
        rows.append(("context", _frames(found["context"])))
    rows += [("note", note) for note in found["notes"]]
    if found["problem"]:
        rows.append(("no forecast", found["problem"]))
    return _table(rows)


def of_context(context: Context) -> str:
    return _table(_context_rows(context))


def of_forecast(prediction: Prediction) -> str:
    context, forecast = prediction.context, prediction.dataset
    errors = verify(context, prediction.values)
    rows = [*_context_rows(context), ("method", _choice(forecast.attrs))]
    rows += _candidate_rows(prediction.forecast)
    rows += [("warning", each) for each in forecast.attrs["warnings"].splitlines()]
    columns: dict[str, Any] = {
        "expected": forecast["expected_error"].values if "expected_error" in forecast else [],
        "true": errors.forecast,
        "persistence": errors.persistence,
    }
    columns = {name: values for name, values in columns.items() if len(values)}
    rows += _error_rows(columns)
    if (by_field := prediction.forecast.field_errors) is not None and by_field.shape[2] > 1:
        pairs = zip(context.grid.fields, by_field[0, -1], strict=True)
        each = ", ".join(f"{name} {error:.2e}" for name, error in pairs)
        rows.append(("fields", f"expected at t+{by_field.shape[1]}: {each}"))
    return _table(rows)


def of_backtest(result: xr.Dataset) -> str:
    origins, means = result["origin"].values, result.mean("origin")
    span = f"frames {origins[0]} to {origins[-1]}" if len(origins) > 1 else f"frame {origins[0]}"
    rows = [("windows", f"{len(origins)}, from {span}; the errors are means over them")]
    rows += [("note", note) for note in result.attrs["assumed"]]
    rows += [("warning", each) for each in result.attrs["warnings"].splitlines()]
    columns = dict(zip(means["model"].values, means["error"].values, strict=True))
    if "chosen" in result and (made := result.sel(origin=result["chosen"] != "")).sizes["origin"]:
        chosen = Counter(made["chosen"].values).most_common()
        share = share_as_expected(made["error"].loc["auto"].values, made["expected_error"].values)
        columns = {"expected": means["expected_error"].values, "auto": columns["auto"]} | columns
        rows += [
            ("auto", "chose " + ", ".join(f"{name} in {count}" for name, count in chosen)),
            ("", f"{share:.0%} of its errors are within a factor of 3 of those that it expected"),
        ]
    return _table([*rows, *_error_rows(columns)])


def _error_rows(columns: dict[str, Any]) -> Iterator[Line]:
    """Each column's errors at powers of two, and at the last lead of any."""
    if ends := {len(values) for values in columns.values()}:
        yield "NRMSE", "".join(f"{name:<11} " for name in columns)
        for lead in sorted(ends | {2**power for power in range(max(ends).bit_length())}):
            cells = (f"{v[lead - 1]:.2e}" if lead <= len(v) else "-" for v in columns.values())
            yield f"  t+{lead}", "".join(f"{cell:<12}" for cell in cells)


def _candidate_rows(forecast: Forecast) -> Iterator[Line]:
    if forecast.frames_used:
        used = forecast.frames_used[0].items()
        yield "frames", ", ".join(f"{name} used {count}" for name, count in used)
    if not forecast.shares:
        return
    shares = forecast.shares[0]

    def main(lead: int) -> list[str]:
        most = max(share[lead] for share in shares.values())
        return [name for name, share in shares.items() if share[lead] > most / 3]

    runs = [(names, list(leads)) for names, leads in groupby(range(forecast.values.shape[1]), main)]
    if [names for names, _ in runs] != [forecast.method]:
        spans = [f"from t+{leads[0] + 1} {' + '.join(names)}" for names, leads in runs]
        yield "leads", "; ".join(spans if len(spans) < 7 else [*spans[:4], "...", spans[-1]])


def _context_rows(context: Context) -> Iterator[Line]:
    yield "context", f"{', '.join(context.grid.fields)}; {_frames(describe_context(context))}"
    for label, inputs in {"static": context.grid.static, "given": context.grid.given}.items():
        if inputs:
            yield label, ", ".join(inputs)
    for each in context.layout.alignments:
        yield each.axis.name, _edges(each.axis.periodic, each.repeats_end, each.evidence)
    yield from (("note", note) for note in context.notes)


def _fields(fields: dict[str, dict[str, Any]]) -> str:
    def details(about: dict[str, Any]) -> Iterator[str]:
        yield from filter(None, (about["dtype"], about["units"]))
        if "axes" in about:
            yield f"over {' × '.join(about['axes'])}"

    return ", ".join(f"{name} ({', '.join(details(about))})" for name, about in fields.items())


def _choice(attrs: dict[str, Any]) -> str:
    if "skill" not in attrs:
        return attrs["method"]
    if attrs["skill"] <= 0:
        return f"{attrs['method']}; nothing beats persistence by enough to trust this far ahead"
    # A good fit's skill is all nines, which say more as a ratio.
    share = 1 - attrs["skill"]
    return (
        f"{attrs['method']}; skill {attrs['skill']:.3f} against persistence "
        f"({share:.2g} times its error on the held-back frames)"
    )


def _frames(context: dict[str, Any]) -> str:
    frames, months = context["frames"], context["months"]
    step = f"{context['interval']:.6g} {context['units'] or ''}".rstrip()
    interval = _counted(months, "month") if months else step
    masked = f"; {context['masked']:.0%} of cells masked" if context["masked"] else ""
    return f"{len(frames)} frames, numbers {frames[0]} to {frames[-1]}, {interval} apart{masked}"


def _axis(axis: dict[str, Any]) -> str:
    text = f"{axis['size']} points, {_span(axis)}"
    if "periodic" not in axis:
        return text
    return f"{text}; {_edges(axis['periodic'], axis['repeats_end'], axis['evidence'])}"


def _edges(periodic: bool, repeats_end: bool, evidence: str) -> str:
    repeat = ", with its end point repeated" if repeats_end else ""
    return f"{'periodic' if periodic else 'not periodic'}{repeat} ({evidence})"


def _span(extent: dict[str, Any]) -> str:
    first, last = (
        "?" if extent[end] is None else f"{extent[end]:.6g}" for end in ("first", "last")
    )
    return f"{first} to {last} {extent['units'] or ''}".rstrip()


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _table(rows: Iterable[Line]) -> str:
    rows = list(rows)
    width = max(len(label) for label, _ in rows)
    return "\n".join(f"{label:<{width}}  {text}".rstrip() for label, text in rows)
