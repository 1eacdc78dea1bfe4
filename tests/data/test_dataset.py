import numpy as np
import pytest

from gonet.data import dataset as dataset_module
from gonet.data.load import load_dataset
from gonet.data.tensors import dataset_from_arrays
from gonet.errors import GonetError


def numbered(count, **labels):
    """Each position's planes hold its row number."""
    planes = np.broadcast_to(np.arange(count).reshape(-1, 1, 1, 1), (count, 1, 5, 5))
    return dataset_from_arrays(planes, **({"moves": np.zeros(count, int)} | labels))


def test_records_split_by_game_without_copying(games):
    dataset = load_dataset(games)
    train, test = dataset.split(0.25)
    train_games, test_games = (
        set(np.searchsorted(dataset.game_starts, s.rows, "right")) for s in (train, test)
    )
    assert (len(train_games), len(test_games)) == (30, 10) and train_games.isdisjoint(test_games)
    assert sorted([*train.rows, *test.rows]) == list(range(len(dataset)))
    assert train.inputs is test.inputs is dataset.inputs
    assert np.array_equal(dataset.split(0.25)[1].rows, test.rows)


def test_scattered_games_stay_together_and_a_view_splits_again():
    games = np.random.default_rng(0).choice([f"game {number}" for number in range(20)], 1000)
    rest, test = numbered(1000, games=games).split(0.2)
    train, validation = rest.split(0.25)
    names = [set(games[side.rows]) for side in (train, validation, test)]
    assert list(map(len, names)) == [12, 4, 4] and len(set.union(*names)) == 20
    assert np.array_equal(test.planes([0, 5])[:, 0, 0, 0], test.rows[[0, 5]])


def test_without_games_the_tail_is_held_out():
    assert numbered(100).split(0.1)[1].rows.tolist() == list(range(90, 100))
    assert [len(side) for side in numbered(2).split(0.01)] == [1, 1]


@pytest.mark.parametrize(("games", "share"), [([7] * 4, 0.5), (None, 0), (None, 1), (None, float("nan"))])
def test_a_split_with_an_empty_side_is_refused(games, share):
    with pytest.raises(GonetError):
        numbered(4, games=games).split(share)


def test_labelled_keeps_the_rows_that_have_the_label():
    assert numbered(4, outcomes=[1, 0, -1, 0]).labelled("outcomes").rows.tolist() == [0, 2]
    for dataset, label in [
        (numbered(2), "outcomes"),
        (numbered(2, outcomes=[0, 0]), "outcomes"),
        (numbered(2, moves=None, outcomes=[1, -1]), "moves"),
    ]:
        with pytest.raises(GonetError, match="net needs"):
            dataset.labelled(label)


def test_a_sample_covers_every_game_and_favours_no_colour_or_move_number():
    dataset = numbered(100_000)  # as 1,000 games of 100 moves, which an even stride would fall in step with
    games, move_numbers = np.divmod(dataset.sample(1000).rows, 100)
    assert games.tolist() == list(range(1000))
    assert 0.45 < np.mean(move_numbers % 2) < 0.55 and len(set(move_numbers)) > 95
    assert np.array_equal(dataset.sample(1000).rows, dataset.sample(1000).rows)
    assert len(dataset.sample(10**9)) == 100_000


def test_the_fingerprint_of_large_inputs_covers_both_ends(monkeypatch):
    monkeypatch.setattr(dataset_module, "FINGERPRINT_BYTES", 6400)
    inputs, fingerprints = np.zeros((10_000, 25), np.uint8), set()
    for row in (0, -1, 0):
        inputs[row] += 1
        fingerprints.add(dataset_module.fingerprint_of(inputs))
    assert len(fingerprints) == 3
