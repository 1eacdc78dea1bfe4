from itertools import islice

import numpy as np
import pytest

import gonet
from gonet.data.batches import Batch
from gonet.data.examples import Draw, go_examples, shuffled_draws
from tests.backends import on
from tests.samples import random_codes


def turned(image, symmetry):
    image = image[..., :: -1 if symmetry & 2 else 1, :: -1 if symmetry & 1 else 1]
    return image.swapaxes(-1, -2) if symmetry & 4 else image


@on("fp32")
@pytest.mark.parametrize("resident", [False, True])
@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(("planes", "outputs"), [(48, 25), (49, 1), (48, 1)])
def test_planes_and_labels_turn_together(backend, resident, packed, planes, outputs):
    codes = data = random_codes()
    if not packed:
        labels = {name: getattr(codes, name) for name in ("moves", "outcomes", "black_to_move")}
        data = gonet.dataset_from_arrays(codes.planes(range(40)), **labels)
    batch = Batch(go_examples(data, (planes, 5, 5), (outputs,)), 8, backend, backend.dtype, resident)
    draw, x = (
        Draw(np.array([3, 39, 0, 7, 7, 21, 8, 30]), np.arange(8), np.zeros(8, bool)),
        backend.xp.empty((8, 5, 5, planes), np.float32),
    )
    batch.send(batch.stage(draw))
    for part in (slice(0, 3), slice(3, 8)):
        batch.load(part, x[part])
    for got, target, row, symmetry in zip(
        backend.to_host(x), backend.to_host(batch.targets), *draw[:2], strict=True
    ):
        assert np.array_equal(got.transpose(2, 0, 1)[:48], turned(codes.planes([row])[0], symmetry))
        assert (got[..., 48:] == codes.black_to_move[row]).all()
        move = turned(np.eye(25)[codes.moves[row]].reshape(5, 5), symmetry).argmax()
        assert target == (move if outputs > 1 else codes.outcomes[row])


@on("fp32")
def test_two_heads_get_the_reply_the_outcome_the_komi_and_hidden_history(backend):
    data, rows = random_codes(), np.arange(40)
    batch = Batch(go_examples(data, (50, 5, 5), (51,)), 40, backend, np.dtype(np.int32))
    batch.send(batch.stage(Draw(rows, rows % 8, rows % 3 == 0)))
    x = backend.xp.empty((40, 5, 5, 50), np.float32)
    batch.load(slice(0, 40), x)
    for row, got, targets in zip(rows, backend.to_host(x), backend.to_host(batch.targets), strict=True):
        planes, black = data.planes([row])[0], data.black_to_move[row]
        if row % 3 == 0:
            planes[4:11], planes[11] = 0, planes[0] + planes[1]
        assert np.array_equal(got.transpose(2, 0, 1)[:48], turned(planes, row % 8))
        komi = np.nan_to_num(data.game_komi[row // 10], nan=6.5)
        np.testing.assert_allclose(
            got[..., 48:], np.tile([black, (-komi if black else komi) / 15], (5, 5, 1)), 1e-6
        )
        labels = [
            turned(np.eye(25)[move].reshape(5, 5), row % 8).argmax() for move in data.moves[row : row + 2]
        ]
        is_answered = row % 10 < 9 and data.black_to_move[row + 1] != black
        assert list(targets) == [labels[0], labels[1] if is_answered else -1, data.outcomes[row]]


def samples(examples, steps, batch=7, seed=0, start=0):
    return np.concatenate(list(islice(shuffled_draws(examples, batch, seed, start, 0.25), steps)), axis=1)


def test_each_epoch_is_a_new_shuffle_of_every_row():
    examples = go_examples(random_codes(rows=700), (48, 5, 5), (25,))
    rows, symmetries, hidden = samples(examples, 200)
    assert sorted(rows[:700]) == sorted(rows[700:]) == list(range(700))
    assert not np.array_equal(rows[:700], rows[700:]) and not np.array_equal(
        rows, samples(examples, 200, seed=1)[0]
    )
    assert abs(np.corrcoef(rows[:700], range(700))[0, 1]) < 0.15  # 4 deviations: the shuffle is global
    assert np.bincount(symmetries, minlength=8).min() > 120 and 0.2 < hidden.mean() < 0.3


@pytest.mark.parametrize("batch", [7, 100])
def test_the_stream_can_be_joined_anywhere(batch):
    examples = go_examples(random_codes(), (48, 5, 5), (25,))
    whole = samples(examples, 30, batch)
    for step in range(29):
        assert np.array_equal(
            samples(examples, 30 - step, batch, start=step * batch), whole[:, step * batch :]
        )


@pytest.mark.parametrize(
    ("inputs", "outputs", "message"),
    [
        ((48, 9, 9), (81,), "takes 9x9 boards, but the data is 5x5"),
        ((47, 5, 5), (25,), "takes 47 planes, but the data has 48"),
        ((49, 5, 5), (25,), "takes 49 planes"),
        ((48, 5, 5), (7,), r"Go needs \(25,\)"),
    ],
)
def test_a_mismatch_is_named(inputs, outputs, message):
    with pytest.raises(gonet.GonetError, match=message):
        go_examples(random_codes(), inputs, outputs)
