"""Draw a position and its policy, its planes, filters, a receptive field, or a run's curves."""

import argparse

from gonet.cli.backend import add_backend_arguments
from gonet.cli.outputs import check_output
from gonet.errors import GonetError

SUBJECTS = {
    "position": "GAME.sgf: the policy as a heat map",
    "planes": "GAME.sgf: the 48 planes",
    "filters": "[MODEL]: a layer's filters",
    "field": "[MODEL]: the receptive field of --point",
    "curves": "RUN: loss and accuracy",
    "net": "[MODEL]: the table of layers, as text",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("subject", choices=SUBJECTS, help="; ".join(f"{name} {text}" for name, text in SUBJECTS.items()))
    add("path", nargs="?", metavar="PATH", help="the game, the model or the run")
    add("--out", metavar="FILE", help="a .png, .svg or .pdf (default: SUBJECT.png, or the next free name)")
    add("--move", type=int, metavar="N", help="the position after this many moves (default: all)")
    add("--model", default="bundled", help="for a position (default: bundled)")
    add("--value", metavar="MODEL", help="a value net, to go with a policy net")
    add("--layer", type=int, default=0, help="for filters (default: 0)")
    add("--point", default="A1", help="for a field (default: A1)")
    add_backend_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from itertools import count
    from pathlib import Path

    from gonet import viz
    from gonet.model import load_model

    if args.path is None and "[" not in SUBJECTS[args.subject]:
        raise GonetError(
            f"which one? Write: gonet show {args.subject} {SUBJECTS[args.subject].split(':')[0]}"
        )
    check_output(args.out, args.path)
    if args.subject in ("position", "planes"):
        figure = _of_a_game(args)
    elif args.subject == "curves":
        from gonet.train.run_folder import read_metrics

        figure = viz.curves(read_metrics(Path(args.path)))
    else:
        net = load_model(args.path or args.model, args.backend, args.precision)
        if args.subject == "net":
            print(net)
            return
        if args.subject == "filters":
            figure = viz.filters(net, args.layer)
        else:
            from gonet.go.board import move_named

            point = move_named(args.point, net.input_shape[-1]) if net.heads.policy else 0
            if point is None:
                raise GonetError("a pass has no receptive field: give --point a point, such as K10")
            figure = viz.receptive_field(net, point)
    names = (f"{args.subject}{f'-{number}' * (number > 1)}.png" for number in count(1))
    out = args.out or next(name for name in names if not Path(name).exists())
    viz.save(figure, out)
    print(f"Wrote {out}")


def _of_a_game(args: argparse.Namespace) -> object:
    from gonet import viz
    from gonet.data.records import read_game
    from gonet.go.history import History
    from gonet.play.evaluator import load_evaluator

    history = History.of(read_game(args.path), args.move)
    print(history.board)
    if args.subject == "planes":
        return viz.planes(history.board)
    evaluator = load_evaluator(args.model, args.value, args.backend, args.precision)
    return viz.position(history.board, *evaluator.assess_board(history.board, history.komi))
