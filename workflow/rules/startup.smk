from pdecast.runner.job import take_snapshot
from pdecast.runner.status import write_run_index

compat.overlook_input(PREFLIGHT)
compat.keep_slurm_conf(submits=workflow.is_main_process)
if workflow.is_main_process:
    drop_dangling_links(RESULTS)
    # Said before any job starts, in a dry run too.
    for notice in filter(None, [*selection.notices(), estimate_downloads()]):
        print(notice, file=sys.stderr)


def archive_forced_results():
    """A job would find its cache entry finished, and cannot tell being forced from being retried."""
    # Fetching a model again changes no result.
    jobs = compat.forced_and_later(workflow, but="fetch_model")
    folders = {entry.folder for job in jobs for entry in entries_in(job.params)}
    moved = list(filter(None, map(archive, sorted(folders))))
    for folder in moved:
        logger.info(f"Forced rerun: the earlier result is now {folder}")
    if moved and (estimate := estimate_downloads()):
        logger.info(estimate)


onstart:
    archive_forced_results()
    searches = {f"tuning-{name}": search_of(run)[0] for name, run in SEARCHES.items()}
    runs = {name: weights_of(run)[0] for name, run in RUNS.items()}
    write_run_index(
        RESULTS, {name: folder_of(each) for name, each in (searches | runs).items()}
    )
    retries.start(compat.jobs_to_run(workflow))
    compat.decide_retries_by(retries.allowed)
    if workflow.non_local_exec:
        take_snapshot(compat.jobs_to_run(workflow))
        compat.JobStates().take_over()


onsuccess:
    if Path(rules.write_report.output.page).exists():
        logger.info(f"The report is {rules.write_report.output.page}")
