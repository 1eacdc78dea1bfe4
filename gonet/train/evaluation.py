"""How well a network predicts positions."""

from collections.abc import Iterator

import numpy as np
from tqdm import tqdm

from gonet.data.batches import Batch, Draw, Examples, go_examples
from gonet.data.dataset import Dataset
from gonet.errors import GonetError
from gonet.go.encoding import STATE_IS_LEGAL
from gonet.nn import Loss, Network
from gonet.nn.losses import log_softmax

BATCH = 512


def evaluate(
    net: Network,
    dataset: Dataset,
    *,
    positions: int | None = None,
    symmetries: int = 1,
    progress: bool = False,
) -> dict[str, float]:
    """For a policy, `top1`, `top5` and `loss`, over legal moves where the planes are gonet's own. For a value
    net, `value_mse`, `constant_mse` (that of the best constant guess) and `accuracy` (the winner is right).

    `positions` takes a sample that is even over all the games. With `symmetries=8`, the prediction is the mean
    over the board's turns and mirror images.
    """
    if symmetries not in (1, 8):
        raise GonetError(f"cannot average over {symmetries} symmetries: choose 1 or 8")
    examples = go_examples(dataset, net.input_shape, net.output_shape)
    return go_metrics(
        net, examples.sample(positions) if positions is not None else examples, symmetries, progress
    )


def go_metrics(
    net: Network, examples: Examples, symmetries: int = 1, progress: bool = False
) -> dict[str, float]:
    score = _policy_scores if examples.targets_are_points else _value_scores
    totals: dict[str, float] = {}
    with tqdm(
        total=len(examples),
        unit=" positions",
        unit_scale=True,
        leave=False,
        disable=None if progress else True,
    ) as bar:
        for rows, outputs in _outputs(net, examples, min(symmetries, len(examples.point_maps))):
            for name, values in score(examples, rows, outputs.astype(np.float64)).items():
                totals[name] = totals.get(name, 0) + float(values.sum())
            bar.update(len(rows))
    metrics = {name: total / len(examples) for name, total in totals.items()}
    if not examples.targets_are_points:
        metrics["constant_mse"] = float(np.var(examples.targets[examples.rows], dtype=np.float64))
    return {**metrics, "positions": len(examples)}


def loss_metrics(net: Network, examples: Examples, loss: Loss) -> dict[str, float]:
    """For plain arrays: the mean loss, and the share of samples that are right."""
    total = hits = 0.0
    for rows, (outputs,) in _outputs(net, examples, 1):
        y, targets = np.moveaxis(outputs, 1, -1), examples.targets[rows]
        total += float(loss.measure(np, y, targets)[0].sum())
        hits += float(loss.hits(np, y, targets).sum())
    return {"loss": total / len(examples), "accuracy": hits / len(examples), "positions": len(examples)}


def _outputs(net: Network, examples: Examples, symmetries: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Stored rows, and the outputs (symmetries, rows, ...) for each turned input."""
    size = min(BATCH // symmetries, len(examples))
    batch = Batch(examples, size * symmetries, net.backend, examples.targets.dtype)
    for start in range(0, len(examples), size):
        rows = examples.rows[start : start + size]
        # The buffers are of one size, so a short last batch is filled out. The network never sees the filler.
        filled = np.resize(rows, size)
        batch.send(batch.stage(Draw(filled.repeat(symmetries), np.tile(np.arange(symmetries), size))))
        outputs = net.outputs(len(rows) * symmetries, batch.load)
        yield rows, outputs.reshape(len(rows), symmetries, *net.output_shape).swapaxes(0, 1)


def _policy_scores(examples: Examples, rows: np.ndarray, scores: np.ndarray) -> dict[str, np.ndarray]:
    scores = np.take_along_axis(scores, examples.point_destinations[: len(scores), None], axis=2)
    played = np.arange(len(rows)), examples.targets[rows]
    if examples.packed:
        legal = STATE_IS_LEGAL[examples.inputs[rows]]
        legal[played] = True  # under a record's own rules, whatever gonet's say
        scores = np.where(legal, scores, -np.inf)
    log_probabilities = np.logaddexp.reduce(log_softmax(np, scores), axis=0) - np.log(len(scores))
    of_played = log_probabilities[played]
    # A tie counts against the move, and so does a NaN: a network that says nothing gets no credit.
    rank = (~(log_probabilities < of_played[:, None])).sum(axis=1)
    return {"top1": rank <= 1, "top5": rank <= 5, "loss": -of_played}


def _value_scores(examples: Examples, rows: np.ndarray, values: np.ndarray) -> dict[str, np.ndarray]:
    value, outcome = values.mean(axis=0), examples.targets[rows]
    return {"value_mse": (value - outcome) ** 2, "accuracy": value * outcome > 0}
