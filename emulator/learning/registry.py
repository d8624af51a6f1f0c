"""Making the environments known to Gymnasium."""

from importlib.util import find_spec

from emulator.support.errors import InputError

ENVIRONMENTS = {
    "emulator/Rigid-v0": "emulator.learning.rigid.environment:RigidEnv",
    "emulator/DL2-v0": "emulator.learning.dl2.environment:Dl2Env",
    "emulator/Redundancy-v0": "emulator.learning.redundancy.environment:RedundancyEnv",
    "emulator/MetaNet-v0": "emulator.learning.metanet.environment:MetaNetEnv",
}


def register_environments() -> None:
    import gymnasium

    for name, target in ENVIRONMENTS.items():
        if name not in gymnasium.registry:
            # With no wrappers, `action_masks` is at hand. `step` enforces the order itself.
            gymnasium.register(name, target, order_enforce=False, disable_env_checker=True)


def require_extra() -> None:
    if missing := [name for name in ("torch", "gymnasium") if find_spec(name) is None]:
        raise InputError(
            f"training needs {' and '.join(missing)}; in the project's folder, run:"
            " pip install '.[learn]'"
        )
