"""Gymnasium environments and trainers. Importing this registers the environments."""

from importlib.util import find_spec

from emulator.learning.registry import register_environments

if find_spec("gymnasium") is not None:
    register_environments()
