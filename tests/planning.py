"""A study as the workflow's rules declare it, without running any job."""

from pathlib import Path

from snakemake.api import SnakemakeApi
from snakemake.settings.types import ConfigSettings, OutputSettings, ResourceSettings

from pdecast.runner.resources import Sizing
from pdecast.study.selection import select

ROOT = Path(__file__).parents[1]
STUDIES = ROOT / "workflow/studies"


class Planned:
    """Its cache entries are by wildcard. The working directory must hold a config.yaml.

    Snakemake's workflows share their globals, so `rules` and the methods serve only the latest.
    """

    def __init__(self, config):
        self.config, self.selection = config, select(config, STUDIES)
        self.study, self.results = self.selection.study, Path("results", self.selection.name)
        self.sizing = Sizing(self.selection, self.results)
        with SnakemakeApi(OutputSettings(quiet={"all"})) as api:
            settings = ResourceSettings(cores=1), ConfigSettings(config=config)
            loaded = api.workflow(*settings, snakefile=ROOT / "Snakefile")._workflow
            self.rules = dict(loaded.globals)
        chosen, keys = self.selection, self.rules["keys"]
        self.stores = {name: self.entry(f"data/{name}.json") for name in chosen.datasets}
        self.searches = {name: self.entry(f"tuning/{name}.json") for name in chosen.searches}
        self.trainings = {name: self.entry(f"runs/{name}/manifest.json") for name in chosen.runs}
        self.sweeps = {name: self.entry(f"llm/{name}.json") for name in self.rules["TASKS"]}
        self.prompts = {name: self.sweeps[name] for name in self.rules["PROMPTED"]}
        self.parts = {
            name: {Path(each).stem: keys.entry_of(each) for each in self.rules["parts_of"](name)}
            for name in chosen.datasets
        }
        self.trials = {
            run: [self.entry(f"runs/{run}/shards/{each}.json") for each in shards]
            for run, shards in chosen.shards.items()
        }

    def entry(self, output):
        return self.rules["keys"].entry_of(self.results / output)

    def arguments(self, output):
        return self.rules["keys"].arguments_of(self.results / output)

    def description(self):
        given = self.arguments("study.json")
        return given["study"] | {"runs": given["runs"], "marks": given["stamps"]}
