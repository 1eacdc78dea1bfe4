import errno
import os

import numpy as np
import pytest
import safetensors.numpy

import gonet
from gonet import GonetError, nn
from gonet.nn import model_file, tensor_file
from tests.backends import on_every_tier
from tests.nn.test_gradient_check import Scale
from tests.samples import TASKS, go_net


@on_every_tier
@pytest.mark.parametrize("task", TASKS)
def test_a_model_comes_back_whole_on_another_back_end(backend, task, tmp_path):
    net = go_net(task, backend, layers=2, seed=7)
    net.save(tmp_path / "model.safetensors")
    again = gonet.load_model(tmp_path, "numpy")
    assert (again.layers, again.input_shape) == (net.layers, net.input_shape)
    assert np.array_equal(again.get_parameters(), net.get_parameters())


def test_a_users_layer_must_be_named_to_load(tmp_path):
    nn.Network([Scale()], (2, 3, 3)).save(path := tmp_path / "own")
    with pytest.raises(GonetError, match=r"'Scale' layer.*layers="):
        gonet.load_model(path)
    assert gonet.load_model(path, layers=[Scale]).layers == (Scale(),)


def write_changed(path, kind="model", version=1, drop=None, **changes):
    net = go_net("policy")
    header = model_file.architecture(net.layers, net.input_shape) | changes
    tensor_file.write(path, kind, version, header, {k: v for k, v in net.weights().items() if k != drop})


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "there is no model file"),
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-10]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-10] + b"\x01" * 10), "damaged"),
        (lambda path: path.write_bytes(b"\x80\x04pickled" * 9), "damaged or is no gonet model"),
        (lambda path: safetensors.numpy.save_file({"w": np.ones(3)}, path), "not from gonet"),
        (lambda path: write_changed(path, version=2), "format 2: upgrade gonet"),
        (lambda path: write_changed(path, kind="checkpoint"), "is a gonet checkpoint"),
        (lambda path: write_changed(path, layers=[{"type": "Conv"}]), "damaged"),
        (lambda path: write_changed(path, drop="0.bias"), "0.bias is missing"),
    ],
)
def test_a_bad_file_gets_one_line(tmp_path, spoil, message):
    go_net("policy").save(path := tmp_path / "model.safetensors")
    spoil(path)
    with pytest.raises(GonetError, match=message) as caught:
        gonet.load_model(path)
    assert "\n" not in str(caught.value)


def test_a_full_disk_leaves_the_old_model(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    go_net("policy").save(path := tmp_path / "model.safetensors")
    before = path.read_bytes()
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match=r"No space.*model\.safetensors"):
        go_net("value").save(path)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]
