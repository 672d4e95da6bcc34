"""The development equations as a regression test."""

import pytest

from pdecast.experiments.equations.benchmark import with_noise
from pdecast.experiments.equations.development import EQUATIONS
from pdecast.experiments.equations.solvers import CONTEXT, STEPS
from pdecast.forecasters.terms.model import Terms
from pdecast.scores import nrmse

# On the worst NRMSE over 32 leads, from a clean context and from one with 1% noise.
# Each is three times the error measured, or 1e-6 if that is more.
BOUNDS = {
    "burgers": (1.0e-6, 4.2e-3),
    "unresolved_shocks": (8.0e-2, 3.4e-2),
    "korteweg_de_vries": (1.0e-6, 2.8e-2),
    "kawahara": (1.0e-6, 1.5e-2),
    "kuramoto_sivashinsky": (4.9e-6, 8.0e-2),
    "schrodinger": (3.2e-4, 6.2e-2),
    "cahn_hilliard": (1.9e-5, 1.6e-3),
    "gray_scott": (1.7e-5, 3.2e-3),
    "fitzhugh_nagumo": (1.0e-6, 5.7e-3),
    "vorticity": (3.0e-5, 1.1e-2),
    "porous_medium": (1.0e-6, 1.1e-2),
    "varying_wind": (1.0e-6, 6.3e-3),
    "plucked_string": (1.0e-6, 2.4e-2),
    "drum": (4.4e-6, 9.1e-2),
    "sine_gordon": (2.1e-5, 1.9e-1),
    "driven_rod": (2.5e-5, 3.3),  # With noise it finds a wrong equation, and errs by 1.1.
    "outflow": (3.8e-4, 1.2e-2),
    "chebyshev_burgers": (1.0e-6, 1.2e-2),
    "flame_front": (1.0e-6, 1.2e-2),
    "rossby_waves": (1.0e-6, 5.1e-3),
    "shoaling_waves": (1.0e-6, 1.3e-2),
    "gusts": (1.0e-6, 2.5e-3),
    "stirred_burgers": (1.0e-6, 1.2e-2),
    "flickering_lamp": (1.0e-6, 2.7e-1),
    # A coefficient is not estimated through noise, so these two then err by 0.9 and 0.19.
    "layered_rod": (1.0e-6, 2.7),
    "lens": (1.1e-6, 5.7e-1),
    "euler_stepped_burgers": (1.0e-6, 1.2e-2),
    "swept_burgers": (2.9e-6, 6.0e-2),
    "distant_gray_scott": (4.5e-6, 1.9e-1),
}


@pytest.mark.parametrize("problem", EQUATIONS)
def test_forecasts_stay_within_their_bounds(problem):
    reference = problem()
    frames = reference.frames[None]
    for noise, bound in zip((0, 0.01), BOUNDS[problem.__name__], strict=True):
        forecast = Terms().forecast(with_noise(frames, noise)[:, :CONTEXT], STEPS, reference.grid)
        assert nrmse(forecast.values, frames[:, CONTEXT:]).max() < bound, f"noise {noise}"
