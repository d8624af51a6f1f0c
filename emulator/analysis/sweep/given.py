"""Policies that a sweep gets as Python objects, which its workers cannot import."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import cloudpickle

from emulator.analysis.sweep.opened import users_files
from emulator.config.schema import FROM_PYTHON
from emulator.plugins import standard_registry
from emulator.policies import Policy
from emulator.policies.registry import given_class, name_of
from emulator.support.errors import InputError, excerpt

PolicyChoice = str | Policy | type[Policy]


@dataclass(frozen=True)
class GivenPolicy:
    policy: Policy | type[Policy]
    pickled: bytes
    """For our own workers. A class from a notebook travels whole, with what it refers to."""
    files: list[Path]
    """The user's modules that are loaded, any of which it may call."""

    @classmethod
    def of(cls, name: str, policy: Policy | type[Policy]) -> "GivenPolicy":
        # A model of options that pydantic has yet to build cannot be unpickled twice.
        policy.Options.model_rebuild()
        try:
            pickled = cloudpickle.dumps(policy)
        except Exception as error:  # An object may refuse to be pickled in any way.
            raise InputError(f"the policy {name} cannot be sent to a worker: {error}") from None
        modules = [module for key, module in list(sys.modules.items()) if "__main__" not in key]
        paths = (getattr(module, "__dict__", {}).get("__file__") for module in modules)
        return cls(policy, pickled, users_files(Path(path).absolute() for path in paths if path))

    @property
    def digest(self) -> str:
        return sha256(self.pickled).hexdigest()


def named_policies(
    policies: Iterable[PolicyChoice] | Mapping[str, PolicyChoice],
) -> tuple[list[str], dict[str, GivenPolicy], dict[str, str]]:
    """The values for `scheduler.policy`; the objects behind them; and labels for the others."""
    pairs: Iterable[tuple[str | None, PolicyChoice]]
    if isinstance(policies, Mapping):
        pairs = policies.items()
    else:
        pairs = [(None, each) for each in ([policies] if isinstance(policies, str) else policies)]
    values, given, labels = [], {}, {}
    for label, policy in pairs:
        if isinstance(policy, str):
            value = policy
            if label is not None:
                labels[Path(policy).name] = label
        else:
            name = label or name_of(given_class(policy), standard_registry())
            value = FROM_PYTHON + name
            given[value] = GivenPolicy.of(name, policy)
        if value in values:
            raise InputError(
                f"policies: {excerpt(value.removeprefix(FROM_PYTHON))} is given twice; tell objects"
                " apart with a dict of names"
            )
        values.append(value)
    return values, given, labels
