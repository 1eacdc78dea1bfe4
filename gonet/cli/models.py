"""The options that choose the networks to play with."""

import argparse
from typing import TYPE_CHECKING

from gonet.cli.backend import add_backend_arguments

if TYPE_CHECKING:
    from gonet.play import Evaluator


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "model",
        nargs="?",
        default="bundled",
        metavar="MODEL",
        help="two-headed, or a policy net (default: bundled)",
    )
    add("--value", metavar="MODEL", help="a value net, to go with a policy net")
    add("--seed", type=int, help="for repeatable results (default: a new one each time)")
    add_backend_arguments(parser)


def evaluator_from(args: argparse.Namespace) -> "Evaluator":
    from gonet.play import load_evaluator

    return load_evaluator(args.model, args.value, args.backend, args.precision, args.seed)
