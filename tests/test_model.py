"""A model at work on boards, the bundled one, and ONNX export."""

from dataclasses import dataclass

import numpy as np
import pytest

import gonet
from gonet import GonetError, nn
from gonet.checks import ERROR_A_LAYER, relative_error
from gonet.cli import main
from gonet.data.load import STARTER_GAMES
from gonet.model import BUNDLED_FILE
from tests.backends import on_every_tier
from tests.samples import TASKS, batch_for, go_net

DIAGRAM = ". X O . .\nX O . O .\n. X O . .\n. . . . X\n. . . X ."


def board_of(diagram=DIAGRAM, to_move="W"):
    return gonet.Board.from_diagram(diagram, to_move)


@pytest.mark.parametrize("task", TASKS)
def test_assess_is_the_softmax_over_legal_moves(task):
    net, board = go_net(task), board_of()
    extra = np.array([0, 6 / 15])[: net.input_shape[0] - 48, None, None] * np.ones(
        (5, 5)
    )  # White, with 6 komi
    outputs = net.predict(np.concatenate([board.planes(), extra])[None])[0]
    policy, value = net.assess(board, komi=6)
    assert value == (None if task == "policy" else pytest.approx(outputs[-1], abs=1e-6))
    if task != "value":
        expected = np.exp(outputs[:25]) * np.isin(np.arange(25), board.legal_moves())
        assert policy == pytest.approx(expected / expected.sum(), abs=1e-6) and policy[24] == policy[1] == 0


@on_every_tier
def test_boards_and_planes_give_the_same_on_every_tier(backend):
    net, boards = go_net("both", backend, layers=1), [board_of(), board_of(to_move="B")]
    from_planes = net.assess(np.stack([board.planes() for board in boards]), black_to_move=[False, True])
    for ours, exact in zip(from_planes, net.to("numpy", "fp64").assess(boards), strict=True):
        assert relative_error(ours, exact) < ERROR_A_LAYER[backend.precision] * len(net.kernels)


def test_the_mean_of_eight_turns_with_the_board():
    net, board = go_net("both"), board_of()
    turned = gonet.Board(5, np.rot90(board.stones), "W")
    (policy, value), (turned_policy, turned_value) = (
        net.assess(each, symmetries=8) for each in (board, turned)
    )
    assert np.rot90(policy.reshape(5, 5)).ravel() == pytest.approx(turned_policy, abs=1e-6)
    assert value == pytest.approx(turned_value, abs=1e-6) and value != net.assess(board).value


@pytest.mark.parametrize(
    ("positions", "options"),
    [(gonet.Board(9), {}), (np.zeros((1, 48, 5, 5)), {}), ([], {}), (gonet.Board(5), {"symmetries": 3})],
)
def test_bad_positions_are_named(positions, options):
    with pytest.raises(GonetError):
        go_net("both").assess(positions, **options)


def test_the_bundled_net_is_small_and_has_learned():
    metrics = gonet.evaluate(gonet.load_model(), gonet.load_dataset(STARTER_GAMES), positions=600)
    assert BUNDLED_FILE.stat().st_size <= 5e6 and metrics["top1"] > 0.4


EVERY_LAYER = [nn.Conv(4, 3, "valid"), nn.ReLU(), nn.Bias(), nn.MaxPool(2), nn.AveragePool(2), nn.Flatten()]


@pytest.mark.parametrize(
    "build",
    [
        *(lambda task=task: go_net(task, layers=7) for task in TASKS),
        *(lambda task=task: gonet.resnet(8, 4, task=task) for task in TASKS[:2]),
        lambda: nn.Network([*EVERY_LAYER, nn.Dense(3), nn.Sigmoid()], (2, 13, 11)),
        lambda: nn.mlp(5, 3),
    ],
)
def test_onnx_runtime_gives_the_same_outputs(tmp_path, build):
    onnx, runtime, net = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime"), build()
    net.set_parameters(net.get_parameters() + np.random.default_rng(1).normal(0, 0.02, net.layout.size))
    net.save(tmp_path / "model")
    assert main(["export", str(tmp_path / "model"), "--onnx", str(tmp_path / "net.onnx")]) == 0
    onnx.checker.check_model(tmp_path / "net.onnx", full_check=True)
    runner = runtime.InferenceSession(tmp_path / "net.onnx")
    for rows in (1, 3):
        x = np.random.default_rng(rows).random((rows, *net.input_shape), np.float32)
        theirs = runner.run(["outputs"], {"inputs": x})[0]
        assert relative_error(theirs, net.predict(x)) < ERROR_A_LAYER["fp32"] * len(net.kernels)


def test_export_refuses_a_users_layer_and_the_models_own_name(tmp_path, capsys):
    @dataclass(frozen=True)
    class Leaky(nn.ReLU):
        pass

    pytest.importorskip("onnx")
    with pytest.raises(GonetError, match="Leaky"):
        gonet.export_onnx(nn.Network([Leaky()], (3,)), tmp_path / "net.onnx")
    (net := go_net("policy")).save(path := str(tmp_path / "model"))
    assert main(["export", path, "--onnx", path]) == 1 and "also the input" in capsys.readouterr().err
    x = batch_for(net)[0]
    assert np.array_equal(gonet.load_model(path).predict(x), net.predict(x))
