"""The user's own arrays as a data set. What could be read in two ways is refused, never guessed."""

import logging

import numpy as np
from numpy.typing import ArrayLike

from gonet.data.dataset import Dataset, all_rows, fingerprint_of, spread_blocks
from gonet.errors import GonetError

logger = logging.getLogger(__name__)

BOARD_SIDES = range(5, 26)  # only to tell a board's axes from the planes' axis
ONE_HOT_ROWS = 1 << 14  # looked at in one go


def dataset_from_arrays(
    planes: ArrayLike,
    moves: ArrayLike | None = None,
    outcomes: ArrayLike | None = None,
    games: ArrayLike | None = None,
    black_to_move: ArrayLike | None = None,
    *,
    channels_last: bool | None = None,
) -> Dataset:
    """A data set over `planes`, which are used as given and not copied.

    planes          (N, C, H, W) or (N, H, W, C); `channels_last` says which if the shape does not
    moves           N indices `row * W + column`, (row, column) pairs, or one-hot rows or boards
    outcomes        N results for the player to move, from -1 to +1; 0 is no label
    games           N numbers or names of games, so that a split keeps each game on one side
    black_to_move   N booleans

    Raises GonetError, with the cause and the fix, for a wrong shape, type or value.
    """
    inputs = _channels_first(_numbers("planes", planes), channels_last)
    count, channels, height, width = inputs.shape
    if moves is None and outcomes is None:
        raise GonetError("the planes have no labels: add 'moves', 'outcomes' or both")
    if inputs.dtype.kind == "f" and not all(np.isfinite(block).all() for block in spread_blocks(inputs)):
        raise GonetError("'planes' holds NaN or infinity: replace them with numbers")
    labels = None if moves is None else _move_labels(_numbers("moves", moves), count, height, width)
    results = (
        None if outcomes is None else _outcomes(_column("outcomes", _numbers("outcomes", outcomes), count))
    )
    colours = None if black_to_move is None else _colours(_numbers("black_to_move", black_to_move), count)
    starts, keys = (None, None) if games is None else _game_runs(_column("games", np.asarray(games), count))
    return Dataset(
        inputs=inputs,
        packed=False,
        shape=(channels, height, width),
        moves=labels,
        outcomes=results,
        black_to_move=colours,
        rows=all_rows(count),
        fingerprint=fingerprint_of(inputs, labels, results, colours, starts, keys),
        game_starts=starts,
        game_keys=keys,
    )


def _numbers(name: str, values: ArrayLike) -> np.ndarray:
    try:
        array = np.asanyarray(values)
    except ValueError:
        raise GonetError(f"the rows of '{name}' differ in shape: give one rectangular array") from None
    if array.dtype.kind not in "biuf":
        raise GonetError(f"'{name}' has the type {array.dtype}: give booleans, integers or floats")
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def _check_length(name: str, values: np.ndarray, count: int) -> None:
    if values.shape[:1] != (count,):
        raise GonetError(
            f"'{name}' has the shape {values.shape} for {count} positions: give one row for each"
        )


def _column(name: str, values: np.ndarray, count: int) -> np.ndarray:
    _check_length(name, values, count)
    if values.size != count:
        raise GonetError(f"'{name}' has the shape {values.shape}: give one value a position, ({count},)")
    return np.asarray(values).reshape(count)


def _channels_first(planes: np.ndarray, channels_last: bool | None) -> np.ndarray:
    if planes.ndim != 4:
        raise GonetError(f"'planes' has the shape {planes.shape}: give (positions, planes, height, width)")
    if not planes.size:
        raise GonetError(f"'planes' is empty, with the shape {planes.shape}: give at least one position")
    if channels_last is None:
        # The likelier board is the one with a board's sides, and after that the square one.
        first, last = (
            (height in BOARD_SIDES and width in BOARD_SIDES, height == width)
            for height, width in (planes.shape[2:], planes.shape[1:3])
        )
        if first == last:
            raise GonetError(
                f"'planes' has the shape {planes.shape}, which could have its planes first or last: "
                "say which with channels_last=False or True (in a file, an array of that name)"
            )
        channels_last = last > first
        if channels_last:
            logger.info("Reading planes of shape %s as (positions, height, width, planes)", planes.shape)
    return planes.transpose(0, 3, 1, 2) if channels_last else planes


def _move_labels(moves: np.ndarray, count: int, height: int, width: int) -> np.ndarray:
    _check_length("moves", moves, count)
    points = height * width
    if moves.shape[1:] in ((), (1,)):
        indices = moves.reshape(count)
    elif moves.shape[1:] == (2,):
        indices = _whole_below(moves[:, 0], height, "row") * width + _whole_below(
            moves[:, 1], width, "column"
        )
    elif moves.shape[1:] in (
        (points,),
        (points + 1,),
        (height, width),
        (1, height, width),
        (height, width, 1),
    ):
        indices = np.concatenate([_hot_indices(moves, first) for first in range(0, count, ONE_HOT_ROWS)])
    else:
        raise GonetError(
            f"'moves' has the shape {moves.shape}: on a {height}x{width} board give indices ({count},), "
            f"(row, column) pairs ({count}, 2) or one-hot rows ({count}, {points})"
        )
    return _whole_below(indices, points, "label")


def _whole_below(values: np.ndarray, limit: int, what: str) -> np.ndarray:
    if values.dtype.kind == "b":
        raise GonetError("'moves' holds booleans that are not one-hot rows: give whole numbers")
    is_good = (values >= 0) & (values < limit)
    if values.dtype.kind == "f":
        is_good &= values == np.floor(values)
    if not is_good.all():
        row = int(is_good.argmin())
        raise GonetError(
            f"'moves' has the {what} {values[row]} at position {row}, out of range: "
            f"give whole numbers from 0 to {limit - 1}, and leave out passes"
        )
    return np.asarray(values, np.int32)


def _hot_indices(moves: np.ndarray, first: int) -> np.ndarray:
    block = moves[first : first + ONE_HOT_ROWS]
    block = block.reshape(len(block), -1)
    is_one_hot = (np.count_nonzero(block, axis=1) == 1) & (block.max(axis=1) == 1)
    if not is_one_hot.all():
        raise GonetError(
            f"'moves' is not one-hot at position {first + is_one_hot.argmin()}: give a single 1 among zeros "
            "(take the argmax of probabilities, and leave out passes)"
        )
    return block.argmax(axis=1)


def _outcomes(values: np.ndarray) -> np.ndarray:
    outcomes = values.astype(np.float32)
    if not (is_good := np.abs(outcomes) <= 1).all():
        row = int(is_good.argmin())
        raise GonetError(
            f"'outcomes' has {values[row]} at position {row}, out of range: "
            "give +1 where the player to move won and -1 where they lost"
        )
    if outcomes.min() >= 0 and outcomes.any() and not (outcomes == 1).all():
        raise GonetError(
            "'outcomes' runs from 0 to 1, where 0 could be a loss or a draw: "
            "give -1 for a loss (2 * outcomes - 1)"
        )
    return outcomes


def _colours(values: np.ndarray, count: int) -> np.ndarray:
    values = _column("black_to_move", values, count)
    if not ((values == 0) | (values == 1)).all():
        raise GonetError(
            "'black_to_move' holds values other than 0 and 1: give True for Black, False for White"
        )
    return values.astype(bool)


def _game_runs(games: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`game_starts` and `game_keys`. A game whose rows are scattered is several runs with one key."""
    if games.dtype.kind == "O":  # names, as pandas holds them
        games = games.astype(str)
    if games.dtype.kind == "f" and np.isnan(games).any():
        raise GonetError("'games' holds NaN: give every position the number or name of its game")
    starts = np.concatenate([[0], np.flatnonzero(games[1:] != games[:-1]) + 1])
    names, numbers = np.unique(games[starts], return_inverse=True)
    # RandomState's stream is frozen, so a split never changes with NumPy's version.
    keys = np.random.RandomState(0).permutation(len(names)).astype(np.uint64)
    return np.append(starts, len(games)), keys[numbers]
