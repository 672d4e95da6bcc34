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
LEAST_STEP, PROMISING = 1.003, 1.01
"""By these factors a step of the tuning must lower the drift, and a costly one must promise to."""
SINGLE = 1e-6
"""An error per frame that is not worth tuning, as single precision would soon hide the gain."""


class Tracked[Kind: FluidEquation]:
    def __init__(self, equation: Kind, data: NormalisedFrames, pairs: int = 0) -> None:
        """`data` has the hidden fields too. By default the budget sets the `pairs` of frames."""
        self.equation, self.data, self.solver = equation, data, equation.solver()
        self.rivals: list[Kind] = []
        """Other equations that ran about as well."""
        self._is_tuned = False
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
            self.solve_as(equation.within(data.size(self.residuals[self.pairs // 3 :])))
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

    def solve_as(self, equation: Kind) -> None:
        """From now on. It is the same equation, with other settings for its solver."""
        if equation is not self.equation:
            self.equation, self.solver = equation, equation.solver()

    def against(self, rival: Kind) -> float:
        """By what factor a rival misses the last frame more, from the same state before it.

        That takes one frame's work, and spares a run for one that is far worse.
        """
        if not self.finite:
            return 0.0
        if not (path := free_run(rival.solver(), self.states[-2], 1)):
            return np.inf
        own, other = (
            np.mean(self.data.size(each[None])[self.data.moving] / self._change)
            for each in (self._missed[-1], self.frames[-1] - path[0])
        )
        return float(other / (own + 1e-300))

    def tuned(self) -> "Tracked[Kind]":
        """With the coefficients refined through the solver, as far as the budget allows."""
        best, budget, effects = self, self.data.settings.fluid_budget, None
        cost = ((len(self.equation.coefficients) + 1) * self._shot_length + self.pairs) * self.work
        for _ in range(min(3, int(budget / (cost + 1e-9)))):
            if not best._may_gain:
                break
            old, old._is_tuned = best, True
            if old is self and cost > budget / 8 and not old._is_promising():
                break
            effects = effects or old._effects(old._own_shot)
            step, expected = old._gauss_newton(effects, old._own_shot)
            if not old._gain(old._own_shot, expected) > LEAST_STEP:
                break
            equation = replace(old.equation, coefficients=old.equation.coefficients * (1 + step))
            new = Tracked(equation, self.data, self.pairs)
            gain = old._gain(old._own_shot, new._own_shot)
            best = new if gain > LEAST_STEP else old
            best._is_tuned = not gain > 1.2
            # The same effects serve again if they foretold this step well.
            surprise, change = (
                np.linalg.norm(old._weighted(each._own_shot - expected)) for each in (new, old)
            )
            effects = [*map(np.multiply, effects, 1 + step)] if surprise < 0.3 * change else None
        best.rivals = self.rivals
        return best

    @property
    def _may_gain(self) -> bool:
        is_close = self.unexplained < self.data.settings.good_error or self.errors.max() < SINGLE
        return not (self._is_tuned or is_close) and self.drift < np.inf

    def _is_promising(self) -> bool:
        """Whether the free run's last miss is at all like a coefficient's effect on one frame."""
        effects = [self._shot_length * each for each in self._effects(self._shot(self.solver, 1))]
        last = self._own_shot[-1:]
        return self._gain(last, self._gauss_newton(effects, last)[1]) > PROMISING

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
        return self._shot(self.solver, self._shot_length)

    @cached_property
    def _drifts(self) -> Float[np.ndarray, " moving"]:
        return self._drifts_of(self._own_shot)

    def _drifts_of(self, shot: Series) -> Float[np.ndarray, " moving"]:
        return np.sqrt(np.mean(shot**2, axis=self._others)) / self._change + 1e-12

    def _gain(self, old: Series, new: Series) -> float:
        """The factor by which a free run's residuals shrink."""
        return float(np.exp(np.mean(np.log(self._drifts_of(old) / self._drifts_of(new)))))

    def _shot(self, solver: Solver, length: int) -> Series:
        """The stored fields' residuals in a free run over the last frames."""
        path = self._run(solver, length, length) if self.finite else []
        residuals = self.frames[-length:] - (np.stack(path) if len(path) == length else np.inf)
        return residuals[:, self.data.moving]

    def _effects(self, shot: Series) -> list[Series]:
        """What doubling each coefficient would take off that free run's residuals."""
        old, share = self.equation.coefficients, np.clip(self.unexplained, 1e-3, 1e-2)
        changed = (replace(self.equation, coefficients=old + share * each) for each in np.diag(old))
        return [(shot - self._shot(each.solver(), len(shot))) / share for each in changed]

    def _weighted(self, shot: Series) -> Float[np.ndarray, " row"]:
        """Each field counts by how well it is followed, so that none passes its errors on."""
        return (shot / self.data.per_field(self._drifts * self._change)).ravel()

    def _gauss_newton(
        self, effects: list[Series], shot: Series
    ) -> tuple[Float[np.ndarray, " effect"], Series]:
        """The share to add to each coefficient, and the residuals that this should leave."""
        from scipy.optimize import lsq_linear

        rows = np.stack([*map(self._weighted, (*effects, shot))], axis=1)
        if not (effects and np.isfinite(rows).all()):
            return np.zeros(len(effects)), shot
        # No coefficient changes its sign, which keeps a viscosity from driving the flow.
        small = np.linalg.qr(rows, mode="r")
        step = lsq_linear(small[:, :-1], small[:, -1], (-0.99, 2), method="bvls").x
        return step, shot - sum(map(np.multiply, step, effects))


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
