"""Spells out vector instructions in LLVM's portable form, for the Numba kernels that need them."""

from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import binding, ir
from numba import config
from numba.core import cgutils

from gonet.jit import cached_kernel

FLOAT, INT32 = ir.FloatType(), ir.IntType(32)
FUSABLE = ("contract",)  # a product and a sum may become one instruction


@cache
def native_lanes() -> int | None:
    """Floats in a register, on the processors that the kernels are tuned for."""
    features = {} if config.CPU_NAME else binding.get_host_cpu_features()  # Numba may be told another target
    return 16 if features.get("avx512f") else 8 if features.get("avx2") and features.get("fma") else None


def compile_kernel(function: Callable[..., None], signature: Any) -> Callable[..., None]:
    """For this signature alone, so that arrays of any layout share one piece of machine code."""
    kernel = cached_kernel(function, "the CPU convolution", ("backend/vector_code.py",))
    kernel.compile(signature)
    kernel.disable_compile()
    return kernel


class VectorCode:
    """Writes through an LLVM builder. Addresses are plain integers, in bytes."""

    def __init__(self, builder: Any, lanes: int) -> None:
        self.builder = builder
        self.lanes = lanes
        self.zero = ir.VectorType(FLOAT, lanes)(None)

    def at(self, start: Any, *terms: tuple[Any, Any]) -> Any:
        """start + index * stride, for each (index, stride)."""
        for index, stride in terms:
            start = self.builder.add(start, self.builder.mul(whole(index), whole(stride)))
        return start

    def load(self, address: Any) -> Any:
        return self.builder.load(self.builder.inttoptr(address, self.zero.type.as_pointer()), align=4)

    def load_one(self, address: Any) -> Any:
        """One float, in every lane."""
        return self.splat(self.builder.load(self.builder.inttoptr(address, FLOAT.as_pointer())))

    def store(self, vector: Any, address: Any) -> None:
        self.builder.store(vector, self.builder.inttoptr(address, vector.type.as_pointer()), align=4)

    def prefetch(self, address: Any) -> None:
        """Into the second-level cache. Any address is safe, even one outside every array."""
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, INT32, INT32, INT32])
        function = cgutils.get_or_insert_function(self.builder.module, signature, "llvm.prefetch.p0")
        self.builder.call(
            function, [self.builder.inttoptr(address, cgutils.voidptr_t), *map(INT32, (0, 2, 1))]
        )

    def splat(self, scalar: Any) -> Any:
        first = self.builder.insert_element(ir.VectorType(scalar.type, self.lanes)(None), scalar, INT32(0))
        return self.shuffle(first, first, [0] * self.lanes)

    def shuffle(self, first: Any, second: Any, lanes: list[int]) -> Any:
        return self.builder.shuffle_vector(first, second, ir.VectorType(INT32, self.lanes)(lanes))

    def add_product(self, total: Any, factor: Any, vector: Any) -> Any:
        return self.builder.fadd(total, self.builder.fmul(factor, vector, flags=FUSABLE), flags=FUSABLE)


def whole(number: Any) -> Any:
    return cgutils.intp_t(number) if isinstance(number, int) else number
