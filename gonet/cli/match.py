"""Play two models or GTP programs against each other, and report the win rate and Elo."""

import argparse
import json
import math
import os
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from gonet.cli.backend import add_backend_arguments
from gonet.cli.outputs import output_folder
from gonet.errors import GonetError

if TYPE_CHECKING:
    from gonet.play import MatchResult, Player, Program


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "a",
        metavar="A",
        help='a model, `bundled`, or a command line such as "gnugo --mode gtp --chinese-rules"',
    )
    add("b", metavar="B", nargs="?", default="bundled", help="likewise (default: bundled)")
    add("--games", type=int, default=10, help="default: 10")
    add("--out", metavar="DIR", help="a new or empty folder for the games (default: a new one under runs/)")
    add("--size", type=int, help="default: the models', or 19")
    add("--komi", type=float, default=7.5, help="default: 7.5")
    add(
        "--visits",
        type=int,
        default=1,
        metavar="N",
        help="for each move of a model (default: 1, the bare policy)",
    )
    for side in "ab":
        add(f"--visits-{side}", type=int, metavar="N", help=f"for {side.upper()} alone")
        add(f"--value-{side}", metavar="MODEL", help=f"a value net, to go with {side.upper()}")
    add("--no-resign", action="store_true", help="models play lost games to the end")
    add(
        "--referee",
        metavar="COMMAND",
        help="a GTP program to keep the score (default: one that plays, or else the models)",
    )
    add("--timeout", type=float, default=120, metavar="S", help="for each answer of a program (default: 120)")
    add("--seed", type=int, help="for the models (default: a new one each time)")
    add("--json", action="store_true", help="print one JSON object")
    add_backend_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from gonet.play import MatchResult, Program, play_match

    with ExitStack() as programs:
        first, second = (_contestant(args, side, programs) for side in "ab")
        referee = (
            programs.enter_context(closing(Program(args.referee, args.timeout))) if args.referee else None
        )
        out, result = programs.enter_context(output_folder(args.out, "match")), MatchResult()
        try:
            play_match(
                first,
                second,
                args.games,
                out=out,
                size=args.size,
                komi=args.komi,
                referee=referee,
                result=result,
            )
        finally:
            if result.games:
                _report(result, first.name, second.name, out, args.json)
    if result.failures:
        raise GonetError(f"{len(result.failures)} games broke off and do not count; {result.failures[-1]}")


def _contestant(args: argparse.Namespace, side: str, programs: ExitStack) -> "Player | Program":
    from gonet.play import Player, Program, load_evaluator

    text, value, visits = (getattr(args, prefix + side) for prefix in ("", "value_", "visits_"))
    is_model = text == "bundled" or (text.endswith(".safetensors") and len(text.split()) == 1)
    if is_model or (os.path.exists(text) and not _is_program(Path(text))):  # noqa: PTH110 (any length is fine)
        seed = None if args.seed is None else 2 * args.seed + (side == "b")
        visits = args.visits if visits is None else visits
        evaluator = load_evaluator(text, value, args.backend, args.precision, seed)
        return Player(evaluator, visits, not args.no_resign, text + f", {visits} visits" * (visits > 1))
    if value is not None or visits is not None:
        raise GonetError(
            f"{text!r} is no model, so it takes no --value-{side} or --visits-{side}: leave them out"
        )
    return programs.enter_context(closing(Program(text, args.timeout)))


def _is_program(path: Path) -> bool:
    return path.is_file() and path.suffix != ".safetensors" and os.access(path, os.X_OK)


def _report(result: "MatchResult", first: str, second: str, out: Path, as_json: bool) -> None:
    from gonet.play.match import elo

    rate, (low, high) = result.win_rate, result.interval
    if as_json:
        middle, *ends = (rating if math.isfinite(rating) else None for rating in map(elo, (rate, low, high)))
        figures = {"win_rate": rate, "interval": [low, high], "elo": middle, "elo_interval": ends}
        print(json.dumps({"a": first, "b": second, **asdict(result), **figures, "out": str(out)}))
        return
    print(f"{first} against {second}: {result.wins} won, {result.losses} lost, {result.draws} drawn")
    print(f"Win rate {rate:.1%} (95 % interval {low:.1%} to {high:.1%})")
    print(f"Elo {elo(rate):+.0f} ({elo(low):+.0f} to {elo(high):+.0f})")
    print(f"Games: {out}")
