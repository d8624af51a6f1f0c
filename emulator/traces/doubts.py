"""Times that a trace is unlikely to mean as they stand."""

from bisect import bisect_left
from datetime import datetime, timedelta
from operator import itemgetter

from emulator.support.units import duration, plural
from emulator.traces import log as reasons
from emulator.traces.log import DURATION, ID, LINE, REQUEST, START, SUBMIT, JobLog
from emulator.traces.times import DAY, EPOCH, UNIX_TIMES, YEAR

_CLOCK_CHANGES = ((3, 8), (3, 25), (10, 25), (11, 1))
"""In North America and Europe the clocks change on the first Sunday from these months and days."""
_LAST_YEAR = 2100


def drop_unset_times(log: JobLog) -> None:
    """Among Unix times, 0 stands for none, as does its date in any zone. The log is sorted."""
    entries = log.entries
    if not entries or entries[-1][SUBMIT] < UNIX_TIMES:
        return
    unset = DAY if log.dated else 1e-9
    zeros = bisect_left(entries, unset, key=itemgetter(SUBMIT))
    # Times that count from 0 in a fine unit are as large, but leave no such gap.
    if entries[zeros][SUBMIT] < max(UNIX_TIMES, entries[-1][SUBMIT] / 2):
        return
    for entry in entries[:zeros]:
        log.drop(reasons.NO_SUBMIT, entry[LINE])
        log.lose(reasons.NO_SUBMIT, entry[REQUEST], 0.0, _plausible(entry[DURATION]))
        log.dropped_ids.add(entry[ID])
    del entries[:zeros]
    if unstarted := [e for e in entries if (start := e[START]) is not None and start < unset]:
        for entry in unstarted:
            log.drop(reasons.NEVER_STARTED, entry[LINE])
            log.dropped_ids.add(entry[ID])
        log.entries = [e for e in entries if (start := e[START]) is None or start >= unset]


def _plausible(seconds: float | None) -> float:
    return seconds if seconds and seconds < UNIX_TIMES else 0.0


def doubt_clock_changes(log: JobLog) -> None:
    """For durations that are differences of dates with no zone."""
    if not log.local_dates or not log.entries:
        return
    nights = [
        (day + timedelta(6 - day.weekday()) - EPOCH).total_seconds()
        for year in range(EPOCH.year, _LAST_YEAR)
        for day in (datetime(year, month, first, 2) for month, first in _CLOCK_CHANGES)
    ]
    crossing = sum(
        bisect_left(nights, start) != bisect_left(nights, start + (entry[DURATION] or 0))
        for entry in log.entries
        if (start := entry[START]) is not None
    )
    if crossing:
        log.note(
            f"{plural(crossing, 'job')} ran through a night on which some countries change their"
            " clocks, and may be off by an hour; trace.time_zone corrects that"
        )


def doubt_unit(log: JobLog, *, exported: bool) -> float:
    """Returns the longest duration. Only an `exported` trace is doubted for short jobs."""
    durations: list[float] = list(filter(None, map(itemgetter(DURATION), log.entries)))
    if not durations:
        return 0.0
    sample = sorted(durations[:: len(durations) // 10_000 + 1])
    median, longest = sample[len(sample) // 2], max(durations)
    long = median > 30 * DAY or longest > 2 * YEAR
    if (long or (longest < 1 and exported)) and log.time_unit != "dates":
        log.note(
            f"the time unit ({log.time_unit}) is implausible: the median job lasts"
            f" {duration(median)} and the longest {duration(longest)}; if it is another,"
            " set trace.time_unit (--time-unit)"
        )
    return longest
