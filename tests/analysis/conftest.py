import csv
import itertools
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest

import emulator
from emulator.cli.main import main
from emulator.config.loading import shipped_names
from emulator.runtime.setup import load_params
from tests.helpers import run

NASTY_NAMES = (
    "</script><img src=x onerror=console.error(1)>",
    "=cmd|'/c calc'!A1",
    "\x1b[31m[bold]red",
    "$x_1$ & 100% \\input{x}",
    '<a href="x">%{x}</a>, "quoted"',
    "NA",
)


@pytest.fixture
def nasty_names():
    return NASTY_NAMES


@pytest.fixture
def command(capfd):
    """The `emulator` program, in this process."""

    def call(*arguments):
        handler = signal.getsignal(signal.SIGTERM)
        with pytest.raises(SystemExit) as exit:
            main(list(map(str, arguments)))
        signal.signal(signal.SIGTERM, handler)
        out, err = capfd.readouterr()
        return SimpleNamespace(status=exit.value.code, out=out, err=err)

    return call


@pytest.fixture
def replay():
    """Runs rows of `id, submit, gpus, duration` and further `columns` on nodes of four GPUs."""
    numbers = itertools.count()

    def call(rows, overrides=None, *, columns=(), nodes=1):
        trace = Path(f"trace-{next(numbers)}.csv")
        with trace.open("w", newline="") as file:
            csv.writer(file).writerows([("id", "submit", "gpus", "duration", *columns), *rows])
        params = {"cluster": {"nodes": nodes, "gpu": 4}, "workload": {"trace": str(trace)}}
        return run(params, {"hub.transport": "inline", **(overrides or {})})

    return call


@pytest.fixture
def nasty_run(replay):
    rows = [(name, n, 4, 100, name) for n, name in enumerate(NASTY_NAMES)]
    return replay(rows, columns=["tenant"])


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """Only to be read."""
    return emulator.run("demo", out=tmp_path_factory.mktemp("demo")).folder


@pytest.fixture(scope="session", params=shipped_names())
def shipped(request, tmp_path_factory):
    """The first slots of each shipped params file, unpaced. Only to be read."""
    params = load_params(request.param)
    overrides = {"clock.speed": "max", "clock.until": 15 * params.clock.slot}
    if params.scheduler.policy == "external":
        overrides["scheduler.policy"] = "backfill"
    if params.workload.open:
        overrides["workload.trace"] = trace = tmp_path_factory.mktemp("jobs") / "jobs.csv"
        trace.write_text("id,submit,gpus,duration\na,0,12,5\nb,1,8,4\nc,2,1,60\n")
    return emulator.run(request.param, overrides, out=tmp_path_factory.mktemp(request.param)).folder
