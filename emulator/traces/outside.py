"""Checking the job specs that a plug-in's generator or format gives."""

import math
from typing import Any

from emulator.plugins import Group
from emulator.support.data import pack
from emulator.support.errors import excerpt


def why_not_a_spec(spec: Any, kinds: Group) -> str | None:
    """What the engine would trip over, worded to follow "gave"."""
    if not isinstance(spec, dict):
        return f"{excerpt(spec)}, which is no job spec"
    if not isinstance(spec.get("id"), str) or not spec["id"]:
        return f"a job whose id should be a string, not {excerpt(spec.get('id'))}"
    job, kind = f"job {excerpt(spec['id'])}", spec.get("kind")
    if not isinstance(kind, str) or kind not in kinds:
        return f"{job} of an {kinds.unknown(str(kind))}"
    for field in ("submit", "gpus", "duration") if kind == "rigid" else ("submit",):
        value = spec.get(field)
        if not isinstance(value, int | float) or not 0 <= value < math.inf:
            return f"{job}, whose {field} should be a number from 0 up, not {excerpt(value)}"
    try:
        pack(spec)
    except (TypeError, OverflowError) as error:
        return f"{job}, which should hold only plain data: {error}"
    return None
