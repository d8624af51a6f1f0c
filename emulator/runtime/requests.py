"""From what a client sends to a request that the Progressor can trust."""

from functools import cached_property
from typing import TYPE_CHECKING

from emulator.hub.requests import CANCEL, COMMANDS, NODE, NODE_ACTIONS, SUBMIT, Refused, Request
from emulator.runtime.setup import Setup
from emulator.support.data import Data
from emulator.support.errors import InputError, excerpt

if TYPE_CHECKING:
    from emulator.traces.submissions import SubmissionReader

_LONGEST_KEY = 200


class RequestChecker:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup

    @cached_property
    def _reader(self) -> "SubmissionReader":
        from emulator.traces.submissions import SubmissionReader

        return SubmissionReader(self._setup.params, self._setup.workload.kinds)

    def __call__(self, kind: str, payload: Data) -> Request:
        """Raises `Refused`."""
        if kind not in COMMANDS:
            raise _malformed(f"a client sends {', '.join(COMMANDS)}, not {excerpt(kind)}")
        request: Request = {"type": kind, "ids": []}
        if (key := payload.get("request")) is not None:
            if not isinstance(key, str) or not 0 < len(key) <= _LONGEST_KEY:
                raise _malformed(f"request should be a string of 1 to {_LONGEST_KEY} characters")
            request["request"] = key
        if kind == SUBMIT:
            self._read_jobs(payload, request)
        elif kind == CANCEL:
            ids = payload.get("ids")
            if not ids or not isinstance(ids, list) or not all(isinstance(i, str) for i in ids):
                raise _malformed("ids should be a list of one job id or more")
            request["ids"] = list(dict.fromkeys(ids))
        elif kind == NODE:
            action, node = payload.get("action"), payload.get("node")
            if not isinstance(action, str) or action not in NODE_ACTIONS:
                raise _malformed(
                    f"the action is {' or '.join(NODE_ACTIONS)}, not {excerpt(action)}"
                )
            if type(node) not in (str, int):
                raise _malformed(f"node should be a name or a number, not {excerpt(node)}")
            request["action"], request["name"] = action, str(node)
        return request

    def _read_jobs(self, payload: Data, request: Request) -> None:
        jobs, text = payload.get("jobs"), payload.get("csv")
        try:
            if isinstance(text, str) and jobs is None:
                name = str(payload.get("name", "csv"))
                request["jobs"], request["notes"] = self._reader.from_text(text, name)
            elif jobs and isinstance(jobs, list) and all(map(_is_row, jobs)) and text is None:
                request["jobs"] = self._reader.from_maps(jobs)
            else:
                raise _malformed(
                    "submit takes jobs, a list of one map or more, or else csv, a text"
                )
        except InputError as error:
            raise Refused("bad_job", error) from None


def _is_row(job: object) -> bool:
    return isinstance(job, dict) and all(isinstance(column, str) for column in job)


def _malformed(message: str) -> Refused:
    return Refused("malformed", message)
