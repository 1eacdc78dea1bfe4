"""Hands a network's cost and gradient to SciPy's optimisers, which take the whole data at every step."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from gonet.errors import GonetError
from gonet.extras import require
from gonet.nn.losses import Loss, default_loss
from gonet.nn.network import Network

METHODS = {"lbfgs": "L-BFGS-B", "cg": "CG"}


def objective(
    net: Network, inputs: ArrayLike, targets: ArrayLike, loss: Loss | None = None, l2: float = 0.0
) -> Callable[[np.ndarray], tuple[float, np.ndarray]]:
    """A function from a flat parameter vector to the cost and its gradient, as SciPy's `jac=True` wants.

    Each call leaves that vector in the network. Start from `net.get_parameters()`.
    """
    loss = loss or default_loss(targets, net.output_shape)
    inputs = net.checked_finite(inputs).astype(net.backend.dtype, copy=False)

    def cost_and_gradient(vector: np.ndarray) -> tuple[float, np.ndarray]:
        net.set_parameters(vector)
        cost, gradient = net.cost_and_gradient(inputs, targets, loss, l2)
        return cost, gradient.astype(np.float64)

    return cost_and_gradient


def minimize(
    net: Network,
    inputs: ArrayLike,
    targets: ArrayLike,
    loss: Loss | None = None,
    *,
    l2: float = 0.0,
    method: str = "lbfgs",
    iterations: int = 200,
) -> list[float]:
    """Trains `net` in place by "lbfgs" (Octave's fminunc) or "cg" (fmincg). Returns each iteration's cost.

    It ends sooner if the cost stops falling. A line search needs an exact cost, so a bf16 network is trained
    through an fp32 copy. Raises GonetError.
    """
    if method not in METHODS:
        raise GonetError(f"{method!r} is no method: choose from {', '.join(METHODS)}")
    if iterations < 1:
        raise GonetError(f"cannot take {iterations} iterations: give 1 or more")
    optimize = require("scipy.optimize", "This optimiser")
    exact = net.to(precision="fp32") if net.backend.precision == "bf16" else net
    costs: list[float] = []
    with exact.backend.many_passes():
        result = optimize.minimize(
            objective(exact, inputs, targets, loss, l2),
            net.get_parameters().astype(np.float64),
            jac=True,
            method=METHODS[method],
            options={"maxiter": iterations},
            callback=lambda intermediate_result: costs.append(float(intermediate_result.fun)),
        )
    net.set_parameters(result.x)
    return costs or [float(result.fun)]
