import psutil
import pytest

from tests.bridges.programs import alive, installed


@pytest.fixture
def kube_scheduler():
    return installed("kube-scheduler")


@pytest.fixture
def pybatsim():
    return installed("pybatsim")


@pytest.fixture(autouse=True)
def _no_child_is_left():
    before = set(psutil.Process().children())
    yield
    assert alive(set(psutil.Process().children()) - before) == []
