"""The traces of Gavel's simulator (Narayanan et al., OSDI 2020)."""

from emulator.config.schema import Params
from emulator.jobs.rigid.throughputs import throughputs
from emulator.support.text import TextFile
from emulator.traces.log import JobLog, rigid_request
from emulator.traces.params import TraceParams
from emulator.traces.table import FileFormat, Table, headers
from emulator.traces.times import scaler

_COLUMNS = (
    *("model", "command", "directory", "steps_flag", "needs_data"),
    *("steps", "gpus", "weight", "slo", "arrival"),
)


def read(file: TextFile, params: Params) -> JobLog | None:
    """A job's steps become its duration on the fastest type, and its weight its priority."""
    lines = list(headers(file))
    delimiter = next((mark for _, mark, cells in lines if _is_record(cells)), None)
    if delimiter is None:
        return None
    # A first row that is faulty must be refused, and not passed over as a title.
    first = next(
        number
        for number, mark, cells in lines
        if mark == delimiter and any(cell[:1].isdecimal() for cell in cells[4:])
    )
    settings, known = params.section(TraceParams), throughputs(params)
    table = Table(file.path, file, delimiter, list(_COLUMNS), first - 1, settings)
    log = table.log
    log.time_unit = settings.time_unit or "s"
    for number, row in enumerate(table.rows()):
        model, gpus, weight = row.required("model"), row.whole("gpus"), row.number("weight")
        if cause := known.why_unknown(model, gpus):
            raise row.error(cause)
        if not weight:
            raise row.error("the weight should be above 0")
        submit = scaler(log.time_unit)(row.number("arrival"))
        duration = row.number("steps") / max(known.rates[model][gpus].values())
        request = rigid_request(float(gpus), model=model)
        log.add(row.line, str(number), submit, duration, request, priority=weight)
    return log


def _is_record(cells: list[str]) -> bool:
    """There is no header: a name, three texts, a flag, and numbers from there on."""
    if len(cells) < len(_COLUMNS) or any(cells[len(_COLUMNS) :]) or cells[4] not in ("0", "1"):
        return False
    texts, numbers = cells[:4], cells[5 : len(_COLUMNS)]
    return (
        texts[0][:1].isalpha()
        and not any(text[:1].isdecimal() for text in texts)
        and all(number.lstrip("-_")[:1].isdecimal() for number in numbers)
    )


GAVEL = FileFormat("gavel", read)
