"""Compiles Triton kernels and launches them through CuPy. Triton's own launcher would need PyTorch."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import cupy
import numpy as np
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from gonet.machine import usable_cores

BF16 = np.dtype(np.uint16)  # only these kernels read it, so CuPy need not know what the bits mean
POINTER_TYPES = {BF16: "*bf16", np.dtype(np.float32): "*fp32"}
WARP = 32
SHARED_WITHOUT_ASKING = 48 * 1024


class Build(NamedTuple):
    """All that decides a kernel's machine code."""

    kernel: Any
    types: tuple[str, ...]
    aligned: tuple[bool, ...]  # to 16 bytes. Without this promise, loads are not asynchronous
    constants: tuple[tuple[str, Any], ...]
    warps: int
    stages: int
    capability: int


@dataclass(frozen=True)
class Call:
    """One launch. Arguments are contiguous device arrays and Python ints."""

    kernel: Any
    grid: tuple[int, ...]
    arguments: tuple[Any, ...]
    constants: dict[str, Any]
    warps: int = 4
    stages: int = 1

    def build(self, capability: int) -> Build:
        types = tuple("i32" if isinstance(x, int) else POINTER_TYPES[x.dtype] for x in self.arguments)
        aligned = tuple(not isinstance(x, int) and x.data.ptr % 16 == 0 for x in self.arguments)
        return Build(
            self.kernel, types, aligned, tuple(self.constants.items()), self.warps, self.stages, capability
        )

    def launch(self, capability: int) -> None:
        """On CuPy's current stream."""
        function, metadata = _load(self.build(capability), cupy.cuda.runtime.getDevice())
        # CuPy would pass a Python int as 64 bits. Triton adds two pointers to scratch memory, unused here.
        arguments = (*(np.int32(x) if isinstance(x, int) else x for x in self.arguments), None, None)
        function(self.grid, (WARP * metadata.num_warps,), arguments, shared_mem=metadata.shared)


@cache
def compile_build(build: Build) -> Any:
    """Needs no GPU. Triton keeps the result on disk."""
    names = build.kernel.arg_names
    signature = dict(zip(names, [*build.types, *["constexpr"] * len(build.constants)], strict=True))
    hints = {(index,): [["tt.divisibility", 16]] for index, aligned in enumerate(build.aligned) if aligned}
    return triton.compile(
        ASTSource(build.kernel, signature, dict(build.constants), hints),
        target=GPUTarget("cuda", build.capability, WARP),
        options={"num_warps": build.warps, "num_stages": build.stages},
    )


def compile_together(calls: Iterable[Call], capability: int) -> None:
    with ThreadPoolExecutor(usable_cores()) as pool:
        list(pool.map(compile_build, {call.build(capability) for call in calls}))


@cache
def _load(build: Build, device: int) -> tuple[Any, Any]:
    compiled = compile_build(build)
    metadata = compiled.metadata
    if metadata.global_scratch_size or metadata.profile_scratch_size:
        raise RuntimeError(f"{metadata.name} wants scratch memory, which gonet does not pass")
    module = cupy.RawModule(path=compiled.metadata_group[f"{metadata.name}.cubin"])
    function = module.get_function(metadata.name)
    if metadata.shared > SHARED_WITHOUT_ASKING:
        function.max_dynamic_shared_size_bytes = metadata.shared
    return function, metadata
