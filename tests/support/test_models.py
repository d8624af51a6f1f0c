import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from emulator import InputError
from emulator.learning.networks import dense, weights
from emulator.support.models import Model, softmax

SAMPLE = Path(__file__).parent / "model-format-1.npz"


def with_member(name, content):
    with zipfile.ZipFile(SAMPLE) as sample, zipfile.ZipFile("model.npz", "w") as changed:
        members = {member: sample.read(member) for member in sample.namelist()} | {name: content}
        for member, kept in members.items():
            changed.writestr(member, kept)
    return "model.npz"


def npy(array):
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


def test_a_file_of_format_1_still_loads_and_is_written_the_same():
    model = Model.load(SAMPLE, environment="sample")
    # |x| + 1, as relu(x) + relu(-x) + 1
    assert model.dense("net", 1, 1)(np.array([[-2.0], [3.0]])).tolist() == [[3.0], [4.0]]
    assert model.to_bytes() == SAMPLE.read_bytes()
    assert np.load(SAMPLE)["net.2.bias"].tolist() == [1.0]


def test_numpy_computes_what_torch_does():
    network, inputs = dense([4, *[8] * 6, 3]), torch.randn(5, 4)
    ours = Model({}, weights(net=network)).dense("net", 4, 3)(inputs.numpy())
    assert softmax(ours) == pytest.approx(network(inputs).softmax(-1).detach().numpy(), abs=1e-6)


def test_a_model_for_something_else_says_what_it_was_made_for():
    made_for = "it was made for environment = 'sample', inputs = 1"
    with pytest.raises(InputError, match=f"needs a model for environment = 'other'; {made_for}"):
        Model.load(SAMPLE, environment="other", inputs=1)
    with pytest.raises(InputError, match=rf"has shape \(2, 1\), not \(any, 7\); {made_for}"):
        Model.load(SAMPLE).dense("net", 7, 1)
    with pytest.raises(InputError, match=f"no network 'actor'; {made_for}"):
        Model.load(SAMPLE).dense("actor", 1, 1)


@pytest.mark.parametrize(
    ("member", "content", "cause"),
    [
        ("net.0.bias.npy", npy(np.array([print], object)), "other than numbers.*made for"),
        ("net.0.bias.npy", npy(np.zeros(2))[:-1], "not as long as its shape.*made for"),
        ("net.0.bias.npy", npy(np.array([0, np.nan])), "not all finite.*made for"),
        ("model.json", json.dumps({"format": 2}), "has format 2, and this version reads format 1"),
        ("model.json", json.dumps({"format": 1}), "lacks made_for"),
        ("model.json", "[", "is damaged"),
    ],
    ids=["pickle", "short", "nan", "newer", "incomplete", "not json"],
)
def test_a_damaged_model_is_refused(member, content, cause):
    with pytest.raises(InputError, match=f"model.npz: .*{cause}"):
        Model.load(with_member(member, content))


def test_other_files_are_refused():
    torch.save({"weight": torch.zeros(1)}, "torch.pt")
    for path, cause in (("torch.pt", "not a model file"), ("none", "no such"), (".", "directory")):
        with pytest.raises(InputError, match=cause):
            Model.load(path)


@given(st.integers(0, 10_000), st.integers(1, 255))
def test_a_changed_byte_is_refused_or_harmless(position, change):
    content = bytearray(SAMPLE.read_bytes())
    content[position % len(content)] ^= change
    Path("model.npz").write_bytes(content)
    try:
        network = Model.load("model.npz").dense("net", 1, 1)
    except InputError:
        return
    assert network(np.array([-2.0])).tolist() == [3.0]
