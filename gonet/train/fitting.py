"""`fit`: trains a network that the caller has built."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gonet.data.dataset import Dataset
from gonet.data.examples import Examples, go_examples
from gonet.errors import GonetError
from gonet.heads import Heads
from gonet.nn import AdamW, Loss, Network, Optimizer, schedules
from gonet.nn.losses import default_loss
from gonet.train.budget import Budget
from gonet.train.loop import Training


def fit(
    net: Network,
    data: Dataset | ArrayLike,
    targets: ArrayLike | None = None,
    *,
    validation: Dataset | tuple[ArrayLike, ArrayLike] | None = None,
    loss: Loss | None = None,
    optimizer: Optimizer | None = None,
    schedule: schedules.Schedule = schedules.linear,
    batch: int = 64,
    epochs: float | None = None,
    positions: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
    keep_best: bool | None = None,
    progress: bool = True,
) -> list[dict[str, Any]]:
    """Trains `net` in place, on a Go data set or on plain inputs and targets, and returns its reports.

    The loss defaults to softmax cross-entropy for labels and to squared error otherwise, the optimiser to
    AdamW, and the budget to one epoch. `keep_best` ends with the weights that validated best; by default a Go
    value net does, as it soon starts to memorise games. Raises GonetError.
    """
    if isinstance(data, Dataset) != (targets is None):
        raise GonetError("fit takes a data set alone, or inputs and targets: fit(net, x, y)")
    is_value = isinstance(data, Dataset) and net.output_shape == (1,)
    if loss is None:
        shapes = net.input_shape, net.output_shape
        loss = Heads.of(*shapes).loss() if targets is None else default_loss(targets, net.output_shape)
    if keep_best and validation is None:
        raise GonetError("keep_best has nothing to judge by: give `validation`")
    training = Training(
        net,
        _examples(net, loss, data if isinstance(data, Dataset) else (data, targets)),
        None if validation is None else _examples(net, loss, validation),
        loss,
        optimizer or AdamW(),
        schedule,
        batch,
        seed,
        Budget(epochs, positions, minutes),
        is_value if keep_best is None else keep_best,
    )
    return training.run(progress)


def _examples(net: Network, loss: Loss, data: Dataset | tuple[Any, Any]) -> Examples:
    if isinstance(data, Dataset):
        return go_examples(data, net.input_shape, net.output_shape)
    inputs, targets = net.checked_samples(net.checked_finite(data[0]), data[1], loss)
    return Examples(inputs, targets, np.arange(len(inputs)))
