"""How figures look, and how they get into the page."""

import base64
import io
import zlib
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Greys for the trivial methods, then Okabe and Ito's and Paul Tol's colour-blind safe colours.
COLOURS = {
    "persistence": "#999999",
    "linear": "#444444",
    "mean": "#cccccc",
    "terms": "#0072b2",
    "auto": "#56b4e9",
    "icnpde": "#44aa99",
    "icnpde_fit": "#117733",
    "avit": "#d55e00",
    "unet": "#e69f00",
    "fno": "#332288",
    "diffusion": "#882255",
    "llm": "#cc79a7",
}
OWN_COLOURS = ("#aa4499", "#999933", "#ddcc77")
WIDTH = 10

STYLE: dict[Any, Any] = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "legend.frameon": False,
}


def colour_of(method: str) -> str:
    return COLOURS.get(method) or OWN_COLOURS[zlib.crc32(method.encode()) % len(OWN_COLOURS)]


def as_typed(name: object) -> str:
    """A name from a user's file, which Matplotlib must not take for mathematics."""
    return str(name).replace("$", r"\$")


def row_of_panels(count: int) -> tuple[Figure, list[Axes]]:
    """At most three panels to a line, all of one size whatever their number."""
    lines, columns = -(-count // 3), min(count, 3)
    figure = Figure(figsize=(min(WIDTH, 3.5 + 3 * columns), 2.8 * lines))
    return figure, [figure.add_subplot(lines, columns, n + 1) for n in range(count)]


def add_legend(figure: Figure) -> None:
    """One for all the panels, with each label once."""
    pairs = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in figure.axes)
    handles = {as_typed(label): handle for pair in pairs for handle, label in pair}
    figure.legend(handles.values(), handles, loc="outside right upper")


def as_data_url(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=130)
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
