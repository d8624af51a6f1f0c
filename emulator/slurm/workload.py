"""A site's jobs as a workload."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from hashlib import file_digest
from typing import NamedTuple, cast

from emulator.config.schema import Params
from emulator.engine.workload import Workload
from emulator.slurm import values
from emulator.slurm.params import SlurmParams
from emulator.slurm.replay.admission import Admission, Admitted
from emulator.slurm.replay.history import PastJob, past_jobs
from emulator.slurm.replay.owners import Owners
from emulator.slurm.replay.rows import read_rows
from emulator.slurm.replay.specs import SpecMaker
from emulator.slurm.replay.window import (
    Window,
    dated_outages,
    inferred_start,
    last_moment,
    starting_usage,
)
from emulator.slurm.site import Site
from emulator.slurm.site_folder import SiteFiles, site_of
from emulator.slurm.submission import Submission
from emulator.support.errors import InputError
from emulator.support.units import duration, plural
from emulator.traces.log import ID, Entry, JobLog, Request, labelled
from emulator.traces.params import TraceParams
from emulator.traces.selection import select

_MOST_YEARS = 30


class _Job(NamedTuple):
    past: PastJob
    submission: Submission
    admitted: Admitted


def window_of(params: Params) -> Window:
    """The window of the site's jobs. They are read for it, unless these params have read them."""
    table, files = params.section(SlurmParams), site_of(params)
    if table._window is None and files.jobs.exists():
        read_workload(params, files)
    site = files.site
    return table._window or Window(site, site.boot_time or 0.0, [0.0] * len(site.associations))


def read_workload(params: Params, files: SiteFiles) -> Workload:
    settings = params.section(TraceParams)
    if settings.ignore:
        raise params.error("trace.ignore", "does not apply to the jobs of slurm.site")
    if not files.site.partitions:
        raise params.error("slurm.site", "the site has no partition, so no job can run")
    log, rows = read_rows(files.jobs, params, _today(files.site))
    past = past_jobs(rows, log)
    owners = Owners(files.site, (job.first.owner for job in past))
    site = owners.extended(files.site)
    jobs = _admitted(past, owners, Admission(site, owners.extended(files.recorded)), log)
    origin, chosen = _choose(jobs, site, log, params)
    export = last_moment(past)
    if export - origin > _MOST_YEARS * 365 * values.DAY and params.clock.until is None:
        raise InputError(f"{log.path}: the jobs span {duration(export - origin)}; set trace.start")

    maker = SpecMaker(site, origin, export, settings.load)
    charges = [charge for job in jobs for charge in maker.charges(*job)]
    runs = (run for job in jobs for run in maker.runs(job.past))
    site = replace(site, outages=dated_outages(site, origin, export, runs))
    usage = starting_usage(site, origin, export, charges)
    params.section(SlurmParams)._window = Window(replace(site, usage=()), origin, usage)

    specs = maker.specs(chosen)
    for spec in specs if settings.tenant else ():
        # Slurm's queues are its partitions.
        spec["tenant"] = spec["user"] if settings.tenant == "user" else spec["partition"]
    remarks = maker.remarks + Counter(
        r for job in chosen for r in owners.remarks(job.past.first.owner)
    )
    # Only the jobs count, so that a what-if has the same workload as the site that it changes.
    with files.jobs.open("rb") as file:
        digest = file_digest(file, "sha256").hexdigest()
    return replace(Workload.of(specs), trace_hash=digest, notes=_notes(log, remarks, len(specs)))


def _today(site: Site) -> float:
    """The day of the export, as far as the site's other files tell."""
    latest = max([site.boot_time or 0, *(each.time or 0 for each in site.usage)])
    return latest // values.DAY * values.DAY or values.DAY


def _admitted(past: list[PastJob], owners: Owners, admission: Admission, log: JobLog) -> list[_Job]:
    jobs = []
    for job in past:
        submission = owners.submission(job.first.owner)
        try:
            jobs.append(_Job(job, submission, admission.admit(job.first, submission)))
        except ValueError:
            log.drop("its CPUs, GPUs or nodes cannot be read", job.first.line)
    _require_some(jobs, log)
    return jobs


def _require_some(jobs: Sequence[object], log: JobLog) -> None:
    if not jobs:
        causes = "; ".join(log.reasons()) or "no row is that of a job"
        raise InputError(f"{log.path}: no jobs to replay: {causes}")


def _choose(jobs: list[_Job], site: Site, log: JobLog, params: Params) -> tuple[float, list[_Job]]:
    """The date of time 0, and the jobs that `[trace]` takes. One that is active then is taken."""
    begins = max(jobs[0].past.first.submit, site.window_start or 0)
    if site.window_start is None and (inferred := inferred_start([job.past for job in jobs])):
        begins = inferred
        log.note(
            "most jobs from before its first end are missing, as with `sacct -S`, so the replay"
            " begins at that end"
        )
    trial = JobLog(log.path)
    trial.dated, trial.entries = True, [_entry(job, begins) for job in jobs]
    origin = select(trial, begins, params)
    for job in jobs:
        row = job.past.last
        end = row.end or (row.submit if row.run_time is not None else float("inf"))
        if end > origin or job.past.first.submit >= origin:
            log.entries.append(_entry(job, origin))
        else:
            log.drop("ended before the window", row.line)
    select(log, begins, params)
    _require_some(log.entries, log)
    taken = {entry[ID] for entry in log.entries}
    return origin, [job for job in jobs if job.past.id in taken]


def _entry(job: _Job, earliest: float) -> Entry:
    """What `trace.where` can ask about."""
    first, last, total = job.past.first, job.past.last, job.admitted.request.demand.total
    request = {"kind": "rigid", "cpus": total.cpus, "gpus": total.gpus, "mem": total.memory / 1024}
    request |= {"qos": job.submission["qos"], "max_nodes": job.admitted.request.demand.max_nodes}
    labels = labelled(
        tenant=job.submission["account"],
        user=job.submission["user"],
        partition=first.owner.partition,
        state=last.state,
    )
    times = (last.run_time, first.start, None, None, first.time_limit)
    submit = max(first.submit, earliest)
    return (submit, job.past.id, *times, cast(Request, request), labels, first.line)


def _notes(log: JobLog, remarks: Counter[str], jobs: int) -> list[str]:
    if log.dropped:
        log.note(f"left out: {'; '.join(log.reasons())}")
    for remark, count in remarks.items():
        log.note(f"{count:,} of {plural(jobs, 'job')} {remark}")
    return log.notes
