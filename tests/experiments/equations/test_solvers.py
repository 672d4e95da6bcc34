import numpy as np

from pdecast.experiments.equations.solvers import Box, by_lines, five_point


def test_box_carries_a_soliton():
    box = Box(60, 256)
    t = 0.1 * np.arange(48)[:, None, None]
    soliton = 0.5 / np.cosh((box.x[0] - t) / 2) ** 2
    linear = [1j * box.k[0] ** 3]
    solution = box.solve(
        {"u": soliton[0, 0]}, linear, lambda u: [-6 * u * box.d(u)], interval=0.1, substeps=20
    )
    np.testing.assert_allclose(solution.frames, soliton, atol=1e-7)


def test_a_string_by_lines_rings_at_its_discrete_frequency_and_hides_its_velocity():
    x = (np.arange(20) + 0.5) / 20
    start = {"u": np.cos(np.pi * x), "_v": 0 * x}
    solution = by_lines(start, lambda t, u, v: [v, five_point(u, 0.05)], [x], interval=0.1)
    phases = 40 * np.sin(np.pi / 40) * 0.1 * np.arange(48)[:, None, None]
    assert solution.grid.fields == ("u",)
    np.testing.assert_allclose(solution.frames, np.cos(phases) * start["u"], atol=1e-8)
