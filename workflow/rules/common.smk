import re
import sys
from pathlib import Path

from pdecast.errors import PdecastError
from pdecast.runner import snakemake_compat as compat
from pdecast.runner.keys import Keys, brief, entries_in
from pdecast.storage.cache import archive, drop_dangling_links
from pdecast.storage.layout import DERIVED, MANIFEST, read_json
from pdecast.study.selection import select

# Found from this file, which may lie in an installed wheel.
WORKFLOW = Path(str(workflow.current_basedir)).parent

try:
    compat.check_versions()
    selection = select(config, WORKFLOW / "studies")
except PdecastError as error:
    sys.exit(f"pdecast: {error}")

CONFIG, STUDY, METHODS = selection.config, selection.study, selection.methods
RESULTS = Path("results", selection.name)
LOGS = RESULTS / "logs"
# Training is the longest job, so it and its data go first and the rest runs beside it.
BEFORE_SHORT_JOBS = 1

# A rule with the param `cache` keeps its result in a folder that is named by a digest of its other
# params, its inputs and its code. Its output is only a link to the manifest there. A cheap rule has
# that digest as the param `stamp`. Either way, Snakemake reruns a job when the digest changes.
own_code = [*(METHODS[name].forecaster for name in CONFIG.own_models), *selection.metrics.values()]
keys = Keys(workflow, own_code)
cached, stamped = keys.cached, keys.stamped


wildcard_constraints:
    dataset="[^/]+",
    run="[^/]+",
    part="[^/]+",
    search="[^/]+",


def one_of(names):
    """A wildcard constraint. With no names it matches nothing."""
    return "|".join(map(re.escape, names)) or "(?!)"


def folder_of(output):
    return keys.entry_of(output).folder


def is_finished(output):
    return (folder_of(output) / MANIFEST).exists()


def stage(name, files, *, done_by):
    """The input of a stage target. It is a function because what is forced is known only later."""

    def inputs(wildcards):
        compat.force_with_stage(workflow, name, done_by)
        return [*files, *rules.describe_study.output]

    return inputs
