"""The options that choose among game records, shared by the commands that read them."""

import argparse

from gonet.data.filters import Filters


def add_filter_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("choosing among game records")
    group.add_argument("--min-rank", metavar="RANK", help="both players at least this strong: 5k, 6d, 1p")
    group.add_argument("--no-handicap", action="store_true", help="leave out handicap games")
    group.add_argument("--size", type=int, metavar="N", help="the board size (default: the commonest)")
    group.add_argument("--min-moves", type=int, metavar="N", help="leave out games with fewer moves")


def filters_from(args: argparse.Namespace) -> Filters:
    return Filters(
        min_rank=args.min_rank, no_handicap=args.no_handicap, size=args.size, min_moves=args.min_moves or 0
    )
