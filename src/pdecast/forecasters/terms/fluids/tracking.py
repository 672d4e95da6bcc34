"""Run a fluid's equation through the context, to score it, tune it and find its starting state.

After each frame the state is nudged to that frame. What the frames do not hold, such as detail
within a cell or a hidden momentum, is kept, and so builds up as it did in the true flow.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from jaxtyping import Float

from pdecast.forecasters.terms.fluids.equation import FluidEquation, Frame, Solver, State
from pdecast.forecasters.terms.frames import NormalisedFrames, Series

FEWEST_PAIRS, LONGEST_SHOT = 2, 8
LEAST_GAIN = 0.2
SINGLE = 1e-6
"""An error per frame that is not worth tuning, as single precision would soon hide the gain."""


class Tracked[Kind: FluidEquation]:
    def __init__(self, equation: Kind, data: NormalisedFrames, pairs: int = 0) -> None:
        """`data` has the hidden fields too. By default the budget sets the `pairs` of frames."""
        self.equation, self.data, self.solver = equation, data, equation.solver()
        self.rivals: list[Kind] = []
        """Other equations that ran about as well."""
        self.pairs = pairs or self._affordable_pairs()
        self.frames, solver = data.values[-1 - self.pairs :], self.solver
        self._others = (0, *range(2, self.frames.ndim))
        self._change = data.size(np.diff(self.frames, axis=0))[data.moving] + 1e-300

        self.states, predictions = [solver.start(self.frames[0])], []
        for frame in self.frames[1:]:
            if (state := _advanced(solver, self.states[-1])) is None:
                break
            predictions.append(seen := solver.observe(state))
            self.states.append(solver.corrected(state, seen, self._trusted(seen, frame)))
        self.finite, self.work = len(predictions) == self.pairs, solver.work / self.pairs
        """`work` is in rough seconds for each frame."""

        self.residuals = np.full_like(self.frames[1:], np.inf)
        """Each frame as predicted from those before it, less that frame."""
        if self.finite:
            # Part of a frame may be no state's, such as the divergence of a velocity's means.
            left = self.frames - np.stack([*map(solver.observe, self.states)])
            self._missed = np.concatenate([left[:1], self.frames[1:] - predictions])
            self.residuals = self._memory(left) * left[:-1] - self._missed[1:]
            self._lasting = 0 if solver.conservative else self._memory(self._missed)
        # The first steps start without fine detail, and a wall's own cells follow the grid.
        inner = (np.s_[:] if periodic else np.s_[1:-1] for periodic in data.grid.periodic)
        settled = self.residuals[self.pairs // 3 :, data.moving][..., *inner]
        self.errors = np.sqrt(np.mean(settled**2, axis=self._others))

    @property
    def unexplained(self) -> float:
        """The error of a step, as a share of the change in a step."""
        return float(np.mean(self.errors / self._change))

    @property
    def step_errors(self) -> Float[np.ndarray, " moving"]:
        """Like `errors`, but of a forecast, which carries on what lasts of the last miss."""
        if not self.finite:
            return self.errors
        missed = self._missed[self.pairs // 3 :]
        return self.data.size(missed[1:] - self._lasting * missed[:-1])[self.data.moving]

    @property
    def beyond_noise(self) -> float:
        """Like `unexplained`, but without the part of either that is noise."""
        return self.data.beyond_noise(self.errors, self._change)

    @cached_property
    def drift(self) -> float:
        """Like `unexplained`, but over a free run through the last frames."""
        return float(np.mean(self._drifts))

    @property
    def drift_over_eight(self) -> float:
        """To compare with a candidate's, which runs for eight frames if there are so many."""
        return self.drift * min(LONGEST_SHOT, len(self.data.values) - 1) / self._shot_length

    def roll_out(self, steps: int) -> list[Frame]:
        """Up to `steps` frames: fewer if the solution breaks down."""
        return self._run(self.solver, 0, steps) if self.finite else []

    def coarser_roll_out(self, steps: int) -> list[Frame]:
        """On a coarser solver if there is one, from the last state as the frames' grid shows it."""
        if not (solver := self.solver.coarser()):
            return []
        return free_run(solver, solver.start(self.solver.observe(self.states[-1])), steps)

    def tuned(self) -> "Tracked[Kind]":
        """With the coefficients refined through the solver, as far as the budget allows."""
        best, settings = self, self.data.settings
        cost = ((len(self.equation.coefficients) + 1) * self._shot_length + self.pairs) * self.work
        for _ in range(min(3, int(settings.fluid_budget / (cost + 1e-9)))):
            is_close = best.unexplained < settings.good_error or best.errors.max() < SINGLE
            if is_close or not best.drift < np.inf:
                break
            equation = replace(best.equation, coefficients=best._gauss_newton())
            old, new = best, Tracked(equation, self.data, self.pairs)
            gain = np.exp(np.mean(np.log(old._drifts / new._drifts)))
            best = new if gain > 1.02 else old
            if not gain > 1.2:
                break
        best.rivals = self.rivals
        return best

    def _affordable_pairs(self) -> int:
        self.solver.advance(self.solver.start(self.data.values[-2]), span=1 / 4)
        pairs = int(self.data.settings.fluid_budget / 16 / (self.solver.work + 1e-9))
        self.solver.work = 0.0
        return min(max(pairs, FEWEST_PAIRS), len(self.data.values) - 1)

    def _trusted(self, seen: Frame, frame: Frame) -> Frame:
        """A Kalman gain for each field: less than one as far as noise accounts for the misfit."""
        misfit = self.data.size((seen - frame)[None]) + 1e-300
        gain = np.maximum(1 - (self.data.noise / misfit) ** 2, LEAST_GAIN)
        return seen + self.data.per_field(gain) * (frame - seen) if self.data.noisy else frame

    def _memory(self, series: Series) -> Float[np.ndarray, "field *ones"]:
        """The share of each field that lasts from one frame to the next."""
        product, square = (np.mean(series[1:] * s, self._others) for s in (series[:-1], series[1:]))
        return self.data.per_field(np.clip(product / (square + 1e-300), 0, 1))

    def _run(self, solver: Solver, back: int, steps: int) -> list[Frame]:
        """From so many frames before the last, with as much of that frame's miss as will last."""
        path = free_run(solver, self.states[-1 - back], steps)
        return [f + self._lasting**n * self._missed[-1 - back] for n, f in enumerate(path, 1)]

    @property
    def _shot_length(self) -> int:
        return min(LONGEST_SHOT, self.pairs)

    @cached_property
    def _own_shot(self) -> Series:
        return self._shot(self.solver)

    @cached_property
    def _drifts(self) -> Float[np.ndarray, " moving"]:
        return np.sqrt(np.mean(self._own_shot**2, axis=self._others)) / self._change + 1e-12

    def _shot(self, solver: Solver) -> Series:
        """The stored fields' residuals in a free run over the last frames."""
        length, moving = self._shot_length, self.data.moving
        path = self._run(solver, length, length) if self.finite else []
        return (self.frames[-length:] - (np.stack(path) if len(path) == length else np.inf))[
            :, moving
        ]

    def _gauss_newton(self) -> Float[np.ndarray, " coefficient"]:
        """Each field counts by how well it is followed, so that none passes its errors on."""
        from scipy.optimize import lsq_linear

        old, share = self.equation.coefficients, min(self.unexplained, 1e-2)
        weights = 1 / self.data.per_field(self._drifts * self._change)
        changed = (replace(self.equation, coefficients=old + share * each) for each in np.diag(old))
        effects = [(self._own_shot - self._shot(each.solver())) / share for each in changed]
        rows = np.stack([(each * weights).ravel() for each in (*effects, self._own_shot)], axis=1)
        if not (effects and np.isfinite(rows).all()):
            return old
        # No coefficient changes its sign, which keeps a viscosity from driving the flow.
        small = np.linalg.qr(rows, mode="r")
        return old * (1 + lsq_linear(small[:, :-1], small[:, -1], (-0.99, 2), method="bvls").x)


def free_run(solver: Solver, start: State, steps: int, span: float = 1.0) -> list[Series]:
    frames: list[Series] = []
    state: State | None = start
    while state is not None and len(frames) < steps:
        if (state := _advanced(solver, state, span)) is not None:
            frames.append(solver.observe(state))
    return frames


def _advanced(solver: Solver, state: State, span: float = 1.0) -> State | None:
    """If the fine detail breaks the solution down, as it may near a vacuum, go on without it."""
    new = solver.advance(state, span)
    return solver.advance(solver.start(solver.observe(state)), span) if new is None else new
