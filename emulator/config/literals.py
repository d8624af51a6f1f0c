"""Reading the assignments of a Python file without executing it."""

import ast
import operator
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from emulator.support.errors import InputError, excerpt
from emulator.support.text import read_text

_MOST_BYTES = 1 << 20
_LARGEST = 2**63
_ARITHMETIC: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}
_ALLOWED = "only literals and arithmetic on numbers are read"


class Assignment(NamedTuple):
    value: Any
    line: int


class _Refusal(Exception):
    def __init__(self, node: ast.expr | ast.stmt, cause: str) -> None:
        self.line, self.cause = node.lineno, cause


def read_assignments(path: Path) -> dict[str, Assignment]:
    """Each name's last value. Tuples become lists."""
    text = read_text(path, _MOST_BYTES)
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(text)
        return dict(pair for statement in module.body for pair in _assignments(statement, text))
    except SyntaxError as error:
        raise InputError(f"{path}: line {error.lineno}: not valid Python: {error.msg}") from None
    except (RecursionError, MemoryError):
        raise InputError(f"{path}: values are nested too deeply") from None
    except _Refusal as refusal:
        raise InputError(f"{path}: line {refusal.line}: {refusal.cause}") from None


def _assignments(statement: ast.stmt, text: str) -> Iterator[tuple[str, Assignment]]:
    match statement:
        case ast.Expr(ast.Constant(str())) | ast.Pass():
            pass
        case ast.Assign(targets, value):
            for target in targets:
                yield from _bind(target, value, text)
        case ast.AnnAssign(target, _, ast.expr() as value):
            yield from _bind(target, value, text)
        case _:
            raise _needs_executing(statement, text)


def _bind(target: ast.expr, value: ast.expr, text: str) -> Iterator[tuple[str, Assignment]]:
    match target, value:
        case ast.Name(name), _:
            try:
                yield name, Assignment(_value(value, text), target.lineno)
            except _Refusal as refusal:
                refusal.cause = f"{name}: {refusal.cause}"
                raise
        case ast.Tuple(names), ast.Tuple(values) if len(names) == len(values):
            for each, part in zip(names, values, strict=True):
                yield from _bind(each, part, text)
        case _:
            raise _needs_executing(target, text)


def _value(node: ast.expr, text: str) -> Any:
    match node:
        case ast.Constant(str() | bool() | None as constant):
            return constant
        case ast.Constant(int() | float() as number):
            return _bounded(node, number)
        case ast.List(items) | ast.Tuple(items):
            return [_value(item, text) for item in items]
        case ast.Dict(keys, values) if all(keys):
            names = [_value(key, text) for key in keys if key]
            if not all(isinstance(name, str) for name in names):
                raise _Refusal(node, "a dict's keys should be strings")
            return dict(zip(names, (_value(value, text) for value in values), strict=True))
        case ast.UnaryOp(sign, operand) if type(sign) in _ARITHMETIC:
            return _calculate(node, sign, [operand], text)
        case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
            return _calculate(node, sign, [left, right], text)
    raise _needs_executing(node, text)


def _calculate(node: ast.expr, sign: ast.AST, operands: list[ast.expr], text: str) -> float:
    numbers = [_value(operand, text) for operand in operands]
    if not all(type(number) in (int, float) for number in numbers):
        raise _needs_executing(node, text)
    calculate = _ARITHMETIC[type(sign)]
    try:
        # In floats first, where a huge power overflows at once instead of filling the memory.
        _bounded(node, calculate(*map(float, numbers)))
        return _bounded(node, calculate(*numbers))
    except OverflowError:
        raise _Refusal(node, "the number is too large") from None
    except ZeroDivisionError:
        raise _Refusal(node, "division by zero") from None


def _bounded(node: ast.expr, number: float | complex) -> float:
    if isinstance(number, complex):
        raise _Refusal(node, "the number is not real")
    if not abs(number) <= _LARGEST:
        raise _Refusal(node, "the number is too large")
    return number


def _needs_executing(node: ast.expr | ast.stmt, text: str) -> _Refusal:
    source = excerpt(ast.get_source_segment(text, node))
    return _Refusal(node, f"{source} would need executing; {_ALLOWED}")
