"""The stand-in's device array. It is no NumPy array, and does not mix with one."""

import numpy as np

from tests.stand_in.device import DEVICE, MemoryPointer
from tests.stand_in.real_cupy import check_call

VIEWS = {"reshape", "transpose", "view", "moveaxis", "ravel", "swapaxes"}


def host(operand):
    """What NumPy should see in place of an operand."""
    if isinstance(operand, ndarray):
        return operand._values
    if isinstance(operand, np.ndarray):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>: host and device arrays are mixed")
    return type(operand)(map(host, operand)) if isinstance(operand, tuple | list) else operand


def _bytes_in(*operands):
    return sum(x.nbytes for x in operands if isinstance(x, np.ndarray))


def compute(name, function, *operands, out=None, **options):
    """One kernel, which writes `out` or a new array. As in CuPy, even a full reduction gives an array."""
    operands, options = host(operands), {key: host(value) for key, value in options.items()}
    if out is not None:
        target = host(out)
        DEVICE.enqueue(lambda: function(*operands, out=target, **options), name, _bytes_in(*operands, target))
        return out
    with np.errstate(all="ignore"):
        result = np.asarray(function(*operands, **options))
    if name in VIEWS and (not result.size or np.may_share_memory(result, operands[0])):
        return ndarray(result)
    target = DEVICE.allocate(result.shape, result.dtype)
    target[...] = result
    work = (
        (lambda: None)
        if DEVICE.recording is None
        else lambda: np.copyto(target, function(*operands, **options))
    )
    DEVICE.enqueue(
        work, name, 2 * target.nbytes if name in ("take", "gather") else _bytes_in(*operands, target)
    )
    return ndarray(target)


def matmul(left, right, out=None):
    if DEVICE.recording is not None:
        raise NotImplementedError("calling cuBLAS API during stream capture is currently unsupported")
    is_small_stack = out is None and left.dtype.itemsize >= 4  # as Muon's
    assert left.ndim == right.ndim == 2 or is_small_stack, "with more dimensions CuPy copies its operands"
    assert out is None or (host(out).flags.c_contiguous and out.dtype == left.dtype), "CuPy would copy `out`"
    return compute("matmul", np.matmul, left, right, out=out)


class ndarray:
    __hash__ = None

    def __init__(self, values):
        self._values = values

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`")

    def __array_ufunc__(self, ufunc, method, *operands, **options):
        assert method == "__call__" and not options
        return compute(ufunc.__name__, ufunc, *operands)

    @property
    def data(self):
        return MemoryPointer(self._values)

    @property
    def T(self):
        return ndarray(self._values.T)

    def __len__(self):
        return len(self._values)

    def __iter__(self):
        return (self[index] for index in range(len(self)))

    def get(self):
        DEVICE.synchronize()
        return self._values.copy()

    def __float__(self):
        return float(self.get())

    def __bool__(self):
        return bool(self.get())

    def __getitem__(self, key):
        key = host(key if isinstance(key, tuple) else (key,))
        arrays = [part for part in key if isinstance(part, np.ndarray)]
        if not arrays:
            return ndarray(self._values[key if Ellipsis in key else (*key, ...)])
        if any(part.dtype == bool for part in arrays):
            DEVICE.synchronize()
        return compute("gather", lambda values: values[key], self)  # NumPy raises where CuPy would wrap

    def __setitem__(self, key, value):
        target, source = host(self[key]), host(value)
        assert not target.size or np.may_share_memory(target, self._values), "gonet has no need to scatter"
        DEVICE.enqueue(lambda: target.__setitem__(..., source), "copy", _bytes_in(target, source))

    def fill(self, value):
        self[...] = value

    def __matmul__(self, other):
        return matmul(self, other)

    def __neg__(self):
        return compute("negative", np.negative, self)


def _add_method(name):
    def method(self, *arguments, **options):
        check_call(f"ndarray.{name}", self, *arguments, **options)
        return compute(name, getattr(np.ndarray, name), self, *arguments, **options)

    setattr(ndarray, name, method)


def _add_operator(name, ufunc, arithmetic):
    label = ufunc.__name__
    setattr(ndarray, f"__{name}__", lambda self, other: compute(label, ufunc, self, other))
    if arithmetic:
        setattr(ndarray, f"__r{name}__", lambda self, other: compute(label, ufunc, other, self))
        setattr(ndarray, f"__i{name}__", lambda self, other: compute(label, ufunc, self, other, out=self))


for _name in ("shape", "dtype", "ndim", "size", "nbytes"):
    setattr(ndarray, _name, property(lambda self, name=_name: getattr(self._values, name)))
for _name in ("reshape", "transpose", "view", "astype", "take", "sum", "mean", "max", "argmax", "all"):
    _add_method(_name)
for _name, _ufunc in {"add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide}.items():
    _add_operator(_name, _ufunc, arithmetic=True)
for _name, _ufunc in {"eq": np.equal, "ne": np.not_equal, "gt": np.greater, "lt": np.less}.items():
    _add_operator(_name, _ufunc, arithmetic=False)
