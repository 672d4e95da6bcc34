"""The published experiments at their published sizes, and our sweep at a fixed time step."""

from typing import Any

_UP_TO_40 = list(range(2, 41, 2))
_ROLLOUT = {"vary": "step", "n_t": 25, "shown": 16, "steps": 10, "starts": 20, "repeats": 20}

PRESETS: dict[str, dict[str, Any]] = {
    "nt_sweep": {"vary": "N_T", "values": _UP_TO_40},
    "nx_sweep": {"vary": "N_X", "values": _UP_TO_40, "n_t": 50},
    "rollout": _ROLLOUT,
    "rollout_single_ic": _ROLLOUT | {"first_start": 1, "starts": 1},
    "conservation": _ROLLOUT | {"equations": ["heat_neumann_01"], "repeats": 1},
    "rollout_chebyshev": _ROLLOUT | {"spacing": "chebyshev"},
    "rollout15": _ROLLOUT | {"final_time": 1.0, "n_t": 50, "shown": 31, "steps": 15},
    "fixed_step": {"vary": "context", "values": _UP_TO_40, "n_t": 40},
}
