"""Records as lines of CSV. Formatting by hand is three times as fast as the csv module here."""

from collections.abc import Iterable, Sequence

from emulator.engine.records import AllocationRecord, JobRecord
from emulator.protocol import Fields


def job_lines(jobs: Iterable[JobRecord], extra_columns: Sequence[str]) -> str:
    return "".join([f"{_job_cells(job)}{_extras(job.extras, extra_columns)}\n" for job in jobs])


def allocation_lines(records: Iterable[AllocationRecord]) -> str:
    lines = []
    for time, job, cause, gpus, shape, placement in records:
        entries = " ".join([_entry(node, role, count) for node, role, count in placement])
        event = f"{_decimal(time)},{_text(job)},{_text(cause)}"
        lines.append(f"{event},{_short(gpus)},{shape},{entries}\n")
    return "".join(lines)


def _entry(node: int, role: str, count: int) -> str:
    return f"{node}:{role}:{count}"


def _job_cells(job: JobRecord) -> str:
    return (
        f"{_text(job.id)},{job.kind},{job.status},{_decimal(job.submitted)},"
        f"{_decimal(job.started)},{_decimal(job.finished)},{_decimal(job.jct)},"
        f"{_decimal(job.wait)},{_decimal(job.run_time)},{_decimal(job.stall_time)},{job.restarts},"
        f"{_decimal(job.gpu_seconds)},{_decimal(job.cpu_seconds)},{_short(job.gpus)},{job.shape},"
        f"{_text(job.tenant)},{_text(job.reason)}"
    )


def _extras(values: Fields | None, columns: Sequence[str]) -> str:
    if values is None:
        return "," * len(columns)
    return "".join([f",{_cell(values.get(column))}" for column in columns])


def _cell(value: object) -> str:
    if value is None or isinstance(value, float):
        return _decimal(value)
    return _text(value)


def _text(value: object) -> str:
    text = str(value)
    if "," in text or '"' in text or "\n" in text or "\r" in text:
        return '"' + text.replace('"', '""') + '"'
    return text


def _decimal(number: float | None) -> str:
    if number is None:
        return ""
    whole = _whole(number)
    if whole == 0:
        return "0.000000"
    return f"{number:.6f}" if whole < 0 else f"{whole}.000000"


def _short(number: float) -> str:
    whole = _whole(number)
    return f"{whole}" if 0 <= whole < 1_000_000 else f"{number:g}"


def _whole(number: float) -> int:
    """The number if it is whole, as the times of real traces are, or else -1.

    An integer is formatted five times as fast as a float.
    """
    if not 0 <= number < 1e15:
        return -1
    whole = int(number)
    return whole if whole == number else -1
