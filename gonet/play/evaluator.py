"""A policy and a value, from one network or from two."""

import os

import numpy as np
from numpy.typing import ArrayLike

from gonet.backend import Backend, get_backend
from gonet.errors import GonetError
from gonet.go.board import Board
from gonet.go.encoding import PLANE_NAMES
from gonet.go.rules import MAX_SIZE, MIN_SIZE
from gonet.model import BUNDLED, Assessment, Model, load_model
from gonet.play.manners import STATE_IS_PLAYABLE


class Evaluator:
    """`value` takes the place of the model's own value head. Without a `seed`, every run differs."""

    def __init__(self, model: Model, value: Model | None = None, seed: int | None = None) -> None:
        if not model.heads.policy:
            raise GonetError("the model is a value net: give a policy net, and this one as --value")
        if value and not value.heads.value:
            raise GonetError("the model given as --value has no value head: give a value net")
        if seed is not None and seed < 0:
            raise GonetError(f"the seed is {seed}: it must be 0 or more")
        self.size = model.input_shape[1]
        if not MIN_SIZE <= self.size <= MAX_SIZE:
            raise GonetError(
                f"the model takes {model.input_shape}: play needs a board of {MIN_SIZE} to {MAX_SIZE}"
            )
        for net in filter(None, (model, value)):
            net.added_planes((len(PLANE_NAMES), self.size, self.size))
            if not np.isfinite(net.get_parameters()).all():
                raise GonetError("the model's weights are not all finite: use another")
        self.model, self.value = model, value
        self.has_value = bool(value) or model.heads.value
        self.rng = np.random.default_rng(seed)

    def assess(
        self,
        codes: np.ndarray,
        black_to_move: ArrayLike,
        komi: ArrayLike,
        valued: bool = True,
        thorough: bool = False,
    ) -> Assessment:
        """Each position under a random symmetry, or if `thorough` as the mean of all eight.

        The policy covers only the playable moves, if any.
        """
        turns = np.indices((8, len(codes)))[0] if thorough else self.rng.integers(8, size=(1, len(codes)))
        policy, value = self.model.assess_turned(codes, turns, black_to_move, komi)
        if self.value and valued:
            value = self.value.assess_turned(codes, turns, black_to_move, komi).value
        policy = np.maximum(policy, 1e-30) * STATE_IS_PLAYABLE[codes]
        return Assessment(policy / np.maximum(policy.sum(axis=1, keepdims=True), 1e-37), value)

    def assess_board(self, board: Board, komi: float) -> Assessment:
        """Over all legal moves, as the mean of the eight symmetries."""
        self.check_size(board.size)
        policy, value = self.model.assess(board, komi=komi, symmetries=8)
        return Assessment(
            policy, self.value.assess(board, komi=komi, symmetries=8).value if self.value else value
        )

    def check_size(self, size: int) -> None:
        if size != self.size:
            raise GonetError(
                f"the board is {size}x{size}, but the model is for {self.size}x{self.size}: "
                "train one on games of that size"
            )

    def require_value(self, purpose: str) -> None:
        if not self.has_value:
            raise GonetError(f"{purpose} needs a value, and the model is a policy net: add --value MODEL")


def load_evaluator(
    model: str | os.PathLike[str] = BUNDLED,
    value: str | os.PathLike[str] | None = None,
    backend: str | Backend | None = None,
    precision: str = "auto",
    seed: int | None = None,
) -> Evaluator:
    """Raises GonetError."""
    device = get_backend(backend, precision)
    return Evaluator(load_model(model, device), None if value is None else load_model(value, device), seed)
