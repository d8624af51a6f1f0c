"""One job's diagnosis in plain words."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from emulator.analysis import reading
from emulator.analysis.explain.causes import CAUSES, NOT_ELIGIBLE, QUOTA, RESTARTING
from emulator.analysis.explain.diagnosis import ACTIVE, Diagnosis, Holder
from emulator.analysis.explain.fit import FRAGMENTATION, NO_CAPACITY, PASSED_OVER
from emulator.analysis.explain.pending import Pending, meaning
from emulator.analysis.history import DIGITS, Move
from emulator.analysis.labels import policy_of
from emulator.analysis.measures import clock, number, resource_name
from emulator.analysis.tables import ResultTable, printable
from emulator.config.topology import CLUSTER
from emulator.engine.lifecycle import CANCELLED, COMPLETED, REJECTED, TIMEOUT
from emulator.outputs.folder import LOG
from emulator.support.data import Data
from emulator.support.units import duration, plural

EXPLAIN_FORMAT = 1
_WIDTH, _MOST_EVENTS, _MOST_NAMES = 80, 24, 5
_MEANINGS = {
    NO_CAPACITY: "too little was free in the whole cluster",
    FRAGMENTATION: "enough was free, but not in pieces it could use",
    QUOTA: "its tenant was at its quota",
    PASSED_OVER: "it would have fitted, but was not placed",
    NOT_ELIGIBLE: "held for other jobs or for its start time",
    RESTARTING: "placed but not advancing, as on each start",
}
_LOSSES = {
    "preempted": "preempted by the scheduler",
    "node down": "lost its placement, as a node failed",
    "node off": "lost its placement, as a node was switched off",
    "crashed": "crashed, and went back to its last checkpoint",
    COMPLETED: "completed",
    CANCELLED: "was cancelled",
    TIMEOUT: "was stopped at its time limit",
}


def as_data(diagnosis: Diagnosis) -> Data:
    job = {
        k: None if isinstance(v, float) and math.isnan(v) else v for k, v in diagnosis.job.items()
    }
    return {
        "format": EXPLAIN_FORMAT,
        "job": job,
        "causes": {cause: round(seconds, DIGITS) for cause, seconds in diagnosis.seconds.items()},
        "waits": [
            {"start": a, "end": b, **verdict._asdict()} for a, b, verdict in diagnosis.pieces
        ],
        "moves": [
            {"time": m.time, "cause": m.cause, "placement": m.placement} for m in diagnosis.moves
        ],
        "resource": diagnosis.resource,
        "holders": list(map(asdict, diagnosis.holders)),
        "quota_holders": list(map(asdict, diagnosis.quota_holders)),
        "overtakers": diagnosis.overtakers,
        "blocker": diagnosis.blocker,
        **({"slurm": _pending_data(diagnosis.pending)} if diagnosis.pending else {}),
    }


def as_text(diagnosis: Diagnosis, *, whole: bool = False) -> str:
    """A long timeline loses its middle, unless `whole`."""
    events = _events(diagnosis)
    if not whole and (hidden := len(events) - _MOST_EVENTS) > 1:
        events[_MOST_EVENTS // 2 : -_MOST_EVENTS // 2] = [["", f"... {hidden:,} more; see --all"]]
    parts = [
        f"{_wrapped(_request(diagnosis))}\n{_wrapped(_outcome(diagnosis))}",
        _section("Timeline", events, "rl"),
        _causes(diagnosis),
        *(_pending(diagnosis.pending) if diagnosis.pending else ()),
        *_holders(
            diagnosis.holders, diagnosis.resource, "While it did not fit, the {} was held by"
        ),
        *_holders(
            diagnosis.quota_holders, diagnosis.quota_resource, "Its tenant's {} quota was used by"
        ),
        *map(_wrapped, _remarks(diagnosis)),
    ]
    return "\n\n".join(parts)


def _request(diagnosis: Diagnosis) -> str:
    job, shape = diagnosis.job, diagnosis.shape
    counts = diagnosis.history.least_counts(shape.id)
    totals = {
        resource: sum(role.demand.get(resource, 0) * counts[n] for n, role in shape.roles.items())
        + shape.least_beside_tasks(resource)
        for resource in ("gpu", "cpu", "mem", "bw")
    }
    needs = ", ".join(_amount(total, r) for r, total in totals.items() if total) or "a node"
    if not diagnosis.history.fixed_sizes and any(
        role.max > counts[name] for name, role in shape.roles.items()
    ):
        needs = f"at least {needs}"
    needs += shape.constraints.in_words()
    owner = f", tenant {job['tenant']}" if job["tenant"] else ""
    return f"Job {job['id']} ({job['kind']}{owner}) needed {needs}."


def _outcome(diagnosis: Diagnosis) -> str:
    job, policy = diagnosis.job, policy_of(diagnosis.history.run)
    if job["status"] == REJECTED:
        return f"It was rejected: {job['reason']}."
    if job["status"] == ACTIVE:
        placed = diagnosis.moves and diagnosis.moves[-1].placement
        state = "running" if placed else "waiting"
        if diagnosis.moves and diagnosis.moves[-1].cause == COMPLETED:
            return f"Under {policy} it completed, but it has no row in jobs.csv."
        end = clock(diagnosis.history.end)
        return f"Under {policy} it is {state} at {end}, where the records end."
    times = f"{duration(job['run_time'])} running and {duration(job['wait'])} waiting"
    if job["stall_time"]:
        times = f"{times.replace(' and', ',')} and {duration(job['stall_time'])} stalled"
    if job["status"] == COMPLETED:
        return f"Under {policy} it completed in {duration(job['jct'])}: {times}."
    if job["status"] in (CANCELLED, TIMEOUT):
        return f"Under {policy} it did not complete, as {job['reason']}, after {times}."
    return f"Under {policy} it was unfinished when the run ended, after {times}."


def _events(diagnosis: Diagnosis) -> list[list[str]]:
    events = [(diagnosis.job["submitted"], 0, "submitted")]
    previous = None
    for move in diagnosis.moves:
        events.append((move.time, 1, _move(diagnosis, move, previous)))
        previous = move
    events += [
        (start, 2, f"waited {duration(end - start)}: {CAUSES[verdict.cause]}")
        for start, end, verdict in diagnosis.pieces
    ]
    return [[clock(time), text] for time, _, text in sorted(events, key=lambda event: event[:2])]


def _move(diagnosis: Diagnosis, move: Move, previous: Move | None) -> str:
    if not move.placement:
        return _LOSSES.get(move.cause, f"lost its placement ({move.cause})")
    placement = diagnosis.history.placement(move.placement, move.shape)
    verb = "started" if previous is None else "moved" if previous.placement else "restarted"
    sizes = dict.fromkeys(diagnosis.shape.roles, 0)
    for _, role, count in placement:
        sizes[role] += count
    tasks = ", ".join(f"{count} × {role}" for role, count in sizes.items() if count)
    why = "" if move.cause == "scheduled" else f" ({move.cause})"
    if why and previous and previous.placement:
        verb = "went on"
    return f"{verb} with {tasks} on {_nodes([node for node, _, _ in placement])}{why}"


def _causes(diagnosis: Diagnosis) -> str:
    if not (total := sum(diagnosis.seconds.values())):
        return "It never waited."
    rows = [
        [CAUSES[cause], duration(seconds), f"{seconds / total:.0%}", _MEANINGS[cause]]
        for cause, seconds in sorted(diagnosis.seconds.items(), key=lambda item: -item[1])
        if seconds
    ]
    return _section(f"Why it did not advance for {duration(total)}", rows, "lrrl")


def _pending_data(pending: Pending) -> Data:
    return {"reasons": [each._asdict() for each in pending.spells], "priority": pending.priorities}


def _pending(pending: Pending) -> Iterator[str]:
    rows = [[reason, duration(n), meaning(reason)] for reason, n in pending.seconds.most_common()]
    if rows:
        yield _section("Slurm's reasons", rows, "lrl")
    rows = []
    for line in pending.priorities:
        when = f"started by {line['started_by']}" if "started_by" in line else "left waiting"
        parts = ", ".join(f"{name} {part:,}" for name, part in line.get("parts", {}).items())
        priority = f"{line['priority']:,}" if "parts" in line else "by submission"
        rows.append([clock(line["time"]), f"{when} in {line['partition']}", priority, parts])
    if rows:
        yield _section("Its priority", rows, "rlrl")


def _holders(holders: Sequence[Holder], resource: str | None, title: str) -> Iterator[str]:
    if not holders or resource is None:
        return
    rows = [
        [
            holder.job,
            holder.tenant and f"tenant {holder.tenant}",
            _amount(holder.amount, resource),
            f"for {duration(holder.seconds)}",
            f"{holder.share:.0%}",
        ]
        for holder in holders[:_MOST_NAMES]
    ]
    if others := holders[_MOST_NAMES:]:
        rows.append([f"{len(others):,} more", "", "", "", f"{sum(h.share for h in others):.0%}"])
    what = resource_name(resource) + " capacity" * ("quota" not in title)
    yield _section(title.format(what), rows, "llrlr")


def _remarks(diagnosis: Diagnosis) -> Iterator[str]:
    job, run = diagnosis.job, diagnosis.history.run
    if diagnosis.nodes_out:
        yield f"Down or draining while it did not fit: {_nodes(diagnosis.nodes_out)}."
    if diagnosis.nodes_held:
        nodes = _nodes(diagnosis.nodes_held)
        yield f"The cluster itself kept some, as for cached pods, on {nodes}."
    if blocker := diagnosis.blocker:
        yield f"While it was passed over, {blocker} was first in the queue and did not fit."
    if diagnosis.seconds[PASSED_OVER] and not _decides_on_arrival(diagnosis):
        yield "The scheduler is not asked when a job arrives, so each waits for its next round."
    if later := diagnosis.overtakers:
        yield f"{plural(len(later), 'later job')} started while it waited: {_some(later)}."
    if diagnosis.seconds[NOT_ELIGIBLE] and isinstance(job.get("after"), str):
        yield f"It depended on {_some(job['after'].split('|'))}."
    if job.get("lost_time", 0) > 0:
        yield f"Of its running time, {duration(job['lost_time'])} was lost in crashes."
    if job.get("network_time", 0) > 0:
        level = job["level_spanned"]
        spread = "the cluster" if level == CLUSTER else f"one {level}"
        yield (
            f"Of its running time, {duration(job['network_time'])} was lost to the network, with"
            f" its tasks spread over {spread}."
        )
    if (until := job.get("insisted_until", 0)) and any(a < until for a, _, _ in diagnosis.pieces):
        level = diagnosis.shape.constraints.preferred or ""
        yield f"Until {clock(until)} it would take nothing but a single {level}."
    if job["status"] == ACTIVE:
        held = " and holds by a quota" if "quotas" in run.params else ""
        yield f"Its stalls{held} and any wait for other jobs are recorded only when it ends."


def _decides_on_arrival(diagnosis: Diagnosis) -> bool:
    lines = reading.read_text(diagnosis.history.run.folder / LOG).split("\n")
    records = [reading.parse_record(line) or {} for line in lines if "scheduler attached" in line]
    return not records or any("arrival" in each.get("triggers", ["arrival"]) for each in records)


def _amount(amount: float, resource: str) -> str:
    unit = {"gpu": "GPU", "cpu": "core", "mem": "GiB", "bw": "Gbit/s"}[resource]
    return f"{number(amount)} {unit}{'s' * (resource in ('gpu', 'cpu') and amount != 1)}"


def _nodes(nodes: Sequence[int]) -> str:
    distinct = sorted(set(nodes))
    return f"node{'s' * (len(distinct) > 1)} {_some(distinct)}"


def _some(names: Sequence[object]) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(map(str, names[:_MOST_NAMES])) + more


def _section(title: str, rows: list[list[str]], align: str) -> str:
    return f"{title}\n" + textwrap.indent(
        ResultTable(rows[0], rows[1:], align).text().rstrip(), "  "
    )


def _wrapped(text: str) -> str:
    return textwrap.fill(printable(text), _WIDTH, break_long_words=False, break_on_hyphens=False)
