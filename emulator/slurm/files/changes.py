"""Applying `slurm.set` to what a site's files say, before any of it is interpreted."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from emulator.slurm.files.accounts import Accounts
from emulator.slurm.files.conf import Conf
from emulator.slurm.files.settings import Setting, Settings
from emulator.slurm.files.unread import suggest_name
from emulator.support.errors import InputError, excerpt

_THINGS = ("partition", "qos", "account", "user", "node")
_PLACE_KEYS = ("account", "user", "parentname", "partition")


class Change(NamedTuple):
    thing: str
    """One of `_THINGS`, or nothing for the cluster."""
    name: str
    setting: Setting


def changes_in(table: Mapping[str, object], locate: Callable[[str], str]) -> list[Change]:
    """`locate` turns a dotted key into the start of an error message."""
    changes = []
    for path, value in _leaves(table, ()):
        where = locate(".".join(("slurm.set", *path)))
        setting, thing = Setting(path[-1], _text(value), where, is_change=True), path[0].lower()
        if thing in _THINGS:
            if len(path) < 3:
                raise InputError(f"{where}: should be slurm.set.{thing}.NAME.KEY")
            changes.append(Change(thing, ".".join(path[1:-1]), setting))  # a name may have dots
        elif len(path) == 1 or (len(path) == 2 and thing == "schedulerparameters"):
            changes.append(Change("", "", setting))
        else:
            raise InputError(f"{where}: {path[0]} has no parts; {suggest_name(thing, _THINGS)}")
    return changes


def _leaves(value: object, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], object]]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _leaves(item, (*path, key))
    else:
        yield path, value


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "YES" if value else "NO"
    return ",".join(map(_text, value)) if isinstance(value, list) else str(value)


def apply_changes(changes: list[Change], conf: Conf, accounts: Accounts) -> dict[str, str]:
    """Gives the nodes that were added, each with the node whose partitions it joins."""
    added: dict[str, str] = {}
    # A node must exist before its other keys are changed.
    for thing, name, setting in sorted(changes, key=lambda c: c.setting.key.lower() != "like"):
        if thing == "node" and setting.key.lower() == "like":
            added |= _add_nodes(conf, setting._replace(key="NodeName", value=name), setting, added)
            continue
        if thing in ("account", "user") and setting.key.lower() in _PLACE_KEYS:
            raise InputError(f"{setting.where}: to move an association, use slurm.config")
        for settings in _targets(Change(thing, name, setting), conf, accounts):
            settings.update([setting])
    return added


def _targets(change: Change, conf: Conf, accounts: Accounts) -> list[Settings]:
    thing, name, setting = change
    if not thing:
        return [conf.cluster]
    if thing == "node":
        return _lines_of_their_own(conf, setting._replace(key="NodeName", value=name))
    known: dict[str, list[Settings]] = {}
    if thing in ("partition", "qos"):
        named = conf.partitions if thing == "partition" else accounts.qos
        known = {each: [settings] for each, settings in named.items()}
    else:
        for row in accounts.rows:
            if bool(row.text("User")) == (thing == "user"):
                known.setdefault(row.text(thing), []).append(row)
    if found := known.get(name) or known.get(name.lower()):
        return found
    noun = "QOS" if thing == "qos" else thing
    hint = suggest_name(name, known) if known else "its files define none"
    raise InputError(f"{setting.where}: the site has no {noun} {excerpt(name)}; {hint}")


def _lines_of_their_own(conf: Conf, names: Setting) -> list[Settings]:
    """Split the `NodeName` lines, so that these nodes share none with others."""
    wanted, lines, own = dict.fromkeys(names.hosts()), [], []
    for line, settings in conf.nodes:
        hosts = line.hosts()
        chosen, others = [h for h in hosts if h in wanted], [h for h in hosts if h not in wanted]
        if chosen:
            own.append(Settings(settings))
            lines.append((line._replace(value=",".join(chosen)), own[-1]))
        if others:
            lines.append((line._replace(value=",".join(others)) if chosen else line, settings))
        for host in chosen:
            wanted.pop(host, None)
    if wanted:
        raise InputError(
            f"{names.where}: the site has no node {excerpt(next(iter(wanted)))};"
            " to add one, give it Like=NODE"
        )
    conf.nodes = lines
    return own


def _add_nodes(conf: Conf, names: Setting, like: Setting, added: dict[str, str]) -> dict[str, str]:
    for line, settings in conf.nodes:
        if like.value in line.hosts():
            conf.nodes.append((names, Settings(p for p in settings if p.key.lower() != "state")))
            return dict.fromkeys(names.hosts(), added.get(like.value, like.value))
    raise like.error("is no node of the site")
