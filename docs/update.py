"""Rewrites the pages that are made from the code. `make docs` runs it.

The key reference in params.md comes from the schema, and api.md from docstrings. Those are read
from the sources, because a compiled class keeps neither its signatures nor its attributes' text.
"""

import ast
import inspect
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from pathlib import Path

from emulator.cli.reference import as_markdown

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "reference" / "params.md"
MARK = "<!-- Below this line, `make docs` writes the page from the schema. -->"

API_PAGE = PAGE.with_name("api.md")
API_HEAD = """# Python API

<!-- `make docs` writes this page from the docstrings. -->

Times are in emulated seconds, unless a name says otherwise."""
API_MODULES = {
    "emulator": "Running, reading results and writing [policies](policies.md).",
    "emulator.policies.ordering": "Sort keys, and ways for a policy to go through its jobs.",
    "emulator.extend": "Writing [plug-ins](plugins.md).",
}
ENGINE_ONLY = {
    "Job": "derived restore saved_state settle snapshot timer",
    "Params": "adopt origin with_notes with_section",
    "Plan": "booked ledger switched undo",
    "Row": "bad_cell",
    "Saved": "*",
    "Section": "*",
    "Shape": """alternatives constraints describe description from_description least_beside_tasks
        node_needs plain shares_gpus sole_role totals""",
    "Table": """comma_columns dates decimal_comma is_header lines log records row row_lines text
        topology""",
    "TextFile": "*",
    "Tree": "holding pack",
    "View": "advance ledger planned propose refuse restored snapshot",
    "Workload": "trace_hash",
    "World": """after_instant caller_decides census changes fire hooks install ledger outstanding
        record_unfinished records reported resized saved shapes size_limits standstill start
        stranded_jobs streams submit submitted tasks timers trim uniform_speed watched""",
}
"""By class, the members whose names are public only for our other modules; `*` for all."""
MADE_BY_THE_ENGINE = {
    "Domain",
    "JobView",
    "Plan",
    "Registry",
    "Result",
    "Row",
    "Shape",
    "Table",
    "TextFile",
    "Tree",
    "View",
    "World",
}
"""A user never calls these classes, so their constructors are left out."""
SHOWN_DECORATORS = {"abstractmethod", "classmethod"}


def updated_page() -> str:
    return f"{PAGE.read_text(encoding='utf-8').partition(MARK)[0]}{MARK}\n\n{as_markdown()}\n"


@dataclass
class Entry:
    """A public name: a class, a function, an attribute or an alias."""

    name: str
    signature: str
    text: str
    members: list["Entry"] = field(default_factory=list)


def api_page() -> str:
    blocks = [API_HEAD]
    for module, purpose in API_MODULES.items():
        entries = public_entries(module)
        links = ", ".join(f"[`{entry.name}`](#{entry.name.lower()})" for entry in entries)
        blocks += [f"## `{module}`", purpose, links]
        for entry in entries:
            blocks += [f"### `{entry.name}`", f"```python\n{entry.signature}\n```", entry.text]
            if entry.members:
                rows = [f"| `{_cell(m.signature)}` | {_cell(m.text)} |" for m in entry.members]
                blocks.append("\n".join(["| Member | Meaning |", "|---|---|", *rows]))
    return "\n\n".join(blocks) + "\n"


def public_entries(module: str) -> list[Entry]:
    """Those in the module's `__all__`, or without one, all that it defines or re-exports."""
    for statement in _statements(module):
        if isinstance(statement, ast.Assign) and _assigned(statement) == "__all__":
            return [_find(module, name) for name in ast.literal_eval(statement.value)]
    imports = (each for each in _statements(module) if isinstance(each, ast.ImportFrom))
    passed_on = [
        alias.name for each in imports for alias in each.names if alias.asname == alias.name
    ]
    return [*_entries(_statements(module)), *(_find(module, name) for name in passed_on)]


@cache
def _statements(module: str) -> list[ast.stmt]:
    path = ROOT.joinpath(*module.split("."))
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return ast.parse(file.read_bytes()).body


def _find(module: str, name: str) -> Entry:
    """Follow a name through imports to its definition."""
    for entry in _entries(_statements(module)):
        if entry.name == name:
            return entry
    for statement in _statements(module):
        for node in ast.walk(statement):
            if isinstance(node, ast.ImportFrom) and name in [alias.name for alias in node.names]:
                return _find(node.module or "", name)
    raise LookupError(f"{module} has no {name}")


def _entries(body: list[ast.stmt], owner: str = "") -> Iterator[Entry]:
    """What a body defines. In a constructor, `owner` is `self.`, and locals are passed over."""
    for node, following in pairwise([*body, ast.Pass()]):
        if isinstance(node, ast.Assign | ast.AnnAssign):
            target = _assigned(node)
            name = target.removeprefix(owner)
            if target.startswith(owner) and name.isidentifier() and not name.startswith("_"):
                yield _attribute(name, node, following)
        elif isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
            yield _class(node)
        elif isinstance(node, ast.FunctionDef) and node.name == "__init__":
            yield from _entries(node.body, "self.")
        elif isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
            yield _function(node)


def _class(node: ast.ClassDef) -> Entry:
    bases = ", ".join(map(ast.unparse, node.bases))
    signature = f"class {node.name}({bases})" if bases else f"class {node.name}"
    text = ast.get_docstring(node) or ""
    for method in () if node.name in MADE_BY_THE_ENGINE else node.body:
        if isinstance(method, ast.FunctionDef) and method.name == "__init__":
            signature += f"\n{node.name}({_parameters(method)})"
            text = text and f"{text}\n\n{ast.get_docstring(method) or ''}".strip()
    members: dict[str, Entry] = {}
    for member in _entries(node.body):
        # A property's setter, or a second assignment, adds nothing to what is documented.
        if member.name not in members or not members[member.name].text:
            members[member.name] = member
    hidden = ENGINE_ONLY.get(node.name, "").split()
    shown = [] if hidden == ["*"] else [m for m in members.values() if m.name not in hidden]
    return Entry(node.name, signature, text, shown)


def _function(node: ast.FunctionDef) -> Entry:
    decorators = set(map(ast.unparse, node.decorator_list))
    returns = _code(node.returns) if node.returns else "None"
    if decorators & {"property", "cached_property"}:
        signature = f"{node.name}: {returns}"
    else:
        marks = "".join(f"@{each} " for each in sorted(decorators & SHOWN_DECORATORS))
        result = "" if returns == "None" else f" -> {returns}"
        signature = f"{marks}{node.name}({_parameters(node)}){result}"
    return Entry(node.name, signature, ast.get_docstring(node) or "")


def _parameters(node: ast.FunctionDef) -> str:
    listed = _code(node.args).replace("=", " = ")
    first, _, others = listed.partition(", ")
    return others if first in ("self", "cls") else listed


def _attribute(name: str, node: ast.Assign | ast.AnnAssign, following: ast.stmt) -> Entry:
    if isinstance(node, ast.AnnAssign):
        signature = f"{name}: {_code(node.annotation)}"
    else:
        names = (ast.unparse(each).removeprefix("self.") for each in node.targets)
        signature = ", ".join(dict.fromkeys(names))
    value, text = node.value, ""
    match value:
        case ast.Call(func=ast.Name("setting"), args=[default, ast.Constant(str(meaning)), *_]):
            value, text = (default, f"{meaning}.") if meaning else (None, f"The `[{name}]` table.")
        case ast.Call(func=ast.Name("field")):
            value = None
    if value is not None and _assigned(node) == name:  # what a constructor assigns is no default
        signature += f" = {ast.unparse(value)}"
    match following:
        case ast.Expr(ast.Constant(str(docstring))):
            text = inspect.cleandoc(docstring)
    return Entry(name, signature, text)


def _assigned(node: ast.Assign | ast.AnnAssign) -> str:
    return ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)


def _code(node: ast.AST) -> str:
    """As source text, without the quotes of a forward reference."""
    for part in ast.walk(node):
        if isinstance(part, ast.arg) and isinstance(part.annotation, ast.Constant):
            part.annotation = ast.Name(str(part.annotation.value))
    return str(node.value) if isinstance(node, ast.Constant) else ast.unparse(node)


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


if __name__ == "__main__":
    PAGE.write_text(updated_page(), encoding="utf-8")
    API_PAGE.write_text(api_page(), encoding="utf-8")
