"""Choose the terms with constant coefficients, beside a group of carriers with free profiles."""

from functools import cache, partial
from typing import NamedTuple

import numpy as np

from pdecast.forecasters.terms.discretisation.base import Discretisation
from pdecast.forecasters.terms.expression import ONE, Expression, Time
from pdecast.forecasters.terms.fit.profiles.groups import Group, groups
from pdecast.forecasters.terms.fit.profiles.projection import (
    CellForm,
    SwingForm,
    fit_beside_pulse,
    leading,
    least_squares,
    without,
)
from pdecast.forecasters.terms.fit.profiles.signals import exponentials
from pdecast.forecasters.terms.fit.regression import Vector
from pdecast.forecasters.terms.fit.weak_form import Rows, WeakForm
from pdecast.forecasters.terms.fit.windows import Windows, from_frames
from pdecast.forecasters.terms.library.base import Variables

SPARE_WINDOWS = 4
"""So many must be left beyond a group's free numbers in each cell, to tell whether it is right."""
QUICK_TESTS = 64


class Separated(NamedTuple):
    """One field's equation, short of its profiles."""

    group: Group
    carriers: tuple[Expression, ...]
    """The group's, with the signal that was found if it pulses."""
    coefficients: Vector
    residual: float
    merit: float
    """The residual, times a factor for each term and a far larger one for each profile."""


class Separation:
    """The rows of some terms: mode by mode for a source, and cell by cell for a coefficient."""

    def __init__(
        self,
        weak: WeakForm,
        disc: Discretisation,
        terms: list[Expression],
        windows: Windows | None = None,
    ) -> None:
        self.data, self.disc, self.terms = weak.data, disc, terms
        self.windows = windows or from_frames(self.data, disc.hidden)
        self._modes = SwingForm(self.data, weak.optimizer) if self.data.noisy else weak
        self._cells, self._filled = CellForm(self.data, weak.optimizer), windows
        self._rows = cache(lambda form: form.rows(disc, terms, windows))
        self._per_term, self._per_profile = (1.02, 1.3) if self.data.noisy else (1.3, 4.0)

    def promising(self, field: int) -> list[Group] | None:
        """The few groups that leave least beside all the terms, which is quick to find.

        None if even that is much.
        """
        most = len(self.windows.weights) - SPARE_WINDOWS
        options = [each for each in groups(Variables(self.data, self.disc)) if each.size <= most]
        plain = cache(lambda form: self._with_all_terms(field, Group(), form)[1])
        left = {each: self._with_all_terms(field, each, self._form(each))[1] for each in options}
        if not min(left.values(), default=1) < self.most_left(field, 0.05):
            return None
        gain = 0.85 if self.data.noisy else 0.3
        chosen = [group for group in left if left[group] < gain * plain(self._form(group))]
        return sorted(chosen, key=lambda group: left[group] * self._per_profile**group.size)[:3]

    def most_left(self, field: int, clean: float) -> float:
        """What the right group may leave of the change, given the bound for `clean` frames."""
        data = self.data
        return 0.2 + 2 * data.noise[field] / data.change[field] if data.noisy else clean

    def is_steady(self, field: int, part: Separated) -> bool:
        """Whether its profiles gain far more than they would by changing in time as well.

        Any smooth error is partly absorbed by profiles, and then as much again by their drift.
        """
        drifting = (*part.carriers, *(Time() * carrier for carrier in part.carriers))
        form = self._form(part.group)
        none, steady, drift = (
            self._with_all_terms(field, Group(each), form)[1]
            for each in ((), part.carriers, drifting)
        )
        return none * drift > 20 * steady**2

    def refit(self, parts: list[Separated], or_simpler: bool = False) -> list[Separated]:
        """Each moving field with the group that it had, `or_simpler` one within that."""
        simpler = [Group(), *groups(Variables(self.data, self.disc))] if or_simpler else []
        refitted = []
        for field, part in zip(self.data.moving, parts, strict=True):
            options = dict.fromkeys(
                each for each in (part.group, *simpler) if each.within(part.group)
            )
            fits = (self.fit(field, each, part.coefficients) for each in options)
            refitted.append(min(fits, key=lambda fit: fit.merit))
        return refitted

    def fit(self, field: int, group: Group, start: Vector | None = None) -> Separated:
        """A pulsing source is sought from the coefficients `start`, if they are known."""
        form = self._form(group)
        features, change = self._rows(form)[0], self._rows(form)[1][..., field]
        # In clean frames a term that gains little only fits the error of the quadrature.
        strictness = 1 if self.data.noisy else 3 if self._filled else 6
        penalties = strictness * form.penalties(self.terms, change.size, short=True)
        regress = partial(form.regress, features, change, penalties, field)

        def beside(*carriers: Expression) -> Separated:
            coefficients, residual = regress(
                partial(without, self._free(carriers, form), None) if carriers else None
            )
            cost = self._per_term ** np.count_nonzero(coefficients) * self._per_profile ** len(
                carriers
            )
            return Separated(
                group,
                carriers,
                coefficients,
                residual,
                residual * cost * (1.3 if group.pulsing else 1),
            )

        if not group.pulsing:
            return beside(*group.carriers)
        steady = self._free(group.carriers, form)
        start = self._with_all_terms(field, group, form)[0] if start is None else start
        shape, signal = leading(change - features @ start, steady)
        coefficients = regress(partial(without, np.dstack([steady, signal[:, None]]), shape))[0]
        residual = change - features @ coefficients
        shape, signal = leading(residual, steady)
        pulse = exponentials(signal, self.windows, self.data, self.disc.time_order)
        # Most often the steady part has the same shape, if there is one.
        level, swing = np.linalg.lstsq(self._free((ONE, pulse), form)[:, 0], residual @ shape)[0]
        offset = float(level / swing) if abs(level) > 1e-5 * abs(swing) else 0.0
        return min(beside(ONE, pulse), beside(pulse + offset), key=lambda fit: fit.merit)

    def _with_all_terms(self, field: int, group: Group, form: WeakForm) -> tuple[Vector, float]:
        """Plain least squares on a few tests, and the share of the change that it leaves."""
        features, changes = self._rows(form)
        few = np.s_[:, :: max(1, changes.shape[1] // max(QUICK_TESTS, len(self.terms) // 2))]
        # The first windows may hold a stiff start.
        weights = np.linspace(0, 1, len(changes) + 1)[1:, None, None] ** (
            0 if self.data.noisy else 1
        )
        rows = np.dstack([features[few], changes[few][..., field]]) * weights
        free = self._free(group.carriers, form)[few] * weights
        if group.pulsing:
            coefficients, left = fit_beside_pulse(rows, free)
        else:
            coefficients, left = least_squares(without(free, None, rows, np.ones(rows.shape[:2])))
        return coefficients, left / (np.linalg.norm(rows[..., -1]) + 1e-100)

    def _form(self, group: Group) -> WeakForm:
        return self._modes if group.is_source else self._cells

    def _free(self, carriers: tuple[Expression, ...], form: WeakForm) -> Rows:
        """The carriers' rows. A source's are the same in every cell, and so in every mode."""
        if not carriers:
            return np.zeros((len(self.windows.weights), 1, 0))
        rows = self._cells.rows(self.disc, list(carriers), self._filled)[0]
        return rows if form is self._cells else rows[:, :1]
