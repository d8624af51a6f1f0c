import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

if os.environ.get("EMULATOR_DATA"):  # before any test changes the working directory
    os.environ["EMULATOR_DATA"] = str(Path(os.environ["EMULATOR_DATA"]).resolve())


@pytest.fixture(scope="session")
def data():
    """The folder of public traces and published results, which are not part of the project."""
    folder = os.environ.get("EMULATOR_DATA")
    if folder and Path(folder).is_dir():
        return Path(folder).resolve()
    reason = "EMULATOR_DATA does not name the folder of reference data"
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@pytest.fixture(autouse=True)
def _work_in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
