"""Keeping the controller's records in step with the view."""

from typing import NamedTuple

from emulator.policies.job_view import JobView
from emulator.policies.slurm.controller import Controller
from emulator.policies.slurm.jobs import Entry, Job
from emulator.slurm.accounting import partition_of


class News(NamedTuple):
    changed: bool
    asks_for_pass: bool
    """A submission, an end or a node's return does. A begin time that has come does not."""
    arrived: list[Job]


def take_in(controller: Controller, *, everything: bool) -> News:
    """With `everything`, all jobs are compared, and not only those that the round names."""
    view, jobs, before = controller.view, controller.jobs, controller.up
    controller.open_round()
    now, ended = controller.now, False
    for time, seen in sorted(zip(view.finished_at, view.finished, strict=True), key=lambda e: e[0]):
        if seen.id in jobs:
            _forget(controller, jobs[seen.id], time)
            ended = True
    controller.usage.advance(now)
    known, reordered = len(jobs), controller.update_priorities()
    moved = [seen for seen in (*view.updated, *view.arrived) if _follow(controller, seen)]
    # A decision was refused, or a caller that steps the run has made some in this policy's place.
    if everything or view.refusals or not _agree(controller):
        for name in [name for name in jobs if name not in view.by_id]:
            _forget(controller, jobs[name], now)
            ended = True
        moved += [seen for seen in view.jobs if _follow(controller, seen)]
    due = [job for job in controller.requeued.values() if job.eligible <= now]
    for job in due:
        controller.dequeue(job)
        controller.enqueue(job)
    arrived = [jobs[seen.id] for seen in moved if not seen.placement]
    submitted = len(jobs) > known and any(job.view.submitted == now for job in arrived)
    return News(
        bool(reordered or ended or moved or due or controller.up != before),
        ended or submitted or bool(controller.up & ~before),
        arrived + due,
    )


def _agree(controller: Controller) -> bool:
    view, jobs = controller.view, controller.jobs
    running = controller.capacity.jobs
    return len(jobs) == len(view.by_id) and len(jobs) - running == len(view.waiting)


def _forget(controller: Controller, job: Job, time: float) -> None:
    if job.run:
        controller.vacate(job, time)
    else:
        controller.dequeue(job)
    del controller.jobs[job.id]


def _follow(controller: Controller, seen: JobView) -> bool:
    """Returns whether the job's record was out of date."""
    job = controller.jobs.get(seen.id)
    if job and job.shape is not seen.shape:
        _forget(controller, job, controller.now)
        job = None
    if job is None:
        job = controller.register(seen)
        controller.enqueue(job)
    elif seen.placement == (job.run.placement if job.run else ()):
        return False
    elif job.run:
        refused = seen.placed_at is None and bool(controller.view.refusals)
        controller.requeue(job, 0 if refused else controller.site.preemption.requeue_delay)
    if seen.placement:
        controller.dequeue(job)
        entry = running_entry(controller, job)
        controller.occupy(entry, seen.placement, seen.placed_at or 0.0)
        controller.charge(entry)
    return True


def running_entry(controller: Controller, job: Job) -> Entry:
    placement, nodes = job.view.placement, controller.view.nodes
    partition = partition_of(job.submission, placement, nodes, controller.site)
    return next(entry for entry in job.entries if entry.partition is partition)
