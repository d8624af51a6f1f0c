"""Which of the keys that no reader asked for could affect scheduling."""

import re
from collections.abc import Callable, Iterable
from difflib import get_close_matches

from emulator.slurm.files.accounts import Accounts
from emulator.slurm.files.conf import Conf
from emulator.slurm.files.settings import Findings, Setting, Settings
from emulator.support.errors import InputError, suggest
from emulator.traces.table import name_set

_SCHEDULING = re.compile(
    "sched(?!uler(port|auth|rootfilter|timeslice))|select|prio|preempt|fairshare|bf_|def(mem|cpu)|maxmem"
    "|jobsubmitplugins|clifilterplugins|topology|licenses|suspend(time|program)$|overtimelimit"
    "|completewait|resvoverrun|dependencyparameters|burstbuffertype|federationparameters|mcsplugin"
    "|nodefeaturesplugins"
)
"""The cluster has some 200 keys, most of them about daemons and logs, so these are picked out."""
_BESIDE_SCHEDULING = name_set(
    "nodeaddr nodehostname bcastaddr port reason tmpdisk cpubind comment extra hidden allocnodes"
    " disablerootjobs rootonly cluster name id description organization defaultaccount adminlevel"
    " coordinator defaultwckey wckeys qos qoslevel lft rgt lineage parentid"
)
"""Of a node, partition, association or QOS, every other key is named."""
_DOES_NOTHING = re.compile(
    r"|0|-1|no|all|n/a|\(null\)|infinite|unlimited|(\w+/)?(none|default|flat)"
)


def note_unread(conf: Conf, accounts: Accounts, findings: Findings) -> None:
    _note([conf.cluster], lambda key: bool(_SCHEDULING.match(key)), findings)
    others = [*(line for _, line in conf.nodes), *conf.partitions.values()]
    others += [*accounts.rows, *accounts.qos.values()]
    _note(others, lambda key: key not in _BESIDE_SCHEDULING, findings)


def _note(things: Iterable[Settings], matters: Callable[[str], bool], findings: Findings) -> None:
    for settings in things:
        for pair in settings.unread():
            if pair.is_change:
                raise _unknown_change(pair, settings)
            if matters(pair.key.lower()) and not _DOES_NOTHING.fullmatch(pair.value.lower()):
                findings.leave_out(pair)


def _unknown_change(pair: Setting, settings: Settings) -> InputError:
    """A file may hold any key, but a what-if that did nothing would pass for one with no gain."""
    hint = suggest_name(pair.key, settings.asked.values())
    return InputError(f"{pair.where}: {pair.key} is unknown or not modelled; {hint}")


def suggest_name(name: str, known: Iterable[str]) -> str:
    """Like `suggest`, for names that have capitals."""
    spellings = {each.lower(): each for each in known}
    if close := get_close_matches(name.lower(), spellings, n=1):
        return f'did you mean "{spellings[close[0]]}"?'
    return suggest(name, list(spellings.values())[:50])
