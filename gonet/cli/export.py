"""Write a model as ONNX, with a free batch size."""

import argparse

from gonet.cli.outputs import check_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model file, a run's folder, or `bundled`")
    parser.add_argument("--onnx", metavar="FILE", required=True, help="the file to write")


def run(args: argparse.Namespace) -> None:
    from gonet.export import export_onnx
    from gonet.model import load_model

    check_output(args.onnx, args.model)
    export_onnx(load_model(args.model, "numpy"), args.onnx)
    print(f"Wrote {args.onnx}")
