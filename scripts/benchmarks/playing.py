"""Moves and games a second, with the bundled network."""

import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

import gonet
from gonet.backend import Backend
from gonet.data.load import STARTER_GAMES
from gonet.play import History, Player, analyze, load_evaluator, self_play


def play(args: Namespace, backend: Backend) -> Iterator[str]:
    """With the bundled network."""
    evaluator, game = load_evaluator(backend=backend, seed=0), next(gonet.read_games(STARTER_GAMES))
    forward, in_network = evaluator.model.outputs, [0.0]

    def timed(*arguments: Any) -> Any:
        started = time.perf_counter()
        outputs = forward(*arguments)
        in_network[0] += time.perf_counter() - started
        return outputs

    Player(evaluator, 32).choose(History())  # compiles
    for visits, stride in ((1, 1), (200, 10), (1600, 60)):
        positions = [History.of(game, turns) for turns in range(0, 200, stride)]
        player, in_network[0], started = Player(evaluator, visits, resigns=False), 0.0, time.perf_counter()
        with patch.object(evaluator.model, "outputs", timed):
            for history in positions:
                player.choose(history)
        took = time.perf_counter() - started
        yield (
            f"--visits {visits}: {len(positions) / took:,.2f} moves and {len(positions) * visits / took:,.0f}"
            f" visits a second; the network takes {in_network[0] / took:.0%}"
        )
    games, started = 512 if backend.is_gpu else 32, time.perf_counter()
    with tempfile.TemporaryDirectory() as out:
        moves = self_play(evaluator, games, out)
    took = time.perf_counter() - started
    yield f"self-play of {games} games: {games / took:,.2f} games and {moves / took:,.0f} moves a second"
    started = time.perf_counter()
    analyze(game, evaluator)
    yield f"a review of {len(game.turns)} moves: {time.perf_counter() - started:.1f} s"
