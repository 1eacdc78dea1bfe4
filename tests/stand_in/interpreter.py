"""Runs the real Triton kernels, as the real launch code calls them, in Triton's interpreter."""

from dataclasses import replace
from functools import cache
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
import triton.language as tl
from triton.runtime import interpreter
from triton.runtime.jit import JITFunction

from gonet.backend.tensor_core.self_check import from_bf16, to_bf16
from tests.stand_in.array import host, ndarray
from tests.stand_in.device import DEVICE

PRETEND_SHARED_MEMORY = 64 * 1024  # more than a kernel gets without asking
_compiled, _numbers = {}, count()


def pretend_to_compile(source, target, options):
    """In place of `triton.compile`, which takes seconds and has tests of its own."""
    path = f"{next(_numbers)}.cubin"
    _compiled[path] = source, options
    metadata = SimpleNamespace(
        name=source.name,
        num_warps=options["num_warps"],
        shared=PRETEND_SHARED_MEMORY,
        global_scratch_size=0,
        profile_scratch_size=0,
    )
    return SimpleNamespace(metadata=metadata, metadata_group={f"{source.name}.cubin": path})


class RawModule:
    def __init__(self, path):
        DEVICE.forbid_in_capture("loading a module")
        self._source, self._options = _compiled[path]

    def get_function(self, name):
        assert name == self._source.name
        return RawKernel(self._source, self._options)


class RawKernel:
    max_dynamic_shared_size_bytes = 48 * 1024

    def __init__(self, source, options):
        self._source = source
        self._options = options

    def __call__(self, grid, block, args, *, shared_mem):
        source = self._source
        assert isinstance(grid, tuple) and min(grid) > 0 and max(grid[1:], default=1) < 65536
        assert block == (32 * self._options["num_warps"],)
        assert shared_mem == PRETEND_SHARED_MEMORY <= self.max_dynamic_shared_size_bytes
        assert args[-2] is None and args[-1] is None
        kinds = [kind for kind in source.signature.values() if kind != "constexpr"]
        arguments = [
            _argument(kind, value, (index,) in source.attrs)
            for index, (kind, value) in enumerate(zip(kinds, args[:-2], strict=True))
        ]
        constants = {source.fn.arg_names[index]: value for (index,), value in source.constants.items()}
        buffers = {x.data_ptr(): x.values for x in arguments if isinstance(x, _Pointer)}
        moved = sum(buffer.nbytes for buffer in buffers.values())
        DEVICE.enqueue(lambda: _interpret(source.fn, grid, arguments, constants), source.name, moved)


class _Pointer:
    def __init__(self, values, dtype):
        self.values = values
        self.dtype = dtype

    def data_ptr(self):
        return self.values.ctypes.data


def _argument(kind, value, promised_aligned):
    if kind == "i32":
        assert type(value) is np.int32
        return int(value)
    assert isinstance(value, ndarray) and host(value).flags.c_contiguous
    assert not promised_aligned or value.data.ptr % 16 == 0
    stored, meant = {"*bf16": (np.uint16, tl.bfloat16), "*fp32": (np.float32, tl.float32)}[kind]
    assert value.dtype == stored
    return _Pointer(host(value), meant)


@cache
def _rewritten(function):
    return interpreter.InterpretedFunction(function).rewrite()


def _interpret(kernel, grid, arguments, constants):
    with pytest.MonkeyPatch.context() as patch:
        _compute_in_bf16(patch)
        _guard_bounds(patch, [x.values for x in arguments if isinstance(x, _Pointer)])
        patch.setattr(
            JITFunction, "__call__", lambda self, *rest, **named: _rewritten(self.fn)(*rest, **named)
        )
        # The arguments are host memory already, and no PyTorch tensors to copy there and back.
        patch.setattr(interpreter.GridExecutor, "_init_args_hst", lambda self, given, named: (given, named))
        patch.setattr(interpreter.GridExecutor, "_restore_args_dev", lambda *_: None)
        builder = interpreter.interpreter_builder  # its test of every integer for overflow triples the time
        patch.setattr(builder, "options", replace(builder.options, sanitize_overflow=False))
        usual = interpreter._patch_lang_tensor

        def with_loop_bounds(tensor, scope):  # NumPy 2.5 no longer takes a one-element array for an int
            usual(tensor, scope)
            scope.set_attr(tensor, "__index__", lambda self: self.handle.data.item())

        patch.setattr(interpreter, "_patch_lang_tensor", with_loop_bounds)
        library = interpreter._patch_lang(tl.zeros.fn)  # Triton's own jitted helpers use another module
        try:
            interpreter.GridExecutor(_rewritten(kernel.fn), kernel.arg_names, grid)(*arguments, **constants)
        finally:
            library.restore()


def _compute_in_bf16(patch):
    """Left alone, the interpreter multiplies bf16's bits as integers."""
    builder = interpreter.InterpreterBuilder
    dot, cast = builder.create_dot, builder.cast_impl

    def widened(handle):
        is_bf16 = handle.dtype.scalar == tl.bfloat16
        return interpreter.TensorHandle(from_bf16(handle.data), tl.float32) if is_bf16 else handle

    def converted(self, handle, target):
        if target.scalar != tl.bfloat16:
            return cast(self, widened(handle), target)
        values = widened(handle).data
        return interpreter.TensorHandle(
            np.where(np.isnan(values), np.uint16(0x7FFF), to_bf16(values)), tl.bfloat16
        )

    patch.setattr(builder, "create_dot", lambda self, a, b, *rest: dot(self, widened(a), widened(b), *rest))
    patch.setattr(builder, "cast_impl", converted)


def _guard_bounds(patch, buffers):
    """Left alone, it follows any pointer."""
    builder = interpreter.InterpreterBuilder
    load, store = builder.create_masked_load, builder.create_masked_store
    spans = [(buffer.ctypes.data, buffer.ctypes.data + buffer.nbytes) for buffer in buffers]

    def check(pointers, mask):
        stray = pointers.data[np.broadcast_to(mask.data.astype(bool), pointers.data.shape)]
        for start, stop in spans:
            if not stray.size or (start <= stray.min() and stray.max() < stop):
                return
        for start, stop in spans:
            stray = stray[(stray < start) | (stray >= stop)]
        if stray.size:
            raise IndexError("a kernel reached outside its arguments")

    def guarded_load(self, pointers, mask, *rest):
        check(pointers, mask)
        return load(self, pointers, mask, *rest)

    def guarded_store(self, pointers, values, mask, *rest):
        check(pointers, mask)
        return store(self, pointers, values, mask, *rest)

    patch.setattr(builder, "create_masked_load", guarded_load)
    patch.setattr(builder, "create_masked_store", guarded_store)
