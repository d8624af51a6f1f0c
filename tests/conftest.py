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


@pytest.fixture(scope="session")
def data():
    """The folder of public traces and published results, which are not part of the project."""
    folder = os.environ.get("EMULATOR_DATA")
    if folder and Path(folder).is_dir():
        return Path(folder).resolve()
    reason = "EMULATOR_DATA does not name the folder of reference data"
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@pytest.fixture(autouse=True)
def _work_in_scratch_folder(tmp_path, monkeypatch, data_path_made_absolute):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def data_path_made_absolute():
    if folder := os.environ.get("EMULATOR_DATA"):
        os.environ["EMULATOR_DATA"] = str(Path(folder).resolve())
