"""The results of J. Bao, N. Boullé, T. J. B. Liu, R. Sarfati and C. J. Earls (arXiv:2509.06322).

published.csv holds the means in the result files of github.com/Jiajun-Bao/LLM-PDE-Dynamics at
commit 2d19116. The rows of the two models named `*_recomputed` are not theirs: a separate
implementation computed them under their protocol.
"""

from dataclasses import replace
from functools import cache
from importlib.resources import files

import pandas as pd

from pdecast.experiments.llm.sweeps import Design

# Their results by the tasks that they were measured on.
_TASKS = {
    Design(vary="N_T", values=(2,)): ["nt_sweep", "entropy"],
    Design(vary="N_X", values=(2,), n_t=50): ["nx_sweep", "entropy"],
    Design(vary="step"): ["rollout", "conservation", "rollout_entropy"],
    Design(vary="step", spacing="chebyshev"): ["rollout_chebyshev"],
    Design(vary="step", final_time=1, n_t=50, shown=31): ["rollout15"],
}


@cache
def published() -> pd.DataFrame:
    with files(__package__).joinpath("published.csv").open() as file:
        return pd.read_csv(file)


def published_for(design: Design, equation: str) -> pd.DataFrame:
    """The authors' rows for the same tasks, if any. Their entropy is our `nats_truncated`."""
    ours = _first_task(design, equation)
    names = [
        name
        for theirs, names in _TASKS.items()
        if theirs.vary == design.vary and _first_task(theirs, equation) == ours
        for name in names
    ]
    if "rollout" in names and design.start_numbers == range(1, 2):
        names = ["rollout_single_ic"]
    rows = published().query(
        "experiment in @names and equation == @equation and x_name == @design.vary"
    )
    rows = rows[~rows["model"].str.endswith("_recomputed")]
    return rows.replace({"metric": {"nats": "nats_truncated"}})


def _first_task(design: Design, equation: str) -> object:
    shortest = replace(design, steps=1, values=(2,) if design.values else ())
    return shortest.tasks(equation)
