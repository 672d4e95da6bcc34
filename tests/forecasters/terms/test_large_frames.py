"""The short cuts that large frames take must change no answer, and must bound the memory."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from pdecast.experiments.equations.solvers import Box
from pdecast.forecasters.terms.discretisation.axes import Banded
from pdecast.forecasters.terms.discretisation.boundaries import BoundaryCondition
from pdecast.forecasters.terms.discretisation.schemes import Mirrored, SecondOrder, Spectral
from pdecast.forecasters.terms.discretisation.stencils import differentiation
from pdecast.forecasters.terms.evaluator import Evaluator
from pdecast.forecasters.terms.expression import Field
from pdecast.forecasters.terms.fit.thumbnail import thumbnail
from pdecast.forecasters.terms.fit.weak_form import WeakForm
from pdecast.forecasters.terms.fit.windows import from_frames
from pdecast.forecasters.terms.frames import normalise
from pdecast.forecasters.terms.model import Terms
from pdecast.forecasters.terms.settings import TermsSettings
from pdecast.scores import nrmse
from pdecast.trajectories.grid import Axis, Grid


def grid_of(frames, boundary="periodic"):
    shape = frames.shape[2:]
    axes = (Axis(n, (np.arange(c) + 0.5) / c, boundary) for n, c in zip("xyz", shape, strict=False))
    return Grid(tuple(axes), 1.0, tuple("abcd"[: frames.shape[1]]))


def lawless(fields, *shape, width=6):
    shocks = np.random.default_rng(0).standard_normal((16, fields, *shape), np.float32)
    return ndimage.gaussian_filter(shocks, (1.5, 0, *[width] * len(shape)), mode="wrap")


@pytest.mark.parametrize("kind", ["clean", "noisy", "masked", "walled", "rough"])
def test_frames_with_no_law_get_no_equation_in_little_memory(kind):
    frames = lawless(4, 256, 256, width=1 if kind == "rough" else 6)
    if kind == "noisy":
        frames += 0.01 * frames.std() * np.random.default_rng(1).standard_normal(frames.shape)
    if kind == "masked":
        frames[..., 40:90, 100:130] = np.nan
    tracemalloc.start()
    try:
        with np.errstate(all="ignore"):
            contest = Terms().contest(
                frames, grid_of(frames, "wall" if kind == "walled" else "periodic")
            )
            best = contest.candidates[0]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert best.length == 0
    assert contest.search.is_vain == (kind != "rough")
    assert peak < 5 * frames.nbytes


@pytest.mark.parametrize("kind", ["wave", "fast wind"])
def test_an_equation_that_the_first_weak_form_misses_is_still_found(kind):
    box, t = Box(2 * np.pi, 128, 128), np.arange(24)
    start, other = box.waves(0, 5), box.waves(1, 5)
    if kind == "wave":
        turn = 0.3 * np.sqrt(box.k2)
        frames = [
            box.apply(np.cos(turn * n), start) + box.apply(np.sin(turn * n), other) for n in t
        ]
    else:
        frames = [box.apply(np.exp(-1j * n * (2.3 * box.k[0] + 1.7 * box.k[1])), start) for n in t]
    frames = np.array(frames)[:, None]
    contest = Terms().contest(frames[:16], grid_of(frames))
    assert thumbnail(contest.data)
    assert contest.search.plain.hopeless
    forecast = Terms().continued(contest, frames[:16], 8, grid_of(frames))
    assert nrmse(forecast.values, frames[None, 16:]).max() < 1e-5


def test_frames_that_were_stored_in_single_precision_are_told_by_their_values():
    frames = lawless(1, 32).astype(np.float64)
    stored, finer = (
        normalise(each, grid_of(frames), TermsSettings()) for each in (frames, frames / 3)
    )
    assert (stored.precision, finer.precision) == (np.float32, np.float64)


def test_noise_is_measured_on_a_sample_of_a_large_frame():
    frames = lawless(1, 512, 384)
    frames += 1e-4 * np.random.default_rng(1).standard_normal(frames.shape)
    data = normalise(frames, grid_of(frames), TermsSettings())
    assert data.noise * data.scale == pytest.approx(1e-4, rel=0.02)


@given(st.integers(5, 200), st.sampled_from([3, 7, 21]), st.integers(1, 3), st.integers(1, 12))
def test_a_banded_matrix_acts_as_the_dense_one_along_any_axis(count, width, axis, others):
    matrix = differentiation(np.sinh(np.linspace(0, 1, count)), width)[0][1:-1]
    values = np.random.default_rng(count).standard_normal((others, 3, count))
    expected = np.moveaxis(values @ matrix.toarray().T, -1, -axis)
    found = Banded(matrix).along(np.moveaxis(values, -1, -axis), -axis)
    np.testing.assert_allclose(found, expected, atol=1e-12 * np.abs(expected).max())


@pytest.mark.parametrize("scheme", [Mirrored, SecondOrder])
@pytest.mark.parametrize("low", ["dirichlet", "neumann"])
@pytest.mark.parametrize("high", ["dirichlet", "neumann"])
@pytest.mark.parametrize("count", [20, 96])
def test_modes_between_walls_give_the_stencils_second_derivative(scheme, low, high, count):
    frames = np.random.default_rng(0).standard_normal((2, 1, count))
    data = normalise(frames, grid_of(frames, "wall"), TermsSettings())
    ends = {
        (0, 0, side): BoundaryCondition(kind, 0.5 / count) for side, kind in enumerate((low, high))
    }
    disc = scheme(data.scaling, ends)
    assert disc.is_diagonal(0, 0, (0, 0))
    assert not disc.is_diagonal(0, 0, (0,))
    by_modes = disc.to_cells(disc.symbol(0, (0, 0)) * disc.to_modes(frames))[:, 0]
    np.testing.assert_allclose(
        by_modes, Evaluator(disc, frames)(Field(0).d(0, 0)), atol=1e-9 * count**2
    )


@pytest.mark.parametrize("scheme", [Spectral, SecondOrder])
@pytest.mark.parametrize("shape", [(40,), (18, 25), (8, 9, 10)])
def test_a_derivatives_row_from_its_symbol_is_that_of_its_cells(scheme, shape):
    frames = lawless(2, *shape, width=1).astype(float)
    data = normalise(frames, grid_of(frames), TermsSettings(noise_threshold=1e9))
    disc, weak, (u, v) = scheme(data.scaling, {}), WeakForm(data, None), map(Field, (0, 1))
    terms = [(u * v).d(0), u.d(0, 0) + 2 * v.d(0, len(shape) - 1), u * v.d(0)]
    windows = from_frames(data, hidden=False)
    values = Evaluator(disc, windows.states)
    expected = np.stack([windows.weights @ weak.project(values(term)) for term in terms], axis=-1)
    np.testing.assert_allclose(
        weak.rows(disc, terms)[0], expected, atol=1e-9 * np.abs(expected).max()
    )
