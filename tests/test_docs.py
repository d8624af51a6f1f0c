import re
import runpy

import pytest

from emulator.plugins import standard_registry
from tests.helpers import ROOT

DOCS = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *DOCS]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_table_has_an_empty_cell(page):
    rows = [line.strip() for line in prose(page).splitlines() if line.lstrip().startswith("|")]
    assert [row for row in rows if re.search(r"(?<!\\)\|\s*\|", row)] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in DOCS if str(page.relative_to(ROOT)) not in readme] == []


def test_the_architecture_gives_the_order_of_every_service():
    page = (ROOT / "docs/reference/architecture.md").read_text()
    services = standard_registry().services
    rows = [f"| {services[name].order} | `{name}` |" for name in services]
    assert [row for row in rows if row not in page] == []


def test_the_key_reference_matches_the_schema():
    updated = runpy.run_path(str(ROOT / "docs" / "update.py"))["updated_page"]()
    assert (ROOT / "docs/reference/params.md").read_text() == updated, "run `make docs`"


def test_every_built_in_policy_is_named():
    page = (ROOT / "docs/reference/policies.md").read_text()
    assert [name for name in standard_registry().policies if f"`{name}`" not in page] == []
