import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from pdecast.api.preprocess.periodicity import find_seam, repeats_end

TIMES = np.linspace(0, 1, 16)[:, None]
# Where a grid puts its points on [0, 1].
POINTS = {
    "left edges": lambda n: np.arange(n) / n,
    "centres": lambda n: (np.arange(n) + 0.5) / n,
    "both ends": lambda n: np.linspace(0, 1, n),
}


def modes(rng, x, basis, numbers):
    """A sum of waves that decay and oscillate at their own rates."""
    return sum(
        rng.normal()
        / k
        * np.exp(-rng.random() * TIMES)
        * np.cos(k * rng.random() * TIMES)
        * basis(k, x)
        for k in numbers
    )


def waves(rng, x):
    drift = rng.normal() * TIMES
    return modes(
        rng, x, lambda k, x: np.sin(2 * np.pi * k * (x - drift) + 7 * rng.random()), range(1, 6)
    )


def rough(rng, x):
    return modes(
        rng, x, lambda k, x: np.sin(2 * np.pi * k * x + 7 * rng.random()), range(1, len(x) // 3)
    )


def mirrored(rng, x):
    return modes(rng, x, lambda k, x: np.cos(2 * np.pi * k * x), range(1, 4))


def shocks(rng, x):
    """Fronts a cell wide, which cross the seam."""
    phase = 2 * np.pi * (x - rng.random() - rng.uniform(0.05, 1) * TIMES)
    return np.tanh(np.sin(phase) * len(x) / 4) + 0.3 * np.cos(phase)


def sawtooth(rng, x):
    return (x - rng.random() - rng.uniform(0.2, 1) * TIMES) % 1


def pulse(rng, x):
    centre = rng.random() + rng.normal() * 0.3 * TIMES
    return np.exp((np.cos(2 * np.pi * (x - centre)) - 1) * rng.uniform(3, 20))


def layer_at_the_seam(rng, x):
    width = 2 * np.pi * rng.uniform(2, 4) / len(x)
    return np.sqrt(2 - 2 * np.cos(2 * np.pi * x) + width**2 * (1 + TIMES))


def fixed_ends(rng, x):
    return modes(rng, x, lambda k, x: np.sin(np.pi * k * x), range(1, 6))


def fixed_ends_symmetric(rng, x):
    return (2 + rng.random()) * np.sin(np.pi * x) * np.exp(-TIMES) + 0.2 * np.sin(3 * np.pi * x)


def insulated_ends(rng, x):
    return modes(rng, x, lambda k, x: np.cos(np.pi * k * x), range(1, 6))


def insulated_rough(rng, x):
    return modes(rng, x, lambda k, x: np.cos(np.pi * k * x), range(1, len(x) // 4))


def shock_tube(rng, x):
    return np.where(x < 0.5 + rng.uniform(-0.3, 0.3) * TIMES, 1.0, 0.1)


def outflow(rng, x):
    """A pulse that reaches one end late in the context."""
    return np.exp(-(((x - 0.5 - rng.uniform(0.42, 0.6) * TIMES) / 0.06) ** 2))


def window(rng, x):
    """Part of a longer domain."""
    return waves(rng, x * rng.uniform(0.2, 0.8))


PERIODIC = [waves, rough, mirrored, shocks, sawtooth, pulse, layer_at_the_seam]
WALLED = [
    fixed_ends,
    fixed_ends_symmetric,
    insulated_ends,
    insulated_rough,
    shock_tube,
    outflow,
    window,
]
STORAGE = {
    "exact": lambda rng, u: u,
    "float32": lambda rng, u: (300 + u).astype(np.float32).astype(float),
    "noisy": lambda rng, u: u + 0.01 * u.std() * rng.normal(size=u.shape),
}


def cases(shape, points, storage, count, seed=0):
    rng = np.random.default_rng(seed)
    for cells in rng.choice([64, 101, 256, 1024], count):
        yield STORAGE[storage](rng, shape(rng, POINTS[points](cells)))[:, None]


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("shape", PERIODIC + WALLED, ids=lambda shape: shape.__name__)
def test_generated_fields_are_judged_rightly(shape, storage):
    right = [
        find_seam(frames, axis=0).periodic == (shape in PERIODIC)
        for points in POINTS
        for frames in cases(shape, points, storage, count=5)
    ]
    # Noise can hide a faint kink, or what tells a thin layer from one.
    hidden = storage == "noisy" and shape in (layer_at_the_seam, fixed_ends, outflow)
    assert np.mean(right) >= (0.25 if hidden else 0.8 if shape is outflow else 0.9)


@pytest.mark.parametrize("points", POINTS)
@pytest.mark.parametrize("shape", PERIODIC, ids=lambda shape: shape.__name__)
def test_a_repeated_end_is_told_from_a_neighbour(shape, points):
    for frames in cases(shape, points, "exact", count=4):
        assert repeats_end(frames, axis=0) == (points == "both ends")


def test_each_axis_is_judged_alone_and_land_is_ignored():
    rng = np.random.default_rng(0)
    along, across = waves(rng, POINTS["both ends"](49)), fixed_ends(rng, POINTS["centres"](32))
    frames = (along[:, :, None] * across[:, None, :])[:, None]
    frames[:, :, :9, 4:12] = np.nan
    channel, walls = find_seam(frames, axis=0), find_seam(frames, axis=1)
    assert (channel.periodic, channel.repeats_end, walls.periodic) == (True, True, False)


@pytest.mark.parametrize(
    ("modes", "storage"),
    [
        (("wrap", "reflect"), "exact"),
        (("reflect", "wrap"), "noisy"),
        # Zero at the walls leaves only a kink, which noise would hide in so rough a field.
        (("odd", "wrap"), "float32"),
    ],
)
def test_noise_that_has_only_begun_to_diffuse(modes, storage):
    rng = np.random.default_rng(0)
    start = rng.normal(size=(48, 48))
    for axis, mode in enumerate(modes):
        image = start if mode == "wrap" else np.flip(start, axis) * (-1 if mode == "odd" else 1)
        start = np.concatenate([start, image], axis)
    spread = [gaussian_filter(start, np.sqrt(0.5 * t), mode="wrap") for t in range(16)]
    frames = np.stack(spread)[:, :48, :48]
    frames = STORAGE[storage](rng, frames)[:, None]
    assert [find_seam(frames, axis).periodic for axis in (0, 1)] == [m == "wrap" for m in modes]


@pytest.mark.parametrize("shape", [waves, rough, shocks, pulse], ids=lambda shape: shape.__name__)
def test_periodic_fields_stay_so_in_two_dimensions(shape):
    for frames in cases(shape, "centres", "exact", count=4):
        assert find_seam(frames[..., None] * np.linspace(1, 2, 5), axis=0).periodic


def test_one_field_at_a_wall_is_enough():
    x, rng = POINTS["centres"](64), np.random.default_rng(0)
    frames = np.stack([np.zeros((16, 64)), waves(rng, x), insulated_ends(rng, x)], axis=1)
    assert find_seam(frames[:, :2], axis=0).periodic
    assert not find_seam(frames, axis=0).periodic


def test_quiet_ends_are_reported_as_a_guess():
    frames = np.exp(-(((POINTS["centres"](128) - 0.4 - 0.1 * TIMES) / 0.05) ** 2))[:, None]
    seam = find_seam(frames, axis=0)
    assert (seam.periodic, seam.repeats_end, seam.quiet) == (True, False, True)
