"""A network at work on Go positions."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gonet.backend import Array, Backend
from gonet.errors import GonetError
from gonet.go.encoding import AREA_KOMI, LEGAL_PLANES, PLANE_NAMES, STATE_IS_LEGAL, STATE_PLANES, game_planes
from gonet.go.symmetry import destinations as destinations_of
from gonet.go.symmetry import symmetries as point_maps
from gonet.heads import Heads, move_log_probabilities
from gonet.nn import Layer, Network, model_file

BUNDLED = "bundled"
BUNDLED_FILE = Path(__file__).with_name("bundled.safetensors")


class Assessment(NamedTuple):
    """Either is None if the network has no such head."""

    policy: Any  # (points,) or (N, points): probabilities, which are 0 for illegal moves
    value: Any  # a float or (N,): from -1 (the player to move loses) to +1


class Model(Network):
    """A `Network` that knows what its outputs mean in Go."""

    @cached_property
    def heads(self) -> Heads:
        return Heads.of(self.input_shape, self.output_shape)

    def assess(
        self,
        positions: Any,
        *,
        komi: ArrayLike = AREA_KOMI,
        black_to_move: ArrayLike | None = None,
        symmetries: int = 1,
    ) -> Assessment:
        """Move probabilities and the value, for a `Board`, a list of boards, or planes (N, 48, size, size).

        Planes do not show whose move it is, so a value head that was told needs `black_to_move` with them.
        `symmetries=8` takes the mean over the board's turns and mirror images. Raises GonetError.
        """
        if hasattr(positions, "codes"):
            policy, value = self.assess([positions], komi=komi, symmetries=symmetries)
            return Assessment(
                None if policy is None else policy[0], None if value is None else float(value[0])
            )
        if isinstance(positions, list | tuple) and positions and hasattr(positions[0], "codes"):
            for size in {board.size for board in positions}:
                self.added_planes((len(PLANE_NAMES), size, size))
            stored = np.stack([board.codes() for board in positions])
            black_to_move = [board.to_move == "B" for board in positions]
        else:
            stored = np.asarray(positions)
            if stored.ndim != 4 or not len(stored) or stored.dtype.kind not in "biuf":
                raise GonetError(
                    f"the positions are {stored.dtype} {stored.shape}: give boards, or planes (N, C, H, W)"
                )
        turns = np.arange(checked_symmetries(symmetries, self.input_shape))[:, None]
        return self.assess_turned(
            stored, np.broadcast_to(turns, (len(turns), len(stored))), black_to_move, komi
        )

    def assess_turned(
        self, stored: np.ndarray, turns: np.ndarray, black_to_move: ArrayLike | None, komi: ArrayLike
    ) -> Assessment:
        """`assess` for packed codes (N, points) or planes, as the mean over symmetries `turns` (S, N)."""
        heads, is_packed, maps = self.heads, stored.ndim == 2, point_maps(*self.input_shape[1:])
        added = self.added_planes(
            (len(PLANE_NAMES), *self.input_shape[1:]) if is_packed else stored.shape[1:]
        )
        if added and black_to_move is None:
            raise GonetError("this network is told whose move it is: give black_to_move= with the planes")
        try:
            sides = np.broadcast_to(np.asarray(black_to_move, bool), len(stored))
            constants = game_planes(sides, np.broadcast_to(np.asarray(komi, float), len(stored)))[:, :added]
        except ValueError:
            raise GonetError(
                f"komi and black_to_move need one value, or one for each of {len(stored)} positions"
            ) from None
        planes = stored if is_packed else stored.reshape(*stored.shape[:2], -1).transpose(0, 2, 1)
        rows, flat_turns = np.tile(np.arange(len(stored)), len(turns)), turns.ravel()

        def load(part: slice, x: Array) -> None:
            turned = planes[rows[part, None], maps[flat_turns[part]]]
            x = x.reshape(len(x), heads.points, -1)
            x[:, :, : x.shape[2] - added] = self.backend.to_device(
                STATE_PLANES[turned] if is_packed else turned
            )
            if added:
                x[:, :, -added:] = self.backend.to_device(constants[rows[part], None])

        outputs = self.outputs(turns.size, load).reshape(*turns.shape, -1)
        policy = None
        if heads.policy:
            destinations = destinations_of(*self.input_shape[1:])[turns]
            policy = np.exp(
                move_log_probabilities(outputs[..., : heads.points], destinations, _legal(planes))
            )
        return Assessment(policy, outputs[..., -1].mean(axis=0) if heads.value else None)

    def added_planes(self, shape: tuple[int, ...]) -> int:
        """How many more it takes than positions of this shape have. Raises GonetError for the wrong shape."""
        added = self.input_shape[0] - shape[0]
        if shape[1:] != self.input_shape[1:] or not 0 <= added <= 2 * self.heads.value:
            raise GonetError(
                f"the positions are {shape}, but the network takes {self.input_shape}: use another network"
            )
        return added


def _legal(planes: np.ndarray) -> np.ndarray | None:
    """From codes (N, points) or planes (N, points, C). None for planes that are not laid out as gonet's."""
    if planes.ndim == 2:
        return STATE_IS_LEGAL[planes]
    if planes.shape[2] < len(PLANE_NAMES) or not (planes[:, :, PLANE_NAMES.index("ones")] == 1).all():
        return None
    return planes[:, :, LEGAL_PLANES].max(axis=2) > 0


def checked_symmetries(symmetries: int, input_shape: tuple[int, ...]) -> int:
    """An oblong board has only four."""
    if symmetries not in (1, 8):
        raise GonetError(f"cannot average over {symmetries} symmetries: choose 1 or 8")
    return min(symmetries, len(point_maps(*input_shape[1:])))


def load_model(
    path: str | os.PathLike[str] = BUNDLED,
    backend: str | Backend | None = None,
    precision: str = "auto",
    layers: Sequence[type[Layer]] = (),
) -> Model:
    """Opens a model file, a run's folder, or "bundled". `layers` are any classes of your own that it uses.

    Raises GonetError.
    """
    stored_layers, input_shape, weights = model_file.read(BUNDLED_FILE if path == BUNDLED else path, layers)
    return Model(stored_layers, input_shape, backend=backend, precision=precision, weights=weights)
