"""From rows to jobs: the runs of a requeued job are joined, and pending arrays are spread out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from emulator.slurm.replay.rows import Row
from emulator.support.errors import InputError, excerpt
from emulator.traces.log import MOST_JOBS, JobLog

_ID = re.compile(r"(\d{1,18})(?:([_+])(\d{1,18}))?")
_TASKS = re.compile(r"(\d{1,18})_\[([\d,:-]*)(?:%(\d{1,9}))?(\])?.*")
_RANGE = re.compile(r"(\d{1,9})(?:-(\d{1,9})(?::([1-9]\d{0,8}))?)?")
_LARGEST_ARRAY = 4_000_001
"""The most that Slurm's `MaxArraySize` can be."""
_CONTINUED = ("requeued", "preempted", "node_fail", "resizing", "boot_fail")


@dataclass(slots=True)
class PastJob:
    id: str
    rows: list[Row]
    """One for each time that it was queued. The first has what it asked for."""
    number: int = 0
    """Slurm's id for the job, or for its array or heterogeneous job."""
    index: int = 0
    array: str = ""
    heterogeneous: str = ""

    @property
    def first(self) -> Row:
        return self.rows[0]

    @property
    def last(self) -> Row:
        return self.rows[-1]

    @property
    def group(self) -> str:
        return self.array or self.heterogeneous

    @property
    def runs(self) -> list[Row]:
        return [row for row in self.rows if row.start is not None]


def past_jobs(rows: list[Row], log: JobLog) -> list[PastJob]:
    """In Slurm's order of submission."""
    jobs: list[PastJob] = []
    latest: dict[str, PastJob] = {}
    uses: dict[str, int] = {}
    for row in sorted(rows, key=lambda row: row.submit):
        for name, each in _tasks(row, log):
            if (job := latest.get(name)) is not None and _continues(job, each):
                _extend(job, each)
            elif job is not None and job.last[1:] == each[1:]:
                log.drop("repeats an earlier row", each.line)
            else:
                uses[name] = uses.get(name, 0) + 1
                latest[name] = _new_job(name, uses[name], each)
                jobs.append(latest[name])
        if len(jobs) > MOST_JOBS:
            raise InputError(f"{log.path}: line {row.line}: over {MOST_JOBS:,} jobs")
    if repeated := sum(uses.values()) - len(uses):
        log.note(f"kept {repeated:,} of the jobs whose id repeats, as ID#2 and so on")
    return sorted(jobs, key=lambda job: (job.first.submit, job.number, job.index))


def _continues(job: PastJob, row: Row) -> bool:
    """Slurm's ids wrap around, so a repeated one may also be a new job."""
    last = job.last
    if last.owner.user != row.owner.user or last[1:] == row[1:]:
        return False
    return last.state in _CONTINUED or not last.state or last.end == row.submit


def _extend(job: PastJob, row: Row) -> None:
    last = job.last
    if last.start is not None and last.start == row.start:
        # It was resized. It keeps the size that it was submitted with.
        job.rows[-1] = last._replace(state=row.state, end=row.end, run_time=row.run_time)
    else:
        job.rows.append(row)


def _new_job(name: str, use: int, row: Row) -> PastJob:
    suffix = f"#{use}" if use > 1 else ""
    job = PastJob(name + suffix, [row])
    if match := _ID.fullmatch(name):
        job.number, job.index = int(match[1]), int(match[3] or 0)
        job.array = match[1] + suffix if match[2] == "_" else ""
        job.heterogeneous = match[1] + suffix if match[2] == "+" else ""
    return job


def _tasks(row: Row, log: JobLog) -> Iterator[tuple[str, Row]]:
    """One row, as in `58_[3-10%2]`, stands for all the tasks of an array that never started."""
    if not (match := _TASKS.fullmatch(row.id)):
        yield row.id, row
        return
    if not match[4]:
        log.note("some lists of an array's pending tasks are cut short; set SLURM_BITSTR_LEN=0")
    found = filter(None, map(_RANGE.fullmatch, match[2].split(",")))
    ranges = [range(int(r[1]), int(r[2] or r[1]) + 1, int(r[3] or 1)) for r in found]
    if sum(map(len, ranges)) > _LARGEST_ARRAY:
        raise InputError(
            f"{log.path}: line {row.line}: the array {excerpt(row.id)} has over"
            f" {_LARGEST_ARRAY:,} tasks"
        )
    if match[3]:
        row = row._replace(flags=row.flags._replace(throttle=int(match[3]) or None))
    if not any(ranges):
        log.drop("its array's tasks cannot be read", row.line)
    for indexes in ranges:
        for index in indexes:
            yield f"{match[1]}_{index}", row
