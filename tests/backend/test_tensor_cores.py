"""The Triton kernels and the graph around them: under the stand-in in the interpreter, and on a real GPU."""

import logging
from dataclasses import dataclass

import numpy as np
import pytest

import gonet
from gonet import nn
from gonet.backend import ConvShape, get_backend
from gonet.data.examples import go_examples
from gonet.train.step import Stepper
from tests.backends import on_tensor_cores
from tests.samples import TASKS, batch_for, go_net, random_codes

pytest.importorskip("triton")

on_a_real_gpu = pytest.mark.parametrize(
    "backend", [pytest.param("gpu-bf16", marks=pytest.mark.gpu)], indirect=True
)


def check_exactly(backend, shape, rows):
    from gonet.backend.tensor_core.self_check import check

    check(
        backend, get_backend("cupy", "fp32"), [shape], rows
    )  # it raises unless every bit of every tile agrees


@pytest.mark.every_tile
@on_tensor_cores
@pytest.mark.parametrize(
    ("shape", "rows"),
    [
        (ConvShape(4, 3, 49, 17, 5, 2, True, False, True), 1),
        (ConvShape(4, 4, 48, 32, 3, 1, True, False, False), 1),
        (ConvShape(7, 5, 3, 5, 3, 0, False), 9),
        (ConvShape(19, 19, 16, 1, 1, 0, False, True, False), 3),
        (ConvShape(1, 1, 361, 20, 1, 0, True, False, True), 7),
        *((ConvShape(3, 3, k, k, 1, 0, True, True, True), 1) for k in (96, 128, 192, 256)),
        (ConvShape(3, 3, 20, 20, 3, 1, True, True, False, skip_joins=True, linked_skip=True), 2),
        (ConvShape(3, 3, 20, 20, 3, 1, True, True, True, skip_leaves=True), 2),
        (ConvShape(3, 3, 64, 384, 1, 0, True, True, True), 1),
    ],
    ids=str,
)
def test_every_tile_is_exact_on_whole_numbers(backend, shape, rows):
    check_exactly(backend, shape, rows)


@on_a_real_gpu
@pytest.mark.parametrize("filters", [64, 128, 192, 256, 384])
@pytest.mark.parametrize("rows", [1, 17, 256])
def test_every_tile_is_exact_at_full_size(backend, filters, rows):
    check_exactly(backend, ConvShape(19, 19, filters, filters, 3, 1, True, True, True), rows)
    check_exactly(backend, ConvShape(19, 19, 49, filters, 5, 2, True, False, True), rows)


def test_bf16_rounding_agrees_with_pytorch(stand_in):
    from gonet.backend.tensor_core.self_check import from_bf16, to_bf16

    torch = pytest.importorskip("torch")
    values = np.concatenate([np.random.default_rng(0).normal(size=999), np.arange(-1030, 1030)]).astype(
        np.float32
    )
    assert np.array_equal(from_bf16(to_bf16(values)), torch.tensor(values).bfloat16().float().numpy())


@pytest.fixture
def misplaced_weights(stand_in, monkeypatch, tmp_path):
    from gonet.backend.tensor_core.convolution import TensorCoreConvolution

    def forget_to_pack(self):
        self.packed.fill(0)
        return []

    monkeypatch.setenv("GONET_CACHE", str(tmp_path))
    monkeypatch.setattr(TensorCoreConvolution, "refresh_choices", forget_to_pack)


def test_a_mismatch_falls_back_and_says_so(misplaced_weights, caplog):
    with caplog.at_level(logging.WARNING):
        net = nn.Network([nn.Dense(3)], (4,), backend="cupy")
    assert (net.backend.tier, net.backend.precision) == ("portable", "fp32")
    assert "wrong output" in caplog.text and "wrong output" in str(net.backend)
    assert net.predict(np.ones((2, 4))).shape == (2, 3)


def test_a_mismatch_is_an_error_when_bf16_was_asked_for(misplaced_weights):
    with pytest.raises(gonet.GonetError, match=r"failed their check.*--precision fp32"):
        nn.Network([nn.Dense(3)], (4,), backend="cupy", precision="bf16")


def test_the_guard_sees_a_kernel_leave_its_buffer(stand_in):
    from gonet.backend.tensor_core import array_kernels
    from gonet.backend.tensor_core.launch import BF16, Call

    xp = get_backend("cupy", "bf16").xp
    image, packed = xp.zeros((3, 16), np.float32), xp.zeros((3, 16), BF16)
    constants = {"CHANNELS": 16, "PADDED": 16, "GATED": False, "WRITE_BACK": False, "BLOCK": 128}
    Call(array_kernels.pack_image, (1,), (image, image, packed, 3), constants).launch(90)
    with pytest.raises(Exception, match="outside its arguments"):
        Call(array_kernels.pack_image, (1,), (image, image, packed, 4), constants).launch(90)


@pytest.mark.every_tile
def test_tiles_are_timed_once_and_remembered(stand_in, monkeypatch, tmp_path):
    monkeypatch.setenv("GONET_CACHE", str(tmp_path))
    monkeypatch.setattr("gonet.backend.tensor_core.tuning.TIMED_LAUNCHES", 1)
    timings, outputs = [], []
    for _ in range(2):
        stand_in.counts.clear()
        outputs.append(nn.Network([nn.Dense(3)], (4,), backend="cupy", precision="bf16").predict(np.eye(4)))
        timings.append(stand_in.counts["graph launch"])
    assert timings[0] > 0 == timings[1]
    assert np.array_equal(*outputs)


def stepper_for(net, rows=2):
    examples = go_examples(random_codes(), net.input_shape, net.output_shape)
    return Stepper(net, examples, batch_for(net)[2], nn.AdamW(), batch=rows, seed=0)


@pytest.mark.parametrize(("task", "most_kernels"), [("policy", 49), ("value", 55), ("both", 105)])
def test_a_warm_step_is_one_graph_launch(stand_in, monkeypatch, task, most_kernels):
    monkeypatch.setattr("gonet.backend.gpu.UPLOADS_IN_FLIGHT", 2)
    stepper = stepper_for(go_net(task, "cupy", layers=2, precision="bf16"))
    stepper.step(1e-3)
    stepper.step(1e-3)
    stand_in.counts.clear()
    stepper.step(1e-3)
    assert stand_in.counts == {
        "graph launch": 1,
        "upload": 3 + (task != "policy"),
    }  # no allocation, no waiting, no other kernel
    assert len(stand_in.last_graph) <= most_kernels


@on_a_real_gpu
@pytest.mark.parametrize("task", TASKS)
def test_a_warm_step_takes_nothing_from_the_pool_and_repeats_exactly(backend, task):
    def no_allocation(size):
        raise AssertionError("a warm step allocated")

    results = []
    for _ in range(2):
        stepper = stepper_for(go_net(task, backend, filters=192), rows=64)
        stepper.step(1e-3)
        stepper.step(1e-3)
        with backend.xp.cuda.using_allocator(no_allocation):
            for _ in range(50):
                stepper.step(1e-3)
        results.append(stepper.net.get_parameters())
    assert np.isfinite(results[0]).all() and np.array_equal(*results)


@dataclass(frozen=True)
class Mix(nn.Layer):
    """A user's layer that calls cuBLAS."""

    def parameters(self, shape):
        return {"weight": nn.Parameter((*shape, *shape), fans=(*shape, *shape))}

    def forward(self, context, x, y):
        context.xp.matmul(x, context.parameters["weight"], out=y)

    def backward(self, context, x, y, dy, dx):
        context.xp.matmul(x.T, dy, out=context.gradients["weight"])
        context.xp.matmul(dy, context.parameters["weight"].T, out=dx)


@on_tensor_cores
def test_a_layer_that_cannot_be_captured_still_trains(backend, caplog):
    x, labels = np.eye(4), np.arange(4)
    nets = [nn.Network([Mix()], (4,), backend=each) for each in (backend, "numpy")]
    for net in nets:
        gonet.fit(net, x, labels, epochs=5, batch=4, optimizer=nn.SGD(0.5), progress=False)
    # Nothing here is bf16, so this is fp32's own rounding.
    np.testing.assert_allclose(*(net.get_parameters() for net in nets), atol=1e-5)
    assert backend.device != "Stand-in GPU" or "without a CUDA graph" in caplog.text
