"""Say which back end is in use and why, then check its gradients."""

import argparse

from gonet.cli.backend import add_backend_arguments
from gonet.errors import GonetError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--filters", type=int, default=16, help="of the nets to check (default: 16; the paper: 192)"
    )
    parser.add_argument("--layers", type=int, default=3, help="default: 3; the paper: 12")
    add_backend_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from gonet.backend import get_backend
    from gonet.checks import NETWORKS, check_network

    backend, failed = get_backend(args.backend, args.precision), []
    print(f"Back end: {backend}")
    for task in NETWORKS:
        print(f"\nThe {task} net, {args.layers} layers of {args.filters} filters")
        for report in check_network(task, args.filters, args.layers, backend):
            print(report)
            failed += [] if report else [task]
    if failed:
        raise GonetError(
            f"the {failed[0]} net failed a check: try --precision fp32 or --backend numpy, and report it"
        )
