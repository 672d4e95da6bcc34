import os
from importlib.util import find_spec
from shutil import which

from pdecast.runner.resources import Sizing
from pdecast.runner.retries import Retries
from pdecast.study.slurm import RESOURCES

SHORT_MINUTES = 5
ENVIRONMENTS = WORKFLOW.parent / "envs"
CPU_ENVIRONMENT = str(ENVIRONMENTS / "pdecast.yaml")
CUDA = "cuda12" if os.environ.get("PDECAST_ENV") == "cuda12" else "gpu"

slurm, retries = CONFIG.slurm, Retries()

# Off the cluster all jobs would take the first GPU, so by default they take turns.
HAS_OWN_GPU = CONFIG.device != "cpu" and bool(find_spec("nvidia") and which("nvidia-smi"))
if "gpu_jobs" not in workflow.global_resources:
    workflow.register_resource("gpu_jobs", 1)


def on_cluster():
    return compat.on_cluster(workflow)


def measured_rates():
    return read_json(folder_of(rules.check_setup.output.manifest) / MANIFEST)


sizing = Sizing(selection, RESULTS, measured_rates)


def environment_for(needs_of):
    def environment(wildcards):
        wants_cuda = CONFIG.device == "cuda" or (on_cluster() and CONFIG.device != "cpu")
        takes_gpu = wants_cuda and needs_of(**wildcards).ranks
        return str(ENVIRONMENTS / f"{CUDA}.yaml") if takes_gpu else CPU_ENVIRONMENT

    return environment


def threads_for(needs_of, *, alone=False):
    def threads(wildcards):
        needs = needs_of(**wildcards)
        if on_cluster():
            return slurm.threads(needs)
        cores = workflow.resource_settings.cores or 1
        if alone:
            return cores
        # Small models scale poorly, so half of the cores are left to other jobs.
        return min(8, max(1, cores // 2)) if needs.ranks > 1 else 1

    return threads


def resources_for(needs_of):
    def resource(name):
        def amount(wildcards, attempt, rulename):
            setbacks = retries.setbacks(rulename, dict(wildcards.items()), attempt)
            request = slurm.request(needs_of(**wildcards), attempt, setbacks)
            return request.get(name) if on_cluster() or name in ("mem_mb", "runtime") else None

        return amount

    def gpu_jobs(wildcards):
        return 1 if HAS_OWN_GPU and needs_of(**wildcards).ranks and not on_cluster() else None

    return {name: resource(name) for name in RESOURCES} | {"gpu_jobs": gpu_jobs}


def group_if_short(needs_of, name):
    def group(wildcards):
        return name if on_cluster() and needs_of(**wildcards).minutes < SHORT_MINUTES else None

    return group
