"""How figures look, and how they get into the page."""

import base64
import io
from typing import Any

from matplotlib.figure import Figure

from pdecast.forecasters.methods import METHODS

# Greys for the two trivial methods, then Okabe and Ito's colour-blind safe palette.
PALETTE = ("#999999", "#444444", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")

STYLE: dict[Any, Any] = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "legend.frameon": False,
}


def colour_of(method: str) -> str:
    return PALETTE[list(METHODS).index(method) % len(PALETTE)]


def as_data_url(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=130)
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
