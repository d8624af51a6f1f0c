import runpy
from importlib import import_module

import pytest

from tests.helpers import ROOT

UPDATE = runpy.run_path(str(ROOT / "docs" / "update.py"))
ENTRIES = {module: UPDATE["public_entries"](module) for module in UPDATE["API_MODULES"]}


def test_the_page_is_current():
    page = (ROOT / "docs/reference/api.md").read_text(encoding="utf-8")
    assert page == UPDATE["api_page"](), "run `make docs`"


@pytest.mark.parametrize("module", ENTRIES)
def test_every_public_name_has_a_docstring(module):
    entries = ENTRIES[module]
    bare = [entry.name for entry in entries if not entry.text]
    bare += [f"{entry.name}.{m.name}" for entry in entries for m in entry.members if not m.text]
    assert bare == [], "describe them, or list them in ENGINE_ONLY in docs/update.py"


@pytest.mark.parametrize("module", ENTRIES)
def test_every_name_can_be_imported_from_where_the_page_says(module):
    imported = import_module(module)
    assert ENTRIES[module]
    assert [entry.name for entry in ENTRIES[module] if not hasattr(imported, entry.name)] == []


def test_members_are_those_that_a_user_calls():
    (view,) = [entry for entry in ENTRIES["emulator"] if entry.name == "View"]
    signatures = {member.name: member.signature for member in view.members}
    assert signatures["waiting"] == "waiting: Collection[JobView]"
    assert signatures["plan"] == "plan() -> Plan"
    assert signatures["start_delay"] == "start_delay: float"
    assert "advance" not in signatures
