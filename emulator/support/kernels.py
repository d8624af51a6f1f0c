"""Compiling numeric functions with numba, and keeping them for later runs."""

import inspect
import sys
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(*uses: Callable[..., Any]) -> Callable[[Function], Function]:
    """Like `njit(cache=True)`. `uses` names something from each other file that it compiles in.

    numba only notices a change to the function's own file, so the others go into its cached name.
    """

    def compiled(function: Function) -> Function:
        for used in uses:
            source = Path(inspect.getfile(inspect.unwrap(used))).read_bytes()
            function.__qualname__ += f"_{sha256(source).hexdigest()[:8]}"
        try:
            return cast(Function, njit(cache=True)(function))
        except RuntimeError:  # numba found no folder that it may write to
            _say_uncached()
            return cast(Function, njit(function))

    return compiled


@cache
def _say_uncached() -> None:
    print(
        "note: no cache folder is writable, so each run compiles its kernels again;"
        " set NUMBA_CACHE_DIR to keep them",
        file=sys.stderr,
    )
