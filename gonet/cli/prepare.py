"""Turn game records into a data set for training."""

import argparse
from pathlib import Path

from gonet.cli.filters import add_filter_arguments, filters_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help="SGF files, folders or archives (tar, zip, gz, bz2, xz)"
    )
    parser.add_argument(
        "--out", required=True, type=Path, metavar="DIR", help="a new folder for the data set"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace the data set that is in DIR")
    add_filter_arguments(parser)


def run(args: argparse.Namespace) -> None:
    filters = filters_from(args)

    from gonet.data.preparation import prepare
    from gonet.data.storage import REPORT_LOG

    report = prepare(*args.paths, out=args.out, filters=filters, overwrite=args.overwrite)
    print(report)
    if report.notes:
        print(f"Each file and move is in {args.out / REPORT_LOG}")
    print(f"Wrote {args.out}")
