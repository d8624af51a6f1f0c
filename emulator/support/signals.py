"""The signals that ask a run to stop: Ctrl-C, SIGTERM, and the SIGHUP of a terminal that closes."""

import signal
import threading
from collections.abc import Callable
from typing import Any, Self


def stop_signals() -> list[signal.Signals]:
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])]


class StopSignals:
    """Takes over those signals, and holds on to one that comes before it is told what to do."""

    def __init__(self) -> None:
        self._action: Callable[[], None] | None = None
        self._held = False
        self._before: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in stop_signals():
                self._before[number] = signal.signal(number, self._receive)
        return self

    def __exit__(self, *exception: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def direct_at(self, action: Callable[[], None] | None) -> None:
        self._action = action
        if self._held and action:
            self._held = False
            action()

    def _receive(self, number: int, frame: object) -> None:
        if self._action is None:
            self._held = True
        else:
            self._action()


def abandon() -> None:
    raise KeyboardInterrupt
