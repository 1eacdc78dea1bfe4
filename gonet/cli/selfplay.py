"""Play a policy against itself, many games at once, for new records or the paper's value data."""

import argparse
import time

from gonet.cli.models import add_model_arguments, evaluator_from
from gonet.cli.outputs import output_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--games", type=int, default=100, help="default: 100")
    add("--out", metavar="DIR", help="a new or empty folder (default: a new one under runs/)")
    add(
        "--value-data",
        action="store_true",
        help="play one random move a game, and keep the position after it",
    )
    add("--komi", type=float, default=7.5, help="default: 7.5")
    add("--temperature", type=float, default=0.67, help="lower plays likelier moves (default: 0.67)")
    add("--batch", type=int, help="games at once (default: 64, or 512 on a GPU)")
    add_model_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from gonet.play.selfplay import GAMES_FILE, VALUE_FOLDER, self_play

    evaluator, started = evaluator_from(args), time.monotonic()
    options = {name: getattr(args, name) for name in ("value_data", "komi", "temperature", "batch")}
    with output_folder(args.out, "selfplay") as out:
        moves = self_play(evaluator, args.games, out, progress=True, **options)
    print(f"Played {args.games:,} games of {moves:,} moves in {time.monotonic() - started:.0f} s")
    print(f"Games: {out / GAMES_FILE}" + f"\nValue data: {out / VALUE_FOLDER}" * args.value_data)
