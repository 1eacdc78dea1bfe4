"""How well a network predicts positions."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from tqdm import tqdm

from gonet.data.batches import Batch
from gonet.data.dataset import Dataset
from gonet.data.examples import Draw, Examples, GoExamples, go_examples
from gonet.errors import GonetError
from gonet.go.encoding import STATE_IS_LEGAL
from gonet.heads import move_log_probabilities
from gonet.model import checked_symmetries
from gonet.nn import Loss, Network
from gonet.ranks import ALONE, Ranks

BATCH = 512
STAGE_MOVES, STAGES = 50, ("1-50", "51-100", "101-150", "151-200", "201+")
# What each head's scores add up to. The first is a count.
POLICY_SUMS = ("moves", "top1", "top5", "loss")
VALUE_SUMS = ("labelled", "value_mse", "winner", "outcomes", "squares")


def evaluate(
    net: Network,
    dataset: Dataset,
    *,
    positions: int | None = None,
    symmetries: int = 1,
    by_stage: bool = False,
    progress: bool = False,
    ranks: Ranks = ALONE,
) -> dict[str, Any]:
    """For a policy, `top1`, `top5` and `loss`, over legal moves where the planes are gonet's own. For a value
    net, `value_mse`, `constant_mse` (that of the best constant guess) and `winner` (it is right).
    A net with both heads gets all of these.

    `positions` takes an even sample of all the games. With `symmetries=8`, the prediction is the mean
    over the board's turns and mirror images. `by_stage` adds `stages`: the same for each 50 moves of a game.
    """
    if by_stage and not dataset.packed:
        raise GonetError("tensors do not tell the stage of the game: give game records")
    examples = go_examples(dataset, net.input_shape, net.output_shape)
    sample = examples if positions is None else examples.sample(positions)
    return go_metrics(net, sample, checked_symmetries(symmetries, net.input_shape), by_stage, progress, ranks)


def go_metrics(
    net: Network,
    examples: GoExamples,
    symmetries: int = 1,
    by_stage: bool = False,
    progress: bool = False,
    ranks: Ranks = ALONE,
) -> dict[str, Any]:
    heads, own = examples.heads, replace(examples, rows=examples.rows[ranks.share_of(len(examples))])
    names = POLICY_SUMS * heads.policy + VALUE_SUMS * heads.value
    sums = np.zeros((len(STAGES), len(names)))
    hidden = None if progress and ranks.is_leader else True  # None: unless there is a terminal
    with tqdm(total=len(own), unit=" positions", unit_scale=True, leave=False, disable=hidden) as bar:
        for rows, outputs in _outputs(net, own, symmetries) if len(own) else ():
            outputs = outputs.astype(np.float64)
            scores = _policy_scores(examples, rows, outputs[..., : heads.points]) if heads.policy else []
            scores += _value_scores(examples.outcomes_of(rows), outputs[..., -1]) if heads.value else []
            moves_before = examples.moves_before(rows) if by_stage else np.zeros(len(rows), int)
            np.add.at(
                sums, np.minimum(moves_before // STAGE_MOVES, len(STAGES) - 1), np.stack(scores, axis=1)
            )
            bar.update(len(rows))
    ranks.add_up(sums)

    def means(row: np.ndarray) -> dict[str, Any]:
        total = dict(zip(names, row.tolist(), strict=True))
        metrics = {name: total[name] / total["moves"] for name in POLICY_SUMS[1:] * heads.policy}
        if labelled := total.get("labelled"):
            metrics |= {name: total[name] / labelled for name in ("value_mse", "winner")}
            metrics["constant_mse"] = total["squares"] / labelled - (total["outcomes"] / labelled) ** 2
        return metrics | {"positions": int(row[0])}

    stages = {stage: means(row) for stage, row in zip(STAGES, sums, strict=True) if row[0]}
    return means(sums.sum(axis=0)) | ({"stages": stages} if by_stage else {})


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
    batch = Batch(examples, size * symmetries, net.backend, net.backend.dtype)
    for start in range(0, len(examples), size):
        rows = examples.rows[start : start + size]
        # The buffers are of one size, so a short last batch is filled out. The network never sees the filler.
        filled = np.resize(rows, size)
        turns = np.tile(np.arange(symmetries), size)
        batch.send(batch.stage(Draw(filled.repeat(symmetries), turns, np.zeros(len(turns), bool))))
        outputs = net.outputs(len(rows) * symmetries, batch.load)
        yield rows, outputs.reshape(len(rows), symmetries, *net.output_shape).swapaxes(0, 1)


def _policy_scores(examples: GoExamples, rows: np.ndarray, scores: np.ndarray) -> list[np.ndarray]:
    played, legal = (np.arange(len(rows)), examples.targets[rows]), None
    if examples.packed:
        legal = STATE_IS_LEGAL[examples.inputs[rows]]
        legal[played] = True  # under a record's own rules, whatever gonet's say
    log_probabilities = move_log_probabilities(
        scores, examples.point_destinations[: len(scores), None], legal
    )
    of_played = log_probabilities[played]
    # A tie counts against the move, and so does a NaN: a network that says nothing gets no credit.
    rank = (~(log_probabilities < of_played[:, None])).sum(axis=1)
    return [np.ones(len(rows)), rank <= 1, rank <= 5, -of_played]


def _value_scores(outcomes: np.ndarray, values: np.ndarray) -> list[np.ndarray]:
    value, labelled = values.mean(axis=0), outcomes != 0
    errors = np.where(labelled, value - outcomes, 0)
    return [labelled, errors**2, value * outcomes > 0, outcomes, outcomes**2]
