"""Gymnasium environments and trainers. Importing this registers the environments.

A subpackage's `__init__.py` stays light, and may hold two tables of `module:Class`:
`ENVIRONMENTS` by Gymnasium id, and `LEARNERS` by the policy whose model they train.
"""

from importlib.util import find_spec

from emulator.learning.registry import register_environments

if find_spec("gymnasium") is not None:
    register_environments()
