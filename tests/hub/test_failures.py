import threading

import pytest

import emulator
from emulator import RunError
from emulator.components.generator import Generator
from emulator.components.progressor import Progressor
from emulator.components.statsor import Statsor
from emulator.components.timer import Timer
from emulator.hub.base import Hub
from tests.helpers import TRANSPORTS, stats_lines, summary_of


@pytest.mark.parametrize("transport", TRANSPORTS)
@pytest.mark.parametrize(
    ("component", "handlers"),
    [
        (Timer, ["on_reached"]),
        (Generator, ["on_more"]),
        (Progressor, ["on_arrivals"]),
        (Progressor, ["on_arrivals", "on_stop"]),
        (Statsor, ["on_reached"]),
    ],
)
def test_an_exception_in_any_component_stops_them_all(monkeypatch, transport, component, handlers):
    def failing(name, original):
        def handle(t, payload):
            if t > 5000 or name == "on_stop":
                raise KeyError(name)
            return original(t, payload)

        return handle

    def build_broken(hub, *parts, build=Hub.__init__):
        build(hub, *parts)
        table = hub.components[component.name].handlers
        for name in handlers:
            kind = name.removeprefix("on_")
            table[kind] = failing(name, table[kind])

    monkeypatch.setattr(Hub, "__init__", build_broken)
    before = set(threading.enumerate())
    with pytest.raises(RunError, match=f"the {component.name} failed: KeyError: '{handlers[0]}'"):
        emulator.run("demo", {"hub.transport": transport, "workload.jobs": 5000}, out="out")
    assert summary_of("out")["status"] == "failed"
    assert len(stats_lines("out")) >= 8
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive()
