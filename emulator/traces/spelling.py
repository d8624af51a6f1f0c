"""The names of columns, however a header spells them."""

import re
from collections.abc import Iterable
from functools import lru_cache

_SEPARATORS = re.compile(r"[\W_]+")


def column_name(cell: str) -> str:
    return "_".join(cell.lstrip("#\ufeff").lower().split())


@lru_cache(4096)
def letters(name: str) -> str:
    """What `num_gpus`, `Num GPUs`, `num-gpus` and `numGpus` have in common."""
    return _SEPARATORS.sub("", name.lower())


def respelled(columns: list[str], known: Iterable[str]) -> list[str]:
    """The columns, each spelled as the known name that it stands for, unless another has that."""
    missing = {letters(name): name for name in known if name not in columns}
    return [missing.pop(letters(column), column) for column in columns]
