"""Finding environments and learners by their place."""

import pkgutil
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from emulator.support.errors import InputError


def environments() -> dict[str, str]:
    """Each environment's `module:Class`, by its Gymnasium id."""
    return _table("ENVIRONMENTS")


def learners() -> dict[str, str]:
    """Each learner's `module:Class`, by the name of its policy."""
    return _table("LEARNERS")


def register_environments() -> None:
    import gymnasium

    for name, target in environments().items():
        if name not in gymnasium.registry:
            # With no wrappers, `action_masks` is at hand. `step` enforces the order itself.
            gymnasium.register(name, target, order_enforce=False, disable_env_checker=True)


def require_extra() -> None:
    if missing := [name for name in ("torch", "gymnasium") if find_spec(name) is None]:
        raise InputError(
            f"training needs {' and '.join(missing)}; in the project's folder, run:"
            " pip install '.[learn]'"
        )


def _table(name: str) -> dict[str, str]:
    targets = {}
    for package in pkgutil.iter_modules([str(Path(__file__).parent)], "emulator.learning."):
        if package.ispkg:
            for key, target in getattr(import_module(package.name), name, {}).items():
                targets[key] = f"{package.name}.{target}"
    return targets
