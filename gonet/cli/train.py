"""Train a policy net, a value net, or both on one trunk."""

import argparse
from typing import Any

from gonet.cli.backend import add_backend_arguments
from gonet.cli.filters import add_filter_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("task", choices=("policy", "value", "both"), help="predict the next move, the winner, or both")
    add(
        "paths",
        nargs="*",
        default=[],
        metavar="PATH",
        help="game records, a prepared data set or tensors (default: the embedded games)",
    )
    add("--out", metavar="RUN", help="the run's folder (default: a new one under runs/)")
    add("--resume", action="store_true", help="go on with RUN, or start it if nothing is there")
    add(
        "--checkpoint-seconds",
        type=float,
        default=60,
        metavar="S",
        help="time between checkpoints (default: 60)",
    )
    add("--validation", type=float, metavar="FRACTION", help="games to hold out, 0 for none (default: 0.05)")
    add("--seed", type=int, help="for weights, order and symmetries (default: 0)")

    add = parser.add_argument_group(
        "budget", "Training ends with the first to run out (default: one epoch)."
    ).add_argument
    add("--epochs", type=float)
    add("--positions", type=int)
    add("--minutes", type=float)

    add = parser.add_argument_group("network").add_argument
    add(
        "--net",
        choices=("alphago", "small", "resnet"),
        help="default: alphago on a GPU, and resnet on a CPU or for both",
    )
    add("--filters", type=int, help="of each hidden conv layer (alphago: 192)")
    add("--layers", type=int, help="hidden conv layers (alphago: 12)")
    add("--init", metavar="MODEL", help="fine-tune this model, or `bundled`")

    add = parser.add_argument_group("optimiser").add_argument
    add(
        "--optimizer",
        choices=("muon", "adamw", "sgd"),
        help="default: muon for resnet and --init, otherwise adamw",
    )
    add("--lr", type=float, help="the highest learning rate (default: to suit the net and the optimiser)")
    add("--schedule", choices=("linear", "cosine", "halving", "constant"), help="default: linear")
    add("--momentum", type=float, help="of the gradient's running mean (default: 0.9)")
    add("--weight-decay", type=float, help="decoupled, on weights only (default: 0.03 for muon, else 0)")
    add(
        "--clip", type=float, metavar="NORM", help="the longest gradient (default: 5 for sgd, otherwise none)"
    )
    add("--batch", type=int, help="positions a step (default: 256 on a GPU; else 128 for muon, or 64)")

    add = parser.add_argument_group("targets").add_argument
    add("--value-weight", type=float, metavar="W", help="of the value's error, in `both` (default: 0.5)")
    add("--reply-weight", type=float, metavar="W", help="of the opponent's reply (default: 0.15 for resnet)")
    add(
        "--hide-history",
        type=float,
        metavar="FRACTION",
        help="samples without move order (default: 0.04 for resnet)",
    )
    add_backend_arguments(parser)
    add_filter_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from gonet.ranks import launched_ranks
    from gonet.train.runs import run_training

    options = {name: value for name, value in vars(args).items() if name not in ("run", "task", "paths")}
    options["no_handicap"] = args.no_handicap or None  # left out, it takes a resumed run's value
    result = run_training(args.task, *args.paths, **options)
    if launched_ranks().is_leader:
        print(_summary(result.history))
        print(f"Model: {result.model}")


def _summary(history: list[dict[str, Any]]) -> str:
    last = history[-1]
    text = f"Trained on {last['positions']:,} positions in {last['seconds']:.0f} s."
    if "validation" not in last:
        return f"{text} Training loss {last['loss']:.3f}, accuracy {last['accuracy']:.1%}."
    if "top1" in (metrics := last["validation"]):
        value = f", value error {metrics['value_mse']:.3f}" if "value_mse" in metrics else ""
        accuracy = f"top-1 {metrics['top1']:.1%}, top-5 {metrics['top5']:.1%}"
        return f"{text} Validation: {accuracy}, loss {metrics['loss']:.3f}{value}."
    best = min(history, key=lambda entry: entry["validation"]["value_mse"])
    return (
        f"{text} Best validation error {best['validation']['value_mse']:.3f}, at step {best['step']:,} "
        f"(a constant guess: {metrics['constant_mse']:.3f})."
    )
