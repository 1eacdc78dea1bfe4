import numpy as np
import pytest

from gonet.data.load import load_dataset
from gonet.data.tensors import dataset_from_arrays
from gonet.errors import GonetError

PLANES = np.random.default_rng(0).integers(2, size=(6, 48, 7, 9), dtype=np.uint8)
MOVES = np.array([0, 1, 9, 20, 61, 62])
OUTCOMES = np.array([1, -1, 1, -1, 0, 1])
ONE_HOT = np.eye(63)[MOVES]


def save_folder(path, **arrays):
    path.mkdir()
    for name, array in arrays.items():
        np.save(path / f"{name}.npy", array)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float16, np.float32, np.float64])
@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 2, 3, 1)])
def test_planes_are_used_as_given(dtype, axes):
    planes = PLANES.astype(dtype).transpose(axes).copy()
    dataset = dataset_from_arrays(planes, moves=MOVES)
    assert (dataset.shape, dataset.packed, dataset.inputs.dtype) == ((48, 7, 9), False, dtype)
    assert np.shares_memory(dataset.inputs, planes) and np.array_equal(dataset.planes(range(6)), PLANES)


@pytest.mark.parametrize(
    "moves",
    [
        MOVES.tolist(),
        MOVES.astype(np.float32)[:, None],
        np.stack(np.divmod(MOVES, 9), axis=1).astype(np.uint8),
        ONE_HOT,
        ONE_HOT.astype(bool).reshape(6, 7, 9),
        np.eye(64, dtype=np.uint8)[MOVES],  # with an unused column for passes
    ],
)
def test_every_form_of_move_label(moves):
    assert dataset_from_arrays(PLANES, moves=moves).moves.tolist() == MOVES.tolist()


def test_small_integer_pairs_do_not_overflow():
    pairs = np.array([[18, 18]], np.uint8)
    assert dataset_from_arrays(np.zeros((1, 4, 19, 19)), moves=pairs).moves.tolist() == [360]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"planes": PLANES[:, 0]}, r"\(6, 7, 9\): give \(positions"),
        ({"planes": PLANES[:0]}, "empty"),
        ({"planes": np.zeros((6, 9, 9, 9))}, "first or last"),
        ({"planes": PLANES * np.nan}, "NaN"),
        ({"planes": PLANES.astype(str)}, "type"),
        ({"moves": None}, "no labels"),
        ({"moves": MOVES[:5]}, "for 6 positions"),
        ({"moves": MOVES + 1}, "label 63 at position 5, out of range"),
        ({"moves": MOVES - 1}, "label -1 at position 0"),
        ({"moves": MOVES + 0.5}, "whole numbers"),
        ({"moves": np.full((6, 2), 7)}, "row 7"),
        ({"moves": np.zeros((6, 3))}, "pairs"),
        ({"moves": ONE_HOT / 2}, "not one-hot"),
        ({"moves": np.eye(64)[MOVES + 1]}, "leave out passes"),
        ({"outcomes": OUTCOMES > 0}, "a loss or a draw"),
        ({"outcomes": OUTCOMES * 6.5}, "out of range"),
        ({"outcomes": OUTCOMES * np.nan}, "out of range"),
        ({"outcomes": np.ones((6, 2))}, "one value a position"),
        ({"black_to_move": OUTCOMES}, "0 and 1"),
        ({"games": [1, 2]}, "for 6 positions"),
    ],
)
def test_wrong_or_ambiguous_tensors_name_the_cause(changes, message):
    with pytest.raises(GonetError, match=message):
        dataset_from_arrays(**({"planes": PLANES, "moves": MOVES} | changes))


@pytest.mark.parametrize(
    ("save", "is_mapped"), [(np.savez, True), (np.savez_compressed, False), (save_folder, True)]
)
@pytest.mark.parametrize("order", "CF")
def test_files_give_the_same_data_set_as_arrays(tmp_path, save, is_mapped, order):
    labels = {"moves": MOVES, "outcomes": OUTCOMES, "games": list("aabbcc"), "black_to_move": [1, 0] * 3}
    path = tmp_path / ("folder" if save is save_folder else "data.npz")
    save(path, **labels, planes=np.asarray(PLANES, order=order))
    dataset = load_dataset(path)
    assert isinstance(dataset.inputs, np.memmap) == is_mapped and np.array_equal(dataset.inputs, PLANES)
    assert dataset.fingerprint == dataset_from_arrays(PLANES, **labels).fingerprint
    assert dataset.fingerprint != dataset_from_arrays(PLANES[::-1], **labels).fingerprint


def test_a_file_can_say_which_axis_holds_the_planes(tmp_path):
    planes = np.arange(125).reshape(1, 5, 5, 5)
    np.savez(tmp_path / "a.npz", planes=planes, moves=[0], channels_last=True)
    assert np.array_equal(load_dataset(tmp_path / "a.npz").inputs[0, 1], planes[0, :, :, 1])


class Trap:
    def __reduce__(self):
        return pytest.fail, ("the file was unpickled",)


@pytest.mark.parametrize("save", [np.savez, save_folder])
@pytest.mark.parametrize("name", ["planes", "moves"])
def test_nothing_is_unpickled(tmp_path, save, name):
    save(tmp_path / "a.npz", **({"planes": PLANES, "moves": MOVES} | {name: np.array([Trap()])}))
    with pytest.raises(GonetError, match="Python objects"):
        load_dataset(tmp_path / "a.npz")


def test_wrong_files_get_one_line(tmp_path):
    np.savez(tmp_path / "names.npz", x=PLANES, y=MOVES)
    np.save(tmp_path / "planes.npy", PLANES)
    (tmp_path / "cut.npz").write_bytes((tmp_path / "names.npz").read_bytes()[:500])
    for name, message in [
        ("names.npz", r"\['x', 'y'\]"),
        ("planes.npy", "single array"),
        ("cut.npz", "damaged"),
    ]:
        with pytest.raises(GonetError, match=message):
            load_dataset(tmp_path / name)
