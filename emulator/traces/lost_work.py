"""Saying how much of a trace's work lies in rows that are not replayed."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from emulator.traces import log as reasons
from emulator.traces.log import DURATION, REQUEST, START, SUBMIT, Entry, JobLog, Request
from emulator.traces.rigid import total_of

_LARGE_SHARE = 0.05
_NO_WORK = (
    *(reasons.NEVER_STARTED, reasons.NO_TIME, reasons.NO_DEMAND),
    *(reasons.HEADER, reasons.COMMENT, reasons.TOTALS_ROW),
)
_NAMES = {"gpu": "GPU time", "cpu": "core time"}

Work = tuple[Request, float]
"""What a job held, and for how long."""


def _work(entries: Iterable[Entry]) -> list[Work]:
    return [(entry[REQUEST], entry[DURATION] or 0.0) for entry in entries]


def _start(entry: Entry) -> float:
    return entry[SUBMIT] if (start := entry[START]) is None else start


def _warn(log: JobLog, subject: str, lost: Sequence[Work], kept: Sequence[Work]) -> None:
    shares = {}
    for resource, name in _NAMES.items():
        gone, left = (
            sum(total_of(request, resource) * time for request, time in part)
            for part in (lost, kept)
        )
        if gone > 0:
            shares[name] = gone / (gone + left)
    if max(shares.values(), default=0) >= _LARGE_SHARE:
        amounts = " and ".join(f"{share:.1%} of the {name}" for name, share in shares.items())
        log.warn(f"{subject} hold {amounts}")


def warn_of_dropped(log: JobLog) -> None:
    if log.entries:
        _warn_of_known_work(log)
        _warn_of_unknown_work(log)


def _warn_of_unknown_work(log: JobLog) -> None:
    """Where rows do not tell their work, their number is all that can be said."""
    unknown = log.dropped - Counter(job.reason for job in log.lost)
    for reason in _NO_WORK:
        del unknown[reason]
    share = unknown.total() / (unknown.total() + len(log.lost) + len(log.entries))
    if share >= _LARGE_SHARE:
        log.warn(
            f"{share:.1%} of the jobs are dropped ({'; '.join(unknown)}), and their work is unknown"
        )


def _warn_of_known_work(log: JobLog) -> None:
    """A job that was still running counts up to the last time in the trace."""
    if not log.lost:
        return
    last = max(_start(entry) + (entry[DURATION] or 0) for entry in log.entries)
    last = max(last, *(each.start for each in log.lost))
    by_reason: defaultdict[str, list[Work]] = defaultdict(list)
    for reason, request, start, duration in log.lost:
        if (time := last - start if duration is None else duration) > 0:
            by_reason[reason].append((request, time))
    lost = [work for each in by_reason.values() for work in each]
    _warn(log, f"the dropped rows ({'; '.join(by_reason)})", lost, _work(log.entries))


def warn_of_filtered(log: JobLog, left_out: Sequence[Entry]) -> None:
    if left_out and log.entries:
        _warn(log, "the jobs that fail trace.where", _work(left_out), _work(log.entries))


def warn_of_earlier(log: JobLog, earlier: Iterable[Entry], begin: float) -> None:
    """Of the jobs that came before a window, and ran into the time in which its own jobs come."""
    if not log.entries:
        return
    end = log.entries[-1][SUBMIT]

    def within(entries: Iterable[Entry]) -> list[Work]:
        runs = ((e[REQUEST], _start(e), _start(e) + (e[DURATION] or 0)) for e in entries)
        times = ((request, min(stop, end) - max(start, begin)) for request, start, stop in runs)
        return [(request, time) for request, time in times if time > 0]

    if crossing := within(earlier):
        subject = "the cluster starts empty, but in the time that is replayed, earlier jobs"
        _warn(log, subject, crossing, within(log.entries))
