"""Play through the Go Text Protocol, in Sabaki, Lizzie or any other controller."""

import argparse
import io
import sys

from gonet.cli.models import add_model_arguments, evaluator_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--visits",
        type=int,
        metavar="N",
        help="for each move; 1 is the bare policy (default: 200, given a value)",
    )
    add("--no-resign", action="store_true", help="play lost games to the end")
    add_model_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from gonet.play import Player
    from gonet.play.gtp_channel import Channel
    from gonet.play.gtp_engine import Engine

    player = Player(evaluator_from(args), args.visits, not args.no_resign)
    # Unbuffered, as Python cannot shut down while a thread waits inside a buffered standard input.
    channel = Channel(io.FileIO(sys.stdin.fileno(), closefd=False), sys.stdout)
    channel.serve(Engine(player, channel).commands)
