"""Finding a policy by its name, and starting it."""

import os
from random import Random
from typing import TypeGuard

from emulator.config.fields import Origin
from emulator.config.schema import EXTERNAL, FROM_PYTHON
from emulator.config.validation import validate
from emulator.plugins import Registry, standard_registry
from emulator.policies.policy import Policy
from emulator.protocol import TRIGGERS, Hello
from emulator.support.data import Data
from emulator.support.errors import InputError, excerpt, suggest
from emulator.support.users_code import import_source, users_code


def policy_class(name: str, where: str, registry: Registry | None = None) -> type[Policy]:
    """`where` starts an error message, naming the file and key that gave the name."""
    policies = (registry or standard_registry()).policies
    if name.startswith(FROM_PYTHON):
        raise InputError(
            f"{where}: {short_name(name)} was given to this run as a Python object; to go on, name"
            " its file with --set scheduler.policy=FILE.py:CLASS"
        )
    if ":" not in name and name not in policies:
        hint = suggest(name, [*policies, EXTERNAL])
        if name.endswith(".py"):
            hint = f'name the class too, as in "{name}:MyPolicy"'
        raise InputError(f"{where}: unknown policy {excerpt(name)}; {hint}")
    target = name if ":" in name else policies.reference(name)
    found = _import_class(target, where) if isinstance(target, str) else target
    if not _is_policy(found) or found.__abstractmethods__:
        raise InputError(f"{where}: {target} should extend emulator.Policy and define decide")
    return found


def given_class(policy: object) -> type[Policy]:
    """The class of a policy that is given as a class or as an instance."""
    cls = policy if isinstance(policy, type) else type(policy)
    if not _is_policy(cls) or cls.__abstractmethods__:
        raise InputError(f"{excerpt(policy)} should extend emulator.Policy and define decide")
    return cls


def _import_class(target: str, where: str) -> object:
    source, _, class_name = target.rpartition(":")
    module = import_source(source, where)
    if (found := getattr(module, class_name, None)) is None:
        classes = [k for k, each in vars(module).items() if _is_policy(each) and each is not Policy]
        hint = suggest(class_name, classes) if classes else "it defines no policy"
        raise InputError(f"{where}: {source} has no class {excerpt(class_name)}; {hint}")
    return found


def start_policy(given: Policy | type[Policy], options: Data, seed: int, origin: Origin) -> Policy:
    cls = type(given) if isinstance(given, Policy) else given
    checked = validate(cls.Options, options, origin, "scheduler.options")
    with users_code(f"starting the policy {cls.__name__}"):
        policy = given if isinstance(given, Policy) else cls()
        policy.options, policy.seed, policy.random = checked, seed, Random(seed)
        try:
            policy.start()
        except BaseException:
            policy.close()
            raise
    for trigger in sorted(set(policy.triggers) - set(TRIGGERS)):
        close_policy(policy)
        hint = suggest(str(trigger), TRIGGERS)
        raise InputError(f"{cls.__name__}.triggers: unknown trigger {excerpt(trigger)}; {hint}")
    return policy


def close_policy(policy: Policy) -> None:
    with users_code(f"closing the policy {type(policy).__name__}"):
        policy.close()


def is_started(policy: Policy) -> bool:
    return "options" in vars(policy) or "random" in vars(policy)


def hello_of(policy: Policy, name: str) -> Hello:
    """What a policy says of itself when it attaches."""
    hello: Hello = {
        "name": name,
        "triggers": sorted(policy.triggers),
        "oracle": bool(policy.oracle),
        "fill_estimates": bool(policy.fill_estimates),
        "only_when_waiting": bool(policy.only_when_waiting),
        "head_of_line": bool(policy.head_of_line),
        "observe": bool(policy.observe),
        "fixed_sizes": bool(policy.fixed_sizes),
    }
    if not policy.resizes:
        hello["resizes"] = False
    if policy.when_idle:
        hello["when_idle"] = True
    if policy.places:
        hello["places"] = sorted(policy.places)
    return hello


def name_of(cls: type[Policy], registry: Registry) -> str:
    """The name under which a policy is registered, or else that of its class."""
    own = (cls, f"{cls.__module__}:{cls.__qualname__}")
    return next(
        (n for n in registry.policies if registry.policies.reference(n) in own), cls.__name__
    )


def short_name(name: str) -> str:
    """A policy's name without the folders of its file."""
    return (
        name.removeprefix(FROM_PYTHON) if name.startswith(FROM_PYTHON) else os.path.basename(name)
    )


def _is_policy(value: object) -> TypeGuard[type[Policy]]:
    return isinstance(value, type) and issubclass(value, Policy)
