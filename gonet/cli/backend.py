"""The options that choose a back end."""

import argparse


def add_backend_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("back end")
    group.add_argument(
        "--backend",
        choices=("auto", "numpy", "cupy"),
        help="default: GONET_BACKEND, or else a GPU if one answers",
    )
    group.add_argument(
        "--precision",
        choices=("auto", "bf16", "fp32"),
        default="auto",
        help="default: bf16 on a GPU that can, and fp32 elsewhere",
    )
