"""Compiles the kernels for real GPUs, with none at hand, and reads the machine code."""

import re
import subprocess

import numpy as np
import pytest

triton = pytest.importorskip("triton")
real_compile = triton.compile

from gonet import nn  # noqa: E402
from gonet.backend import ConvShape, get_backend  # noqa: E402

pytestmark = pytest.mark.every_tile

SHARED_MEMORY = {80: 163 * 1024, 86: 99 * 1024, 90: 227 * 1024}  # that a block may ask for
TENSOR_CORE_INSTRUCTION = {80: "HMMA", 86: "HMMA", 90: "HGMMA"}
# Between them, these use every tile of the paper's nets at 128, 192, 256 and 384 filters.
SHAPES = [
    ConvShape(19, 19, 192, 192, 3, 1, True, True, True),
    ConvShape(19, 19, 192, 192, 3, 1, True, True, True, skip_joins=True, linked_skip=True),
    ConvShape(19, 19, 192, 192, 3, 1, True, False, True, skip_leaves=True),
    ConvShape(19, 19, 256, 256, 3, 1, True, True, True),
    ConvShape(19, 19, 49, 128, 5, 2, True, False, True),
    ConvShape(19, 19, 192, 1, 1, 0, False, True, False),
    ConvShape(1, 1, 361, 256, 1, 0, True, False, True),
]


def tuned_backend(stand_in, monkeypatch, capability):
    monkeypatch.setattr("triton.compile", real_compile)
    stand_in.properties |= {"major": capability // 10, "minor": capability % 10}
    stand_in.properties["sharedMemPerBlockOptin"] = SHARED_MEMORY[capability]
    return get_backend("cupy", "bf16")


def machine_code(compiled, option):
    cubin = compiled.metadata_group[f"{compiled.metadata.name}.cubin"]
    tool = triton.knobs.nvidia.cuobjdump.path
    return subprocess.check_output([tool, option, cubin], text=True, env={"PATH": tool.rpartition("/")[0]})


def launched_as(call, capability, monkeypatch):
    """What the real launch code hands to CuPy for the really compiled kernel: block and arguments."""
    from gonet.backend.tensor_core import launch

    seen = {}

    class Module:
        def __init__(self, path):
            assert open(path, "rb").read(4) == b"\x7fELF"  # noqa: PTH123, SIM115

        def get_function(self, name):
            seen["name"] = name
            return lambda grid, block, args, shared_mem: seen.update(
                block=block, args=args, shared=shared_mem
            )

    monkeypatch.setattr(launch.cupy, "RawModule", Module)
    launch._load.cache_clear()
    call.launch(capability)
    return launch.compile_build(call.build(capability)), seen


def check_against_ptx(call, capability, monkeypatch):
    compiled, seen = launched_as(call, capability, monkeypatch)
    ptx = compiled.asm["ptx"]
    assert f".entry {seen['name']}(" in ptx
    assert re.search(r"\.reqntid (\d+)", ptx)[1] == str(*seen["block"])
    wanted = [int(bits) // 8 for bits in re.findall(r"(?m)^\s*\.param \.[ubsf](\d+)", ptx)]
    assert wanted == [x.itemsize if isinstance(x, np.generic) else 8 for x in seen["args"]]
    assert seen["shared"] == compiled.metadata.shared <= SHARED_MEMORY[capability]
    assert re.search(r"STACK:(\d+)", machine_code(compiled, "-res-usage"))[1] == "0", "registers spill"
    return compiled


@pytest.mark.parametrize(
    ("capability", "shapes"), [(80, SHAPES), (86, SHAPES[3:4]), (90, SHAPES)], ids=["80", "86", "90"]
)
def test_every_tile_compiles_clean(stand_in, monkeypatch, capability, shapes):
    from gonet.backend.tensor_core.launch import compile_together
    from gonet.backend.tensor_core.self_check import Trial

    tuned, portable = tuned_backend(stand_in, monkeypatch, capability), get_backend("cupy", "fp32")
    distinct = {}
    for shape in shapes:
        for calls in Trial(tuned, portable, shape, rows=1).choices:
            for call in calls:
                tile = [
                    call.constants.get(name)
                    for name in ("BACKWARD", "SKIP", "ROWS", "WIDE", "NARROW", "STEP")
                ]
                distinct.setdefault((call.kernel, call.warps, *tile), call)
    compile_together(distinct.values(), capability)
    for call in distinct.values():
        compiled = check_against_ptx(call, capability, monkeypatch)
        if "STEP" in call.constants:
            code, where = machine_code(compiled, "-sass"), f"{call.kernel.__name__} {call.constants}"
            assert TENSOR_CORE_INSTRUCTION[capability] in code, where
            sizes = call.constants
            if sizes["SIZE"] ** 2 * sizes.get("DEPTH", 1 << 20) > sizes["STEP"]:  # there is a loop to overlap
                assert "LDGSTS" in code, f"loads are not asynchronous in {where}"
                in_flight = (
                    (call.stages - 1) * (sizes["ROWS"] + sizes["WIDE"] + sizes["NARROW"]) * sizes["STEP"] * 2
                )
                assert compiled.metadata.shared >= in_flight, f"an operand is not fetched ahead in {where}"


@pytest.mark.parametrize("optimizer", [nn.SGD(), nn.AdamW()], ids=["sgd", "adamw"])
def test_the_optimisers_own_rules_compile(stand_in, monkeypatch, optimizer):
    from gonet.backend.tensor_core.launch import Call

    tuned, calls = tuned_backend(stand_in, monkeypatch, 90), []
    vector, numbers = (
        tuned.xp.zeros(9, np.float32),
        tuned.xp.zeros(2 + len(optimizer.numbers(1, 1)), np.float32),
    )
    with monkeypatch.context() as patch:
        patch.setattr(Call, "launch", lambda call, capability: calls.append(call))
        tuned.update(type(optimizer).rule, vector, vector, [vector] * len(optimizer.state_names), numbers)
    ptx = check_against_ptx(*calls, 90, monkeypatch).asm["ptx"]
    assert ("sqrt.rn" in ptx) == isinstance(optimizer, nn.AdamW)


def test_the_pooling_kernels_compile(stand_in, monkeypatch):
    from gonet.backend.tensor_core.launch import Call

    tuned, calls = tuned_backend(stand_in, monkeypatch, 90), []
    image, vector = tuned.xp.zeros((2, 19, 19, 192), np.float32), tuned.xp.zeros((2, 192), np.float32)
    with monkeypatch.context() as patch:
        patch.setattr(Call, "launch", lambda call, capability: calls.append(call))
        tuned.sum_points(image, vector)
        tuned.spread(vector, image, image)
    for call in calls:
        assert "ld.global.v4" in check_against_ptx(call, 90, monkeypatch).asm["ptx"], "loads are not vectors"
    assert len(calls) == 2
