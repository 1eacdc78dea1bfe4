"""The tuned CPU kernels against their plain twins, and the sharing of work among threads."""

import multiprocessing
import os
import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from gonet import nn
from gonet.backend import ConvShape, Workspace, get_backend, products
from gonet.backend.winograd import WinogradConvolution
from gonet.backend.winograd_transforms import cook_toom
from gonet.checks import ERROR_A_LAYER, compare_with_float64, relative_error
from tests.samples import TASKS, batch_for, go_net


@pytest.mark.parametrize(("tile", "size"), [(2, 3), (3, 3), (4, 3), (5, 3), (2, 5), (3, 5), (4, 5), (2, 7)])
def test_the_matrices_correlate(tile, size):
    rng, matrices = np.random.default_rng(0), cook_toom(tile, size)
    signal, taps = rng.normal(size=tile + size - 1), rng.normal(size=size)
    transformed = matrices.output @ ((matrices.filter @ taps) * (matrices.input @ signal))
    np.testing.assert_allclose(transformed, np.correlate(signal, taps), atol=1e-12)


def all_passes(kernel, x, dy, y_for_masks=None):
    dtype, work = kernel.backend.dtype, Workspace(kernel.backend)
    x, dy = x.astype(dtype), dy.astype(dtype)
    y, dx, dweight, dbias = results = [np.full_like(a, np.nan) for a in (dy, x, kernel.weight, kernel.bias)]
    kernel.refresh()
    kernel.forward(work, x, y)
    kernel.backward(work, x, y if y_for_masks is None else y_for_masks, dy, dx, dweight, dbias)
    return results


# Each (tile, size, vector width) is compiled, so those are few. The rest is random.
@pytest.mark.parametrize(("tile", "size", "fewest"), [(5, 3, 16), (4, 5, 16), (2, 3, 4), (2, 7, 16)])
def test_winograd_agrees_with_plain_convolution_on_random_shapes(tile, size, fewest):
    rng, tuned, plain = (
        np.random.default_rng([tile, size]),
        get_backend("numpy"),
        get_backend("numpy", "fp64"),
    )
    for _ in range(12):
        padding, relu = int(rng.choice([0, size // 2])), bool(rng.integers(2))
        height, width = rng.integers(size - 2 * padding, 21, 2).tolist()
        inputs, outputs = rng.integers(fewest, 8 if fewest == 4 else 100, 2).tolist()
        shape, rows = ConvShape(height, width, inputs, outputs, size, padding, relu), int(rng.integers(1, 5))
        x = rng.normal(size=(rows, height, width, inputs))
        dy = rng.normal(size=(rows, shape.out_height, shape.out_width, outputs))
        weight, bias = rng.normal(size=(size, size, inputs, outputs)), rng.normal(size=outputs)
        ours = all_passes(
            WinogradConvolution(tuned, shape, weight.astype("f4"), bias.astype("f4"), tile), x, dy
        )
        exact = all_passes(plain.convolution(shape, weight, bias), x, dy, y_for_masks=ours[0])
        assert max(map(relative_error, ours, exact)) < ERROR_A_LAYER["fp32"], shape


def test_stacked_products_agree_with_numpy_and_stay_in_bounds():
    rng = np.random.default_rng(0)

    def operand(rows, columns):  # whole numbers, so that the sums are exact
        if rng.integers(2):
            return rng.integers(-3, 4, (3, rows + 1, columns)).astype(np.float32)[:, :rows]
        return rng.integers(-3, 4, (3, columns, rows)).astype(np.float32).transpose(0, 2, 1)

    for _ in range(300):
        rows, depth, columns = rng.integers(1, [40, 70, 200]).tolist()
        left, right = operand(rows, depth), operand(depth, columns)
        framed = np.full((3, rows + 2, columns + 2), np.nan, np.float32)
        products.multiply(left, right, framed[:, 1:-1, 1:-1])
        assert np.array_equal(framed[:, 1:-1, 1:-1], left @ right)
        assert np.isnan(framed).sum() == framed.size - 3 * rows * columns


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(("threads", "rows"), [(1, 37), (3, 37), (64, 70), (8, 1)])
def test_any_number_of_threads_and_slices_gives_the_gradient(monkeypatch, task, threads, rows):
    monkeypatch.setenv("GONET_THREADS", str(threads))
    monkeypatch.setattr("gonet.backend.cpu.SLICE_ELEMENTS", 1)
    monkeypatch.setattr("gonet.backend.cpu.WORTH_A_THREAD", 1)
    net = go_net(task, filters=32)
    inputs, targets, loss = batch_for(net, rows)
    assert compare_with_float64(net, inputs, targets, loss)
    # The oracle shares out its work too, so hold it against one sample at a time.
    oracle = net.to(precision="fp64")
    singly = np.mean(
        [oracle.cost_and_gradient(inputs[[i]], targets[[i]], loss)[1] for i in range(rows)], axis=0
    )
    assert relative_error(oracle.cost_and_gradient(inputs, targets, loss)[1], singly) < ERROR_A_LAYER["fp64"]


def test_blas_has_one_thread_in_each_worker_and_its_own_afterwards(monkeypatch):
    def blas_threads():
        return [library["num_threads"] for library in threadpool_info() if "numpy" in library["filepath"]]

    monkeypatch.setenv("GONET_THREADS", "3")
    before, seen, together = blas_threads(), {}, threading.Barrier(3, timeout=30)
    get_backend("numpy").for_each(
        lambda _: (together.wait(), seen.update({threading.get_ident(): blas_threads()})), range(3)
    )
    assert len(seen) == 3 and all(set(counts) <= {1} for counts in seen.values())
    assert blas_threads() == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_use_a_network(monkeypatch):
    monkeypatch.setenv("GONET_THREADS", "2")
    net, x = nn.Network([nn.Dense(500)], (500,)), np.ones((64, 500))
    expected = net.predict(x)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: os._exit(not np.array_equal(net.predict(x), expected))
    )
    child.start()
    child.join(30)
    child.kill()
    assert child.exitcode == 0
