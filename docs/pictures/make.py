"""Makes the pictures in this folder: `python docs/pictures/make.py`.

It needs the `dev` extra, and `chromium` on PATH.
"""

import io
import shutil
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright
from rich.console import Console
from rich.terminal_theme import MONOKAI

import emulator
from emulator.analysis.report.run_page import run_page
from emulator.analysis.watch.follower import Follower
from emulator.analysis.watch.screen import frame

HERE = Path(__file__).resolve().parent
TERMINAL = (
    '<meta charset="utf-8"><pre style="display: inline-block; margin: 0; padding: 14px;'
    " background: {background}; color: {foreground};"
    " font: 15px/17px 'DejaVu Sans Mono', Menlo, monospace\">{code}</pre>"
)


def save(name: str, screenshot: bytes) -> None:
    picture = Image.open(io.BytesIO(screenshot)).convert("RGB")
    picture.quantize(128, Image.Quantize.FASTOCTREE).save(HERE / name, optimize=True)
    print(HERE / name)


def show_report(page: Page, runs: list[emulator.Result]) -> None:
    page.goto("about:blank")
    page.set_content(run_page(runs).html())
    page.wait_for_selector("body[data-drawn]")
    page.add_style_tag(content="nav { position: static }")


def between(page: Page, first: str, last: str) -> bytes:
    """From the top of one element to the bottom of another's figure."""
    top, bottom = page.locator(first).bounding_box(), page.locator(last).bounding_box()
    height = bottom["y"] + bottom["height"] - top["y"]
    clip = {"x": 12, "y": top["y"] - 10, "width": 1096, "height": height + 20}
    return page.screenshot(full_page=True, clip=clip)


def watch_screen(folder: Path) -> str:
    follower = Follower(folder)
    follower.refresh()
    console = Console(file=io.StringIO(), width=80, record=True)
    console.print(frame(follower, 80, 24))
    return console.export_html(theme=MONOKAI, code_format=TERMINAL, inline_styles=True)


def main() -> None:
    chromium = shutil.which("chromium") or sys.exit("chromium is not on PATH")
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:

        def run(name: str, overrides: dict[str, object]) -> emulator.Result:
            return emulator.run("demo", overrides, out=Path(scratch, name))

        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=chromium, args=quiet)
        page = browser.new_page(viewport={"width": 1120, "height": 800})
        page.set_default_timeout(120_000)

        fifo = run("demo", {})
        show_report(page, [fifo])
        page.add_style_tag(content="#section-2, figure:has(#queue), h2 { display: none }")
        save("report.png", between(page, "header", "figure:has(#nodes)"))

        show_report(page, [fifo, *(run(p, {"scheduler.policy": p}) for p in ("backfill", "las"))])
        save("overlay.png", between(page, "figure:has(#queue)", "figure:has(#wait)"))

        page.set_content(watch_screen(run("watched/demo", {"clock.until": 50400}).folder))
        save("watch.png", page.locator("pre").screenshot())


if __name__ == "__main__":
    main()
