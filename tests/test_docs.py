import re
import runpy

import pytest

from emulator.plugins import standard_registry
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if str(page.relative_to(ROOT)) not in readme] == []


def test_the_key_reference_matches_the_schema():
    updated = runpy.run_path(str(ROOT / "docs" / "update.py"))["updated_page"]()
    assert (ROOT / "docs/reference/params.md").read_text() == updated, "run `make docs`"


def test_every_built_in_policy_is_named():
    page = (ROOT / "docs/reference/policies.md").read_text()
    assert [name for name in standard_registry().policies if f"`{name}`" not in page] == []
