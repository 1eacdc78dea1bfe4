"""Training and inference of the paper's nets, beside their peers."""

import multiprocessing
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

import gonet
from benchmarks.timing import Contender, Rate, cpu_limit, race
from gonet import nn
from gonet.backend import Backend, Convolution, ConvShape
from gonet.checks import random_samples
from gonet.data.batches import Batch
from gonet.data.dataset import Dataset
from gonet.data.examples import GoExamples, go_examples, shuffled_draws
from gonet.go.encoding import STATE_PLANES
from gonet.train.step import Stepper


class Case(NamedTuple):
    filters: int = 192
    batch: int = 64
    size: int = 19
    task: str = "policy"
    layers: int = 12

    def __str__(self) -> str:
        return f"{self.task}, {self.size}x{self.size}, {self.filters} filters, batch {self.batch}"

    def net(self, backend: Backend) -> gonet.Model:
        build, planes = (gonet.policy_net, 48) if self.task == "policy" else (gonet.value_net, 49)
        return build(self.filters, self.layers, (planes, self.size, self.size), backend=backend)


ODD_CASES = [Case(size=9), Case(100, 37, 13), Case(50, 7)]
CPU_TRAINING = [Case(), Case(task="value"), Case(batch=16), Case(batch=256), *map(Case, (64, 128, 256, 384))]
GPU_BATCHES = (64, 1024, 16, 256)
GPU_TRAINING = [Case(filters, batch) for filters in (192, 128, 256) for batch in GPU_BATCHES]
INFERENCE = [Case(), Case(batch=1), Case(64), Case(64, 1), *ODD_CASES]
QUICK_CASES = 2


def train(args: Namespace, backend: Backend) -> Iterator[str]:
    """Positions a second in whole steps, with AdamW. In brackets, the share of the limit."""
    from benchmarks import peers

    for case in _chosen(args, GPU_TRAINING if backend.is_gpu else CPU_TRAINING + ODD_CASES):
        net = case.net(backend)
        contenders, samples = {"gonet": _trainer(net, case)}, random_samples(net, case.batch)
        contenders |= {name: peers.trainer(net, *samples, mode) for name, mode in peers.modes(net).items()}
        yield _row(case, net, race(contenders, case.batch, args.rounds, backend.is_gpu), is_training=True)


def infer(args: Namespace, backend: Backend) -> Iterator[str]:
    """Positions a second, from and to host arrays. In brackets, the share of the limit."""
    from benchmarks import peers

    for case in _chosen(args, INFERENCE):
        net = case.net(backend)
        planes = random_samples(net, case.batch)[0].astype(np.float32)
        ours = Contender(lambda net=net, planes=planes: net.predict(planes))  # type: ignore[misc]
        contenders = {"gonet": ours, **peers.predictors(net, planes)}
        yield _row(case, net, race(contenders, case.batch, args.rounds, backend.is_gpu), is_training=False)


def memory(args: Namespace, backend: Backend) -> Iterator[str]:
    """Peak megabytes in training: of a whole process on a CPU, or of its pool on a GPU."""
    for case in _chosen(args, [Case(), Case(batch=256)]) if sys.platform == "linux" else ():
        peaks = []
        for name in ("gonet", "PyTorch"):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                peaks.append(
                    process.submit(_peak_bytes, name, case, backend.name, backend.precision).result()
                )
        ours, theirs = np.array(peaks) / 1e6
        yield f"{case}: gonet {ours:,.0f}; PyTorch {theirs:,.0f}, {theirs / ours:.1f}x"


def batches(args: Namespace, backend: Backend) -> Iterator[str]:
    """The share of a step that goes to making its batch, even if only one thread did it."""
    for name, net in (
        ("default resnet", gonet.resnet(reply=True, backend=backend)),
        ("paper's", Case().net(backend)),
    ):
        case = Case(batch=64)
        examples = _examples(net, case)
        batch, draws = (
            Batch(examples, case.batch, backend, np.dtype(np.int32)),
            shuffled_draws(examples, case.batch, 0),
        )
        inputs = backend.xp.empty((case.batch, 19, 19, net.input_shape[0]), backend.dtype)

        def make(batch: Batch = batch, draws: Iterator = draws, inputs: np.ndarray = inputs) -> None:
            batch.send(batch.stage(next(draws)))
            batch.load(slice(None), inputs)

        contenders = {"step": _trainer(net, case), "batch": Contender(make, backend.synchronize)}
        rates = race(contenders, 1, args.rounds, backend.is_gpu)
        yield f"{name} net: {rates['step'].median / rates['batch'].median:.1%}"


def tiles(args: Namespace, backend: Backend) -> Iterator[str]:
    """Microseconds for each tile of each GPU kernel of one 3x3 layer, and the best one's TFLOP/s."""
    from gonet.backend.tensor_core.backend import TensorCoreBackend
    from gonet.backend.tensor_core.self_check import Trial
    from gonet.backend.tensor_core.tuning import milliseconds

    assert isinstance(backend, TensorCoreBackend)
    for case in _chosen(args, GPU_TRAINING):
        shape = ConvShape(case.size, case.size, case.filters, case.filters, 3, 1, True, True, True)
        trial = Trial(backend, gonet.get_backend("cupy", "fp32"), shape, case.batch)
        flops = 18 * case.batch * (case.size * case.filters) ** 2
        for calls in trial.choices:
            times = [1000 * milliseconds(call, backend.capability) for call in calls]
            speed = f" ({flops / min(times) / 1e6:.0f})" * ("ROWS" in calls[0].constants)
            yield f"{case}, {calls[0].kernel.__name__}: {', '.join(f'{t:.1f}' for t in times)}{speed}"


def _chosen(args: Namespace, cases: list[Case]) -> list[Case]:
    return (
        [Case(*args.case)._replace(layers=args.layers)]
        if args.case
        else cases[: QUICK_CASES if args.quick else None]
    )


def _examples(net: gonet.Model, case: Case, rows: int = 8192) -> GoExamples:
    """Random packed positions, as speed does not depend on what they show."""
    rng, points = np.random.default_rng(0), case.size**2
    data = Dataset(
        inputs=rng.integers(len(STATE_PLANES), size=(rows, points), dtype=np.uint16),
        packed=True,
        shape=(48, case.size, case.size),
        moves=rng.integers(points, size=rows),
        outcomes=rng.choice([-1, 1], rows),
        black_to_move=rng.random(rows) < 0.5,
        rows=np.arange(rows),
        fingerprint="random",
    )
    return go_examples(data, net.input_shape, net.output_shape)


def _trainer(net: gonet.Model, case: Case) -> Contender:
    """The step that `gonet train` repeats: drawing and expanding the batch, both passes, and the update."""
    stepper = Stepper(net, _examples(net, case), net.heads.loss(), nn.AdamW(), case.batch, seed=0)
    return Contender(lambda: stepper.step(1e-5), net.backend.synchronize)


def _row(case: Case, net: nn.Network, rates: dict[str, Rate], is_training: bool) -> str:
    limit, cells = _limit(net.backend), []
    for name, rate in rates.items():
        each = [_flops(kernel, name == "gonet") for kernel in net.kernels]
        flops = (
            3 * sum(each) - each[0] if is_training else sum(each)
        )  # the first layer needs no input gradient
        share = (
            f" ({rate.median * flops / limit:.0%})"
            if limit and (net.backend.is_gpu or "bf16" not in name)
            else ""
        )
        cells.append(
            f"{name} {rate}{share}" + f", {rates['gonet'].median / rate.median:.2f}x" * (name != "gonet")
        )
    return f"{case}: {'; '.join(cells)}"


def _flops(kernel: Convolution, as_gonet_does_it: bool) -> int:
    from gonet.backend.winograd import WinogradConvolution  # not into the process that measures PyTorch

    shape = kernel.shape
    products = shape.size**2 * shape.out_height * shape.out_width
    if as_gonet_does_it and isinstance(kernel, WinogradConvolution):
        products = kernel.components * kernel.tiles_an_image
    return 2 * products * shape.inputs * shape.outputs


@cache
def _limit(backend: Backend) -> float | None:
    from benchmarks.peers import gpu_limit

    if limit := gpu_limit() if backend.is_gpu else cpu_limit(backend):
        print(f"  The limit, from one large product: {limit / 1e9:,.0f} GFLOP/s")
    return limit


def _peak_bytes(name: str, case: Case, backend: str, precision: str) -> int:
    if name == "gonet":
        net = case.net(gonet.get_backend(backend, precision))
        step = _trainer(net, case).call
    else:
        from benchmarks import peers

        # In float64 gonet loads no compiler, so it adds next to nothing to this process.
        net = case.net(gonet.get_backend(backend, "fp64"))
        step = peers.trainer(net, *random_samples(net, case.batch), (precision == "bf16", False)).call
    started = time.monotonic()
    for _ in range(3):  # the second is the first with the optimiser's state in place
        if time.monotonic() - started < 10:
            step()
    if backend == "numpy":
        return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    if name == "gonet":
        return net.backend.xp.get_default_memory_pool().total_bytes()
    return peers.torch.cuda.max_memory_reserved()
