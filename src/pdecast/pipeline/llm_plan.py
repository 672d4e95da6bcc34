"""The jobs of the language-model study: one for each sweep, equation, protocol and model."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from pdecast.experiments.llm.sweeps import Design
from pdecast.experiments.llm.tasks import Protocol
from pdecast.forecasters.llm.availability import folder_of, obstacle_to
from pdecast.forecasters.llm.settings import Decoding
from pdecast.forecasters.methods import METHODS
from pdecast.pipeline.config import Config
from pdecast.pipeline.jobs import GAP, Job
from pdecast.pipeline.llm_study import CLASSICAL, Sweep
from pdecast.pipeline.study import Study
from pdecast.pipeline.validation import plain
from pdecast.registry import module_of
from pdecast.storage.fingerprint import digest, stamp
from pdecast.storage.kept import MANIFEST

ACTIONS = "pdecast.pipeline.llm_actions"
JOURNAL = "pdecast.experiments.llm.journal"
BASELINES = "pdecast.experiments.llm.baselines"


@dataclass(frozen=True)
class Shard:
    sweep: str
    equation: str
    protocol: Protocol
    model: str

    @property
    def name(self) -> str:
        return f"{self.sweep}/{self.equation}-{self.protocol}-{self.model}"


class LlmPlan:
    """`trained` has, by method, the run and the job that train it on this study's problems.

    `also_wanted` are language models that another stage needs to have fetched.
    """

    def __init__(
        self,
        study: Study,
        config: Config,
        results: Path,
        trained: Mapping[str, tuple[str, Job]],
        also_wanted: Iterable[str] = (),
    ) -> None:
        self.llm, self.version, self.config = study.llm, study.recipe_version.llm, config
        self.results, self.trained = results, trained
        self.models = {model.name: model for model in self.llm.models}
        self.shards = {shard.name: shard for shard in self._shards()}
        self.prompts = {
            name: self._prompt(shard)
            for name, shard in self.shards.items()
            if shard.model in self.models
        }
        wanted = {self.models[self.shards[name].model].model for name in self.prompts}
        wanted |= set(also_wanted)
        self.fetches = {
            self.note_of(model).stem: Job.create(f"{ACTIONS}:fetch", {"model": model}, [], "code")
            for model in sorted(wanted)
        }
        self.baselines = {
            name: self._baseline(shard)
            for name, shard in self.shards.items()
            if name not in self.prompts
        }

    @property
    def table(self) -> Job:
        shards = {name: plain(shard) for name, shard in self.shards.items()}
        return self._job("tabulate", {"shards": shards}, ["pdecast.experiments.llm.summary"])

    def runs_of(self, shard: str) -> list[str]:
        model = self.shards[shard].model
        return [self.trained[model][0]] if model in self.trained else []

    def output_of(self, shard: str) -> Path:
        return self.results / "llm" / f"{shard}.json"

    def note_of(self, model: str) -> Path:
        """Where the job that fetches a model says where it is, or why it could not be had."""
        name = re.sub(r"\W+", "_", model).strip("_")[-80:]
        return self.results / "language_models" / f"{name}-{digest(model)}.json"

    def megabytes_of(self, name: str) -> float:
        return _content(self.note_of(self.models[name].model)).get("megabytes", 0)

    def to_redo(self) -> list[Path]:
        """The outputs that lacked a model which can now be had, and those that fetch it again."""
        obstacle, outputs = cache(obstacle_to), []
        for name, job in self.prompts.items():
            model, result = job.settings["model"]["model"], _content(self.output_of(name))
            fetched = _content(self.note_of(model))
            at_hand = "folder" in fetched and Path(fetched["folder"]).exists()
            if GAP in result and not obstacle(model):
                outputs += [self.output_of(name), self.note_of(model)]
            elif fetched and not at_hand and not Path(str(job.folder), MANIFEST).exists():
                outputs += [self.note_of(model)] * (GAP not in result)
        return outputs

    def _shards(self) -> Iterator[Shard]:
        for name, sweep in self.llm.sweeps.items():
            # A selection may have left out a method's training.
            methods = [m for m in sweep.methods if m in self.trained or not METHODS[m].settings]
            models = [*sweep.models, *methods, CLASSICAL]
            for equation, protocol, model in product(sweep.equations, sweep.protocol, models):
                yield Shard(name, equation, protocol, model)

    def _prompt(self, shard: Shard) -> Job:
        sweep: Sweep = self.llm.sweeps[shard.sweep]
        decodings = [
            Decoding(
                decoder=decoder,
                repeats=sweep.repeats if decoder == "sample" else 1,
                distributions=sweep.distributions,
                seed=sweep.seed,
            )
            for decoder in sweep.decoders(shard.protocol)
        ]
        settings = {
            "model": plain(self.models[shard.model]),
            "decodings": list(map(plain, decodings)),
            "prompts": sorted(set(sweep.prompt)),
        }
        job = self._job(
            "prompt",
            self._posing(shard) | settings,
            [JOURNAL, "pdecast.experiments.llm.probing"],
            batch=self.llm.batch,
            fetched=str(self.note_of(self.models[shard.model].model)),
        )
        job = job.kept(self._stem(shard))
        if folder := folder_of(self.models[shard.model].model):
            return replace(job, folder=f"{job.folder}-{stamp(folder.iterdir())}")
        return job

    def _baseline(self, shard: Shard) -> Job:
        if shard.model == CLASSICAL:
            job = self._job("classical", self._posing(shard), [JOURNAL, BASELINES])
            return job.kept(self._stem(shard))
        job = self._job(
            "forecast",
            self._posing(shard) | {"method": shard.model},
            [JOURNAL, BASELINES, module_of(METHODS[shard.model].forecaster)],
            sources=[self.trained[shard.model][1].folder] if shard.model in self.trained else [],
        )
        return job.kept(self._stem(shard))

    def _posing(self, shard: Shard) -> dict[str, Any]:
        sweep = plain(self.llm.sweeps[shard.sweep])
        design = {each.name: sweep[each.name] for each in fields(Design)}
        return {"design": design, "equation": shard.equation, "protocol": shard.protocol}

    def _stem(self, shard: Shard) -> Path:
        return self.config.runs_dir / "llm" / f"{shard.model}-{shard.equation}"

    def _job(self, action: str, settings: dict[str, Any], modules: list[str], **places: Any) -> Job:
        return Job.create(f"{ACTIONS}:{action}", settings, modules, self.version, **places)


def _content(path: Path) -> dict[str, Any]:
    return json.loads(path.read_text()) if path.exists() else {}
