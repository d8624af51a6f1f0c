import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from emulator.support import compiled
from tests.helpers import ROOT, cli, new_folder, results_of, run, settings
from tests.runtime.kinds import CASES


@pytest.fixture
def built():
    if compiled.engine() != compiled.COMPILED:
        strict = os.environ.get("CI") == "true"
        (pytest.fail if strict else pytest.skip)("the engine is not compiled; run `make compile`")


def logged_engine(folder):
    return json.loads((Path(folder) / "run.log").read_text().splitlines()[0])["engine"]


@pytest.mark.parametrize("kind", CASES)
def test_both_forms_of_the_engine_give_the_same_results(built, monkeypatch, kind):
    params, overrides = CASES[kind]
    fast, slow = run(params, overrides).folder, new_folder()
    monkeypatch.setenv("EMULATOR_ENGINE", "interpreted")
    assert cli("run", params, *settings(overrides), "--out", slow).returncode == 0
    assert (logged_engine(fast), logged_engine(slow)) == ("compiled", "interpreted")
    assert results_of(fast) == results_of(slow)


def test_any_compiled_module_can_be_the_first_that_is_imported(built):
    # A `cimport` is an import too, and can close a cycle that the sources alone do not have.
    for module in compiled.usable_modules(compiled.PACKAGE):
        subprocess.run([sys.executable, "-c", f"import {module}"], cwd=ROOT, check=True)


def append_a_comment(path):
    path.write_text(path.read_text() + "# changed\n")


@pytest.mark.parametrize(
    ("change", "suffix"),
    [
        (lambda package: append_a_comment(package / "cli/main.py"), compiled.SUFFIX),
        (lambda package: append_a_comment(package / "engine/job.py"), ".py"),
        (lambda package: append_a_comment(package / "policies/plan.pxd"), ".py"),
        (lambda package: compiled.binary(package, "emulator.jobs.rigid.kind").unlink(), ".py"),
        (lambda package: (package / compiled.FOLDER / compiled.MANIFEST).write_text("{"), ".py"),
        (lambda package: shutil.rmtree(package / compiled.FOLDER), ".py"),
    ],
)
def test_only_a_whole_build_of_the_present_sources_is_loaded(built, change, suffix):
    shutil.copytree(ROOT / "emulator", "emulator", ignore=shutil.ignore_patterns("__pycache__"))
    change(Path("emulator"))
    program = "import emulator.engine.world as world; print(world.__file__)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).strip()
    assert Path(loaded).resolve().is_relative_to(Path.cwd().resolve())
    assert loaded.endswith(f"world{suffix}")


def test_a_stale_build_is_mentioned_once(built):
    shutil.copytree(ROOT / "emulator", "emulator", ignore=shutil.ignore_patterns("__pycache__"))
    program = "import emulator; [emulator.run({'cluster': {'nodes': 1}}) for _ in range(2)]"

    def notes():
        ended = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
        return ended.stderr.count(b"runs interpreted")

    assert notes() == 0
    append_a_comment(Path("emulator/engine/job.py"))
    assert notes() == 1
