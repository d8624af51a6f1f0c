"""Putting a scheduler through the scenarios, and judging how it did."""

import math
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import zip_longest

from emulator.config.loading import shipped_names
from emulator.hub.port import Port
from emulator.plugins import registry_with
from emulator.policies.registry import close_policy, policy_class, start_policy
from emulator.runtime.conformance.scenarios import Scenario, in_one_run, scenarios
from emulator.runtime.conformance.trial import Trial, run_trial
from emulator.runtime.setup import Setup, load_params
from emulator.support.data import Data
from emulator.support.errors import InputError

PASS, FAIL, SKIP = "pass", "FAIL", "skip"
_RETURN_SECONDS = 5.0
_NOT_RESTARTED = "no scheduler attached again; start it in a loop, or give --command"


@dataclass
class Finding:
    scenario: str
    verdict: str
    detail: str = ""


def check_policy(
    name: str, params: str | None, options: Data, timeout: float, plugins: Sequence[str] = ()
) -> Iterator[Finding]:
    """The policy runs in a process of its own, so that a hang or a crash is one more finding."""
    cls = policy_class(name, "policies check", registry_with(plugins, "policies check"))
    base = _base(params, cls.kinds)
    close_policy(start_policy(cls, options, 0, base.params.origin))
    command = [sys.executable, "-m", "emulator", "attach", name, "--endpoint", "{endpoint}"]
    command += [f"--plugin={file}" for file in plugins]
    yield from _check(base, "tcp://127.0.0.1:*", command, options, timeout, lambda address: None)


def check_endpoint(
    endpoint: str,
    command: Sequence[str] | None,
    params: str | None,
    options: Data,
    timeout: float,
    on_listening: Callable[[str], None],
) -> Iterator[Finding]:
    """With a `command`, in which `{endpoint}` is filled in, the scheduler is started each time."""
    yield from _check(_base(params, None), endpoint, command, options, timeout, on_listening)


def _base(params: str | None, kinds: Collection[str] | None) -> Setup:
    if params is not None:
        return Setup.of(load_params(params, {"workload.open": False}))
    for name in ("demo", *shipped_names()):
        setup = Setup.of(load_params(name))
        if not setup.workload.count:
            continue
        if kinds is None or all(kind in kinds for kind in setup.workload.kinds):
            return setup
    raise InputError("no shipped params have jobs for this policy; give --params")


def _check(
    base: Setup,
    endpoint: str,
    command: Sequence[str] | None,
    options: Data,
    timeout: float,
    on_listening: Callable[[str], None],
) -> Iterator[Finding]:
    overrides = {
        "scheduler.options": options,
        "scheduler.endpoint": endpoint,
        "scheduler.timeout": timeout,
        "scheduler.sync": "lockstep",
        "clock.until": None,
    }
    *ordinary, reconnection = scenarios(base)
    with closing(Port(load_params(base.params, overrides))) as port:
        on_listening(port.address)
        filled = command and [part.replace("{endpoint}", port.address) for part in command]
        trials: list[Trial] = []

        def attempt(scenario: Scenario) -> Trial:
            trials.append(run_trial(base, scenario, port, overrides, filled, len(trials) + 1))
            return trials[-1]

        if command:
            for repeated in ordinary:
                first = attempt(repeated)
                yield _judge(repeated, first)
        else:
            repeated = in_one_run(ordinary, base.params.clock.slot)
            first = attempt(repeated)
            for scenario, following in zip_longest(ordinary, ordinary[1:]):
                yield _judge(scenario, first, following.start if following else math.inf)
            overrides["scheduler.timeout"] = min(timeout, _RETURN_SECONDS)
        joined = attempt(reconnection)
        if not joined.attached and not command:
            yield Finding(reconnection.name, SKIP, _NOT_RESTARTED)
            yield Finding("determinism", SKIP, _NOT_RESTARTED)
            return
        yield _judge(reconnection, joined)
        yield _compare(first, attempt(repeated), bool(command))
        if command:
            yield _judge_ending(trials)


def _judge(scenario: Scenario, trial: Trial, until: float = math.inf) -> Finding:
    problems = [
        f"at {t:g} s it drew an error: {text}"
        for t, text in trial.errors
        if scenario.start <= t < until
    ]
    for entry in trial.records.log:
        if entry["event"] == "decision refused" and scenario.start <= entry["time"] < until:
            reason = entry["reasons"][0]
            problems.append(
                f"at {entry['time']:g} s it was refused: job {reason['job']}: {reason['message']}"
            )
    done = {job["id"] for job in trial.records.jobs if job["status"] != "unfinished"}
    if left := [spec["id"] for spec in scenario.jobs if spec["id"] not in done]:
        problems[1:] = [
            f"{len(left)} of {len(scenario.jobs)} jobs never finished: {trial.summary['reason']}"
        ]
        return Finding(scenario.name, FAIL, "\n".join(problems))
    if problems:
        return Finding(scenario.name, FAIL, problems[0])
    own = {spec["id"] for spec in scenario.jobs}
    jobs = [job for job in trial.records.jobs if job["id"] in own]
    if dropped := sum(job["reason"].startswith("the scheduler ") for job in jobs):
        verdict = PASS if any(job["status"] == "completed" for job in jobs) else FAIL
        return Finding(
            scenario.name, verdict, f"it rejected or killed {dropped} of {len(own)} jobs"
        )
    return Finding(scenario.name, PASS)


def _judge_ending(trials: list[Trial]) -> Finding:
    """`end` brings the last completions, and the scheduler should then exit without an error."""
    finished = [trial for trial in trials if trial.summary["status"] == "finished"]
    if not finished:
        return Finding("ending", SKIP, "no scenario came to its end")
    if complaint := next((trial.last_words for trial in finished if trial.last_words), None):
        return Finding("ending", FAIL, f"after the end {complaint}")
    return Finding("ending", PASS)


def _compare(first: Trial, second: Trial, was_started: bool) -> Finding:
    if not second.attached:
        if was_started:
            return Finding("determinism", FAIL, second.summary["reason"])
        return Finding("determinism", SKIP, _NOT_RESTARTED)
    for one, other in zip_longest(first.records.allocations, second.records.allocations):
        if one != other:
            time, job = (one or other)[:2]
            return Finding(
                "determinism", FAIL, f"two runs of one scenario part at {time:g} s, job {job}"
            )
    if not first.records.allocations:
        return Finding("determinism", SKIP, "it placed nothing")
    return Finding("determinism", PASS)
