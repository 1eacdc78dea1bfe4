"""Measure a model on games that it has not seen."""

import argparse
import json

from gonet.cli.backend import add_backend_arguments
from gonet.cli.filters import add_filter_arguments, filters_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model file, a run's folder, or `bundled`")
    add("paths", nargs="+", metavar="PATH", help="game records, a prepared data set or tensors")
    add(
        "--positions",
        type=int,
        metavar="N",
        help="sample this many, evenly over all the games (default: all)",
    )
    add("--symmetries", type=int, choices=(1, 8), default=1, help="8 averages over turns and mirror images")
    add("--by-stage", action="store_true", help="also for each 50 moves of the game")
    add("--json", action="store_true", help="print one JSON object")
    add_backend_arguments(parser)
    add_filter_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from gonet.backend import get_backend
    from gonet.data.load import load_dataset
    from gonet.model import load_model
    from gonet.nn.summary import table
    from gonet.ranks import launched_ranks
    from gonet.train.evaluation import evaluate

    ranks = launched_ranks()
    with ranks.as_one_job():
        net = load_model(args.model, get_backend(args.backend, args.precision, ranks))
        dataset = load_dataset(*args.paths, filters=filters_from(args), ranks=ranks)
        metrics = evaluate(
            net,
            dataset,
            positions=args.positions,
            symmetries=args.symmetries,
            by_stage=args.by_stage,
            progress=True,
            ranks=ranks,
        )
    if not ranks.is_leader:
        return
    if args.json:
        print(json.dumps(metrics))
        return
    columns = {"all": metrics, **metrics.pop("stages", {})}
    rows = [["moves", *columns]] * args.by_stage
    for name, value in metrics.items():
        style = "," if isinstance(value, int) else ".4f"
        rows.append([name, *(format(each[name], style) if name in each else "" for each in columns.values())])
    print(table(rows, "<" + ">" * len(columns)))
