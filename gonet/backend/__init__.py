"""Where arrays live and kernels run. Nothing outside this package knows NumPy from CuPy."""

from gonet.backend.base import Array, Backend, UpdateRule, Workspace
from gonet.backend.choice import get_backend
from gonet.backend.convolution import Convolution, ConvShape

__all__ = ["Array", "Backend", "ConvShape", "Convolution", "UpdateRule", "Workspace", "get_backend"]
