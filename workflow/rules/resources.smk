import os
from importlib.util import find_spec
from shutil import which

from pdecast.pipeline.cluster import RESOURCES
from pdecast.pipeline.retries import Retries
from pdecast.pipeline.sizing import Sizing

SHORT_MINUTES = 5
ENVIRONMENTS = WORKFLOW.parent / "envs"
CUDA_ENVIRONMENT = "cuda12" if os.environ.get("PDECAST_ENV") == "cuda12" else "gpu"

slurm, retries = plan.config.slurm, Retries()

# Off the cluster all jobs would take the first GPU, so by default they take turns.
HAS_OWN_GPU = plan.config.device != "cpu" and bool(find_spec("nvidia") and which("nvidia-smi"))
if "gpu_jobs" not in workflow.global_resources:
    workflow.register_resource("gpu_jobs", 1)


def on_cluster():
    """Known only once the executor is. A job's own Snakemake must come to the same answer."""
    # A dry run replaces the executor, and this is the trace that a remote one leaves.
    previewed = workflow.dryrun and workflow.execution_settings.use_threads
    return bool(workflow.non_local_exec or workflow.remote_exec or previewed)


sizing = Sizing(plan, on_cluster)


def environment_for(needs_of):
    def environment(wildcards):
        wants_cuda = plan.config.device == "cuda" or (on_cluster() and plan.config.device != "cpu")
        name = CUDA_ENVIRONMENT if wants_cuda and needs_of(**wildcards).ranks else "pdecast"
        return str(ENVIRONMENTS / f"{name}.yaml")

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
