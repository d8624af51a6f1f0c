"""Whether a site's replay is near enough to history for its what-ifs to be believed."""

from emulator.support.data import Data
from emulator.support.units import duration, plural

FAR = 0.3
"""The errors of the partitions' mean waits, weighed by their jobs, over the real mean wait."""
_LEAST_ERROR = 5.0
"""In seconds. Slurm's own passes are too far apart for less to mean anything."""
_MOST_NOT_STARTED = 0.02
_ONLY_SHORTEN_WAITS = ("events.psv", "reservations.psv")
"""Without these, nodes are free that were not, so they cannot be why waits are too long."""


def is_replay(summary: Data) -> bool:
    """Whether the run meant to repeat history, as a what-if or another policy does not."""
    policy = summary.get("scheduler") or summary.get("policy")
    return "site" in summary and not summary["site"]["what_if"] and policy == "slurm"


def far_from_history(summary: Data) -> list[str]:
    """Sentences that say how far, and what is most likely to blame. None for a close replay."""
    if not is_replay(summary):
        return []
    real = {name: own["recorded"] for name, own in summary["by_partition"].items()}
    compared = {name: own for name, own in real.items() if own["jobs"]}
    jobs = sum(own["jobs"] for own in compared.values())
    errors = {name: abs(own["error"]) * own["jobs"] for name, own in compared.items()}
    waited = sum(own["avg_wait"] * own["jobs"] for own in compared.values())
    lost = sum(own["not_started"] for own in real.values())
    if lost > _MOST_NOT_STARTED * (jobs + lost):
        name = max(real, key=lambda name: real[name]["not_started"])
        finding = (
            f"{plural(lost, 'job')} that really ran never started, {real[name]['not_started']:,}"
            f" of them in partition {name}. The site's nodes or limits may have changed since."
        )
        suspects = []
    elif sum(errors.values()) > max(FAR * waited, _LEAST_ERROR * jobs):
        name = max(errors, key=errors.__getitem__)
        was, error = real[name]["avg_wait"], real[name]["error"]
        finding = (
            f"The largest error is in partition {name}, where jobs wait {duration(was + error)}"
            f" here and really waited {duration(was)}."
        )
        suspects = _suspects(summary["site"], too_long=error > 0)
    else:
        return []
    return [
        "This replay is far from history, so do not trust its what-ifs yet.",
        finding,
        *suspects,
    ]


def _suspects(site: Data, *, too_long: bool) -> list[str]:
    missing = [name for name in site["missing"] if not (too_long and name in _ONLY_SHORTEN_WAITS)]
    suspects = []
    if missing:  # they are listed from the most telling down
        suspects.append(f"The likeliest cause is that the site has no {' and no '.join(missing)}.")
    if site["not_modelled"]:
        suspects.append(f"These settings are not modelled: {', '.join(site['not_modelled'])}.")
    return suspects or ["Check whether its nodes or limits changed during the exported period."]
