"""Rewrites the key reference in params.md from the schema. `make docs` runs it."""

from pathlib import Path

from emulator.cli.reference import as_markdown

PAGE = Path(__file__).parent / "reference" / "params.md"
MARK = "<!-- Below this line, `make docs` writes the page from the schema. -->"


def updated_page() -> str:
    return f"{PAGE.read_text(encoding='utf-8').partition(MARK)[0]}{MARK}\n\n{as_markdown()}\n"


if __name__ == "__main__":
    PAGE.write_text(updated_page(), encoding="utf-8")
