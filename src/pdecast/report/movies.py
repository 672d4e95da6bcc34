"""A rollout frame by frame: for the page's slider, and as a GIF."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont

from pdecast.report.rollout import Rollout
from pdecast.report.scale import BEYOND, BEYOND_THE_SCALE, Scale
from pdecast.report.style import Palette

# In pixels.
LINE_WIDTH, LINE_HEIGHT = 240, 120
TILE, GAP, TEXT = 136, 8, 20


@dataclass(frozen=True)
class Panel:
    frames: list[Image.Image]
    scale: Scale

    @property
    def strip(self) -> Image.Image:
        """The frames, one below another."""
        return Image.fromarray(np.concatenate([np.asarray(each) for each in self.frames]))


@dataclass(frozen=True)
class Movie:
    rollout: Rollout
    truth: Panel
    forecasts: dict[str, tuple[Panel, Panel]]
    """Each with its error."""

    @classmethod
    def of(cls, rollout: Rollout, palette: Palette) -> Self:
        def panel(view: xr.DataArray, scale: Scale, guide: xr.DataArray, colour: str) -> Panel:
            if rollout.is_line:
                pairs = zip(view.values, guide.values, strict=True)
                return Panel([_curve(*pair, scale, colour) for pair in pairs], scale)
            return Panel([Image.fromarray(scale.paint(f.T[::-1])) for f in view.values], scale)

        truth, zero = rollout.truth, xr.zeros_like(rollout.truth)
        forecasts = {
            name: (
                panel(forecast, rollout.scale, truth, palette[name]),
                panel(rollout.errors[name], rollout.error_scales[name], zero, palette[name]),
            )
            for name, forecast in rollout.forecasts.items()
        }
        return cls(rollout, panel(truth, rollout.scale, truth, "black"), forecasts)

    @property
    def bar(self) -> Image.Image | None:
        scale = self.rollout.scale
        values = np.linspace(scale.low, scale.high, TILE)[None].repeat(GAP, axis=0)
        return None if self.rollout.is_line else Image.fromarray(scale.paint(values))

    def labelled_frames(self) -> list[Image.Image]:
        """The truth and the forecasts in a row, above their errors."""
        font = ImageFont.truetype(findfont("DejaVu Sans"), 12)
        tall, scale = max(math.ceil(TILE * self.rollout.tallness), 4 * TEXT), self.rollout.scale
        second = 2 * TEXT + tall
        panels = [("truth", self.truth, GAP, TEXT)]
        for place, name in enumerate(self.forecasts, start=1):
            (forecast, error), left = self.forecasts[name], GAP + place * (TILE + GAP)
            panels += [(name, forecast, left, TEXT)]
            panels += [(f"error, ±{error.scale.high:.2g}", error, left, second)]
        blank = Image.new("RGB", (panels[-1][2] + TILE + GAP, second + tall + GAP), "white")
        for title, _, left, top in panels:
            ImageDraw.Draw(blank).text((left, top - 16), title, "black", font)
        key = f"{self.rollout.field}\n{scale.low:.3g} to {scale.high:.3g}"
        ImageDraw.Draw(blank).text((GAP, second + TEXT), key, "black", font)
        if bar := self.bar:
            blank.paste(bar, (GAP, second + 3 * TEXT - 4))
        if BEYOND_THE_SCALE in self.rollout.marks():
            ImageDraw.Draw(blank).text((GAP, second + 3 * TEXT + 6), "off the scale", BEYOND, font)
        resampling = Image.Resampling.BOX if self.rollout.is_line else Image.Resampling.NEAREST
        frames = [blank.copy() for _ in self.rollout.leads]
        for at, (frame, lead) in enumerate(zip(frames, self.rollout.leads, strict=True)):
            for _, panel, left, top in panels:
                frame.paste(panel.frames[at].resize((TILE, tall), resampling), (left, top))
            ImageDraw.Draw(frame).text((GAP, second), f"t+{lead}", "black", font)
        # With one palette for all frames, the colours do not flicker.
        # It favours rare colours, or thin lines and the ends of the scale would lose theirs.
        colours = frames[-1].quantize(160, Image.Quantize.MAXCOVERAGE)
        return [each.quantize(palette=colours, dither=Image.Dither.NONE) for each in frames]


def _curve(values: np.ndarray, guide: np.ndarray, scale: Scale, colour: str) -> Image.Image:
    image = Image.new("RGB", (LINE_WIDTH, LINE_HEIGHT), "#f7f7f7")
    across = np.linspace(0, LINE_WIDTH - 1, len(values))
    for line, ink, width in ((guide, "#d0d0d0", 5), (values, colour, 2)):
        shares = ((line.astype(float) - scale.low) / (scale.high - scale.low)).clip(-1, 2)
        points = np.stack([across, 3 + (LINE_HEIGHT - 7) * (1 - shares)], axis=1)
        for piece in np.ma.clump_unmasked(np.ma.masked_invalid(shares)):
            ImageDraw.Draw(image).line(points[piece].ravel().tolist(), ink, width)
    return image
