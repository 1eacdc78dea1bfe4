"""The same networks in PyTorch and ONNX Runtime, each with its fastest settings."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

import gonet
from benchmarks.timing import Contender
from gonet import nn
from gonet.checks import relative_error
from gonet.extras import require


class Bias(torch.nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.bias = torch.nn.Parameter(torch.zeros(size))

    def forward(self, x: Any) -> Any:
        return x + self.bias


def twin(net: nn.Network, device: str = "cpu") -> Any:
    """A net of the paper's shape, with the same weights, channels last."""
    modules, weights = [], net.weights()
    for node in net.nodes:
        match layer := node.layer:
            case nn.Conv():
                module = torch.nn.Conv2d(
                    node.input_shape[0], layer.filters, layer.size, padding=layer.size // 2
                )
            case nn.Dense():
                module = torch.nn.Linear(node.input_shape[0], layer.units)
            case nn.Bias():
                module = Bias(node.input_shape[0])
            case _:
                module = getattr(torch.nn, type(layer).__name__)()
        module.load_state_dict(
            {name: torch.tensor(weights[f"{node.name}.{name}"].copy()) for name in node.parameters}
        )
        modules += [module, *[torch.nn.ReLU(inplace=True)] * getattr(layer, "relu", False)]
    return torch.nn.Sequential(*modules).to(device, memory_format=torch.channels_last)


def device_for(net: nn.Network) -> str:
    torch.set_num_threads(net.backend.threads)
    torch.backends.cudnn.benchmark = True
    return "cuda" if net.backend.is_gpu and torch.cuda.is_available() else "cpu"


def cpu_has_bf16() -> bool:
    """Without the instructions, PyTorch's bf16 is many times slower than its fp32."""
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


def modes(net: nn.Network) -> dict[str, tuple[bool, bool]]:
    """For each name, whether it is bf16 and whether it is compiled."""
    if not net.backend.is_gpu:
        return {"PyTorch fp32": (False, False)} | ({"PyTorch bf16": (True, False)} if cpu_has_bf16() else {})
    where = "" if device_for(net) == "cuda" else " on the CPU"
    is_bf16, name = net.backend.precision == "bf16", f"PyTorch {net.backend.precision}{where}"
    return {name: (is_bf16, False), f"{name}, compiled": (is_bf16, True)}


def learner(net: nn.Network, is_bf16: bool, is_compiled: bool = False) -> tuple[Any, Callable[..., None]]:
    """The twin, and step(inputs, targets, rate) with fused Adam."""
    device = device_for(net)
    model, functions = twin(net, device), torch.nn.functional
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0, fused=True)
    criterion = functions.mse_loss if net.output_shape == (1,) else functions.cross_entropy

    def loss(inputs: Any, targets: Any) -> Any:
        with torch.autocast(device, torch.bfloat16, enabled=is_bf16):
            return criterion(model(inputs).float(), targets)

    if is_compiled:
        torch.compiler.reset()  # or, after a few networks, it would give up and run them eagerly
        loss = torch.compile(loss, mode="reduce-overhead", dynamic=False)  # with CUDA graphs

    def step(inputs: Any, targets: Any, rate: float) -> None:
        optimizer.param_groups[0]["lr"] = rate
        optimizer.zero_grad()
        loss(inputs, targets).backward()
        optimizer.step()

    return model, step


def trainer(net: nn.Network, planes: np.ndarray, targets: np.ndarray, mode: tuple[bool, bool]) -> Contender:
    """Its batch is ready on the device, so unlike gonet it spends nothing on making one."""
    device, (_, step) = device_for(net), learner(net, *mode)
    inputs, labels = _on(device, planes), torch.tensor(targets, device=device)
    labels = labels.float()[:, None] if net.output_shape == (1,) else labels
    return Contender(lambda: step(inputs, labels, 1e-5), getattr(torch, device).synchronize)


def predictors(net: nn.Network, planes: np.ndarray) -> dict[str, Contender]:
    """Each takes and gives host arrays, as gonet's `predict` does, and is checked against it."""
    device, is_bf16 = device_for(net), net.backend.precision == "bf16"
    dtype, inputs = torch.bfloat16 if is_bf16 else torch.float32, _on("cpu", planes)
    model = twin(net, device).to(dtype).eval()

    def predict(model: Any) -> np.ndarray:
        with torch.inference_mode():
            return model(inputs.to(device, dtype)).float().cpu().numpy()

    calls = {next(iter(modes(net))): lambda: predict(model)}
    if not net.backend.is_gpu:
        from gonet.export import INPUT, to_onnx

        runtime = require("onnxruntime", "The benchmark")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = net.backend.threads
        runner = runtime.InferenceSession(to_onnx(net).SerializeToString(), options)
        calls["ONNX Runtime"] = lambda: runner.run(None, {INPUT: planes})[0]
    for name, call in calls.items():
        if not relative_error(call(), net.predict(planes)) < (0.1 if is_bf16 else 1e-4):
            raise gonet.GonetError(
                f"{name} does not compute what gonet does, so their times cannot be compared"
            )
    return {name: Contender(call) for name, call in calls.items()}


def gpu_limit() -> float | None:
    """FLOP/s of one large bf16 product in cuBLAS."""
    from benchmarks.timing import race

    if not torch.cuda.is_available():
        return None
    side = 8192
    matrix = torch.randn(side, side, device="cuda", dtype=torch.bfloat16)
    return race({"": Contender(lambda: matrix @ matrix, torch.cuda.synchronize)}, 2 * side**3, 3, True)[
        ""
    ].median


def _on(device: str, planes: np.ndarray) -> Any:
    return torch.tensor(planes, dtype=torch.float32).to(device, memory_format=torch.channels_last)
