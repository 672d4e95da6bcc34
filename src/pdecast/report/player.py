"""A rollout in the page, with a slider over its leads. Its file is a still of the horizons."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from pdecast.report import pictures
from pdecast.report.gallery import Exhibit, Gallery
from pdecast.report.movies import Movie
from pdecast.report.results import Results
from pdecast.report.rollout import Rollout
from pdecast.report.standings import FAR

# The page holds every frame and the still, so they are few, and of few cells a side.
MOST_FRAMES, PLAYED_SIDE, STILL_SIDE = 12, 64, 96


@dataclass(frozen=True)
class Player:
    movie: Movie
    still: Exhibit
    runs: dict[str, tuple[str, str]]
    """Each model's run and variant."""

    @classmethod
    def of(
        cls,
        results: Results,
        gallery: Gallery,
        section: str,
        entries: pd.DataFrame,
        horizons: Sequence[int],
        *,
        between: bool = False,
    ) -> Self | None:
        """`entries` has a row for each model on one data set. `between` adds further leads."""
        if not (samples := results.samples(entries)):
            return None
        whole, dataset = Rollout.of(samples), entries["dataset"].iloc[0]
        runs = {name: each for name, each in runs_of(entries).items() if name in samples}
        still = whole.at(horizons, STILL_SIDE)
        figure = pictures.along_the_rollout(still, results.palette)
        exhibit = gallery.figure_file(figure, section, "rollout", dataset, notes=still.marks())
        played = whole.at(_leads(horizons) if between else horizons, PLAYED_SIDE)
        return cls(Movie.of(played, results.palette), exhibit, runs)

    @property
    def start(self) -> int:
        """The frame that the page opens with."""
        return int(np.abs(np.subtract(self.movie.rollout.leads, FAR)).argmin())


def runs_of(entries: pd.DataFrame) -> dict[str, tuple[str, str]]:
    return {str(row.model): (str(row.run), str(row.variant)) for row in entries.itertuples()}


def _leads(horizons: Sequence[int]) -> list[int]:
    """The horizons, and the middle of the widest gap until there are enough."""
    leads = sorted({1, *horizons})
    while len(leads) < min(MOST_FRAMES, leads[-1]):
        at = int(np.diff(leads).argmax())
        leads.insert(at + 1, (leads[at] + leads[at + 1]) // 2)
    return leads
