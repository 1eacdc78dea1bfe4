"""Review a game: the best moves and the win rate at each move, and the largest mistakes."""

import argparse
import json
from pathlib import Path

from gonet.cli.models import add_model_arguments, evaluator_from
from gonet.cli.outputs import check_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("game", metavar="GAME.sgf")
    add("--visits", type=int, default=32, metavar="N", help="for each position (default: 32)")
    add("--json", action="store_true", help="print one JSON object in place of the table")
    add("--sgf", metavar="FILE", help="also write the game with comments and variations")
    add("--picture", metavar="FILE", help="also draw the win rate, as .png, .svg or .pdf")
    add_model_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from gonet.data.records import read_game
    from gonet.files import write_atomically
    from gonet.play import analyze
    from gonet.viz.figures import checked_format, save

    for output in (args.sgf, args.picture):
        check_output(output, args.game, args.model, args.value)
    if args.picture:
        checked_format(args.picture)
    analysis = analyze(read_game(args.game), evaluator_from(args), args.visits, progress=True)
    if args.sgf:
        write_atomically(Path(args.sgf), analysis.as_sgf())
    if args.picture:
        save(analysis.picture(), args.picture)
    print(json.dumps(analysis.as_dict()) if args.json else analysis)
