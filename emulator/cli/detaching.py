"""Going on in the background, once the run has started."""

import os
import signal
import sys
from collections.abc import Callable

from emulator.support.signals import stop_signals
from emulator.support.starting import announce_started


def detach() -> Callable[[], None]:
    """Go on as a child process, which must call the function returned once it is ready.

    The parent then exits with 0, or else with the child's status. No thread may have started yet.
    """
    sys.stdout.flush()
    reader, writer = os.pipe()
    if child := os.fork():
        os.close(writer)
        announce_started()
        for number in stop_signals():
            signal.signal(number, lambda received, frame: os.kill(child, received))
        if os.read(reader, 1):
            os._exit(0)
        os._exit(abs(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])))
    os.close(reader)
    os.setsid()

    def release_parent() -> None:
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in (0, 1, 2):
            os.dup2(nowhere, stream)
        os.write(writer, b"\0")
        os.close(writer)

    return release_parent
