"""Standard functions for which the compiled engine has faster twins, in `primitives.pyx`."""

from collections.abc import Callable
from heapq import heappop
from typing import Any

__all__ = ["fill", "heappop"]

fill: Callable[[str, tuple[Any, ...]], str] = str.__mod__
"""`template % values`."""
