"""The language-model study's claims. Published triples are for Llama's 8B, 3B and 1B models."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from pdecast.experiments.llm.summary import CONSOLIDATED, SYNTAX_ONLY
from pdecast.report.estimate import Estimate, Source
from pdecast.report.findings.verdicts import Finding, Test
from pdecast.report.llm_tables import TABLES, section_of
from pdecast.report.results import Results

FEWEST_STARTS = 3
MAIN, OTHERS = "allen_cahn", ("fisher_kpp", "heat", "heat_neumann", "wave")
# A power counts as the claimed one within a factor of two, as all the published ones are.
FALLS: dict[str, Any] = {"above": -2, "below": -0.5}
GROWS: dict[str, Any] = {"above": 0.5, "below": 2}
ROLLOUT: dict[str, Any] = {"vary": "step", "spacing": "even", "steps": 10}
# The kind of table that shows each metric.
KINDS = {metric: table[0] for metric, table in TABLES.items()}
KINDS |= {"slope": KINDS["rmse"], "rise_truncated": "stages"}


@dataclass(frozen=True)
class Curve:
    """One method's rows in one sweep, beside those of the others there."""

    sweep: pd.DataFrame
    model: str

    def at(self, metric: str, place: int = -1) -> Estimate:
        """By default at the last value of what is varied."""
        rows = self.sweep[(self.sweep["model"] == self.model) & (self.sweep["metric"] == metric)]
        rows = rows.drop_duplicates("x_value").sort_values("x_value")
        if rows.empty:
            return Estimate(float("nan"), doubt="not measured")
        row = rows.iloc[place]
        source = Source(section_of(row.experiment, row.protocol), KINDS[metric], (row.equation,))
        return Estimate.of(row, "too few starts" if row.n_ic < FEWEST_STARTS else "", source)

    def over(self, other: str, metric: str = "rmse") -> Estimate:
        ours = self.sweep[(self.sweep["model"] == self.model) & (self.sweep["metric"] == metric)]
        # A model may have refused the longest prompts.
        reached = self.sweep[self.sweep["x_value"] <= ours["x_value"].max()]
        return self.at(metric) / Curve(reached, other).at(metric)

    @property
    def label(self) -> str:
        rows = self.sweep[self.sweep["model"] == self.model]
        return f"{self.model}, {rows['equation'].iloc[0]}"


@dataclass(frozen=True)
class Sweeps:
    results: Results

    @cached_property
    def models(self) -> list[str]:
        ran = set(self.results.llm["model"])
        return [name for name in self.results.language_models if name in ran]

    def find(self, equation: str, *models: str, metric: str = "rmse", **design: Any) -> list[Curve]:
        """The first sweep of that design with all these models, by default the study's first."""
        wanted, rows = models or self.models[:1], self.results.llm
        by_sweep = rows[rows["equation"] == equation].groupby(
            ["experiment", "protocol"], sort=False
        )
        for (name, _), sweep in by_sweep:
            settings = self.results.study["llm"]["sweeps"][name]
            measured = sweep[(sweep["metric"] == metric) & (sweep["n_ic"] > 1)]
            if design.items() <= settings.items() and set(wanted) <= set(measured["model"]):
                return [Curve(sweep, model) for model in wanted]
        return []

    def slopes(self, equations: list[str], bounds: dict[str, Any], **design: Any) -> list[Test]:
        curves = (c for each in equations for c in self.find(each, metric="slope", **design))
        return [Test(curve.label, curve.at("slope"), **bounds) for curve in curves]

    def against(self, other: str, **design: Any) -> list[Test]:
        curves = self.find(MAIN, **design)
        return [Test(f"{c.label}, {design['vary']}", c.over(other), below=1) for c in curves]


def findings(results: Results) -> list[Finding]:
    sweeps = Sweeps(results)
    others = sweeps.slopes(list(OTHERS), FALLS, vary="N_T")
    parameters = list(_parameters(sweeps))
    return [
        Finding(
            "The error falls in inverse proportion to the number of frames shown",
            "−0.77, −0.98, −1.81",
            "the log-log slope from 10 frames on",
            sweeps.slopes([MAIN], FALLS, vary="N_T"),
        ),
        Finding(
            "The error grows in proportion to the number of points in a frame",
            "0.55, 1.00, 1.95",
            "the log-log slope from 20 points on",
            sweeps.slopes([MAIN], GROWS, vary="N_X"),
        ),
        Finding(
            "Larger models degrade less on longer frames",
            "1B against 8B, from 14 to 40 points: 6.7",
            "the growth of the smallest model's error from 14 points on, over that of the largest",
            list(_degradation(sweeps)),
        ),
        Finding(
            "Along a rollout, the error grows in proportion to the step",
            "1.34, 1.54, 1.20",
            "the log-log slope from step 4 on",
            sweeps.slopes([MAIN], GROWS, **ROLLOUT),
        ),
        # The authors shorten the step as they add frames, so the claim is judged that way.
        replace(
            _stages(sweeps, "N_T"),
            beside=replace(_stages(sweeps, "context"), setting="a fixed step"),
        ),
        Finding(
            "The error falls in the same way on four other equations",
            "8B, from 10 to 40 frames: −0.79, −0.67, −0.73, −1.63",
            "the log-log slope from 10 frames on",
            others,
            complete=len(others) == len(OTHERS),
        ),
        Finding(
            "The diffusivity matters little, and faster waves are harder",
            "3B: 26 times the error at speed 0.9 as at 0.1",
            "the error at the highest diffusivity or speed over that at the lowest, at the longest "
            "context",
            parameters,
            complete=len(parameters) == 2,
        ),
        Finding(
            "Between closed walls, heat is conserved about as well as by a classical scheme",
            "0.54, 0.74, 1.37",
            "the drift of the total at the last step, over that of FTCS",
            [
                Test(curve.label, curve.over("FTCS", "percent"), below=2)
                for curve in sweeps.find("heat_neumann_01", metric="percent")
            ],
        ),
        Finding(
            "Instruction tuning harms small models",
            "3B: 2.8; 1B: 5.6",
            "the tuned model's error over its base's, at the longest context",
            list(_instructed(sweeps)),
        ),
        Finding(
            "The model does not merely copy the last frame",
            "0.18, 0.23, 0.33",
            "its error over persistence's, at the longest context",
            sweeps.against("persistence", vary="N_T"),
        ),
        Finding(
            "It also forecasts on a Chebyshev grid",
            "errors of 0.016, 0.026 and 0.050 at step 10, with no baseline",
            "its error over persistence's, at the last step",
            sweeps.against("persistence", vary="step", spacing="chebyshev"),
        ),
        Finding(
            "It also forecasts 15 frames ahead",
            "0.36, 0.42, 0.55",
            "its error over persistence's, at the last step",
            sweeps.against("persistence", vary="step", steps=15),
        ),
        Finding(
            "Along a rollout the entropy falls, though the error grows",
            "0.60, 0.48, 0.62",
            "the entropy at the last step over that at the first, after truncation",
            [
                Test(c.label, c.at("nats_truncated") / c.at("nats_truncated", 0), below=1)
                for c in sweeps.find(MAIN, metric="nats_truncated", **ROLLOUT)
            ],
        ),
    ]


def _billions(model: str) -> float | None:
    """A model's size, where its name gives it."""
    found = re.search(r"(\d+(?:\.\d+)?)([MB])\b", model)
    return found and float(found[1]) / (1000 if found[2] == "M" else 1)


def _degradation(sweeps: Sweeps) -> Iterator[Test]:
    named = (name for name in sweeps.models if "instruct" not in name.lower())
    sizes = {name: size for name in named if (size := _billions(name))}
    ran = sorted(
        (name for name in sizes if sweeps.find(MAIN, name, vary="N_X")), key=sizes.__getitem__
    )
    if len(ran) > 1 and (curves := sweeps.find(MAIN, ran[0], ran[-1], vary="N_X")):
        longer = (Curve(each.sweep.query("x_value >= 14"), each.model) for each in curves)
        small, large = (curve.at("rmse") / curve.at("rmse", 0) for curve in longer)
        yield Test(f"{ran[0]} / {ran[-1]}", small / large, above=1)


def _stages(sweeps: Sweeps, vary: str) -> Finding:
    tests = []
    for curve in sweeps.find(MAIN, metric="rise_truncated", vary=vary):
        nats = curve.sweep.query("model == @curve.model and metric == 'nats_truncated'")
        stages = (
            nats["x_value"] >= CONSOLIDATED,
            nats["x_value"].between(SYNTAX_ONLY + 1, CONSOLIDATED - 1),
        )
        late, peak = (Curve(nats[each].nlargest(1, "value"), curve.model) for each in stages)
        fall = late.at("nats_truncated") / peak.at("nats_truncated")
        measure = "the highest entropy from 10 frames on, over the highest between 2 and 10"
        tests += [
            Test(curve.label, curve.at("rise_truncated"), above=0),
            Test(curve.label, fall, below=1, measure=measure),
        ]
    return Finding(
        "Learning has three stages, with the highest entropy between 2 and 10 frames",
        "8B: 0.94, 1.27 and 0.28 nats at 2, 4 and 40 frames",
        "the highest entropy between 2 and 10 frames, less that at 2, in nats and after truncation",
        tests,
    )


def _parameters(sweeps: Sweeps) -> Iterator[Test]:
    for most, least, above, below in (
        ("heat_k0.09", "heat_k0.01", 0.5, 2),
        ("wave_c0.9", "wave_c0.1", 1, float("inf")),
    ):
        for model in sweeps.models:
            curves = [c for each in (most, least) for c in sweeps.find(each, model, vary="N_T")]
            if len(curves) == 2:
                ratio = curves[0].at("rmse") / curves[1].at("rmse")
                yield Test(f"{model}, {most} / {least}", ratio, above, below)
                break


def _instructed(sweeps: Sweeps) -> Iterator[Test]:
    for tuned in sweeps.models:
        base = tuned.removesuffix("-Instruct")
        # The authors find 8B unharmed.
        if base != tuned and (_billions(base) or 0) < 8:
            for curve in sweeps.find(MAIN, tuned, base, vary="N_T")[:1]:
                yield Test(f"{tuned} / {base}", curve.over(base), above=1)
