"""The perceptron, its cost and SciPy's optimisers, pooling, and receptive fields."""

import sys
from dataclasses import dataclass

import numpy as np
import pytest

import gonet
from gonet import GonetError, nn
from gonet.checks import compare_with_float64
from tests.backends import on, on_every_tier
from tests.samples import batch_for


def rings(rows=200):
    x = np.random.default_rng(0).normal(size=(rows, 2))
    return x, np.digitize(np.hypot(*x.T), [0.8, 1.6])


def test_a_perceptron_has_one_hidden_layer_unless_told():
    assert nn.mlp(64, 10).shapes == [(64,), (64,), (64,), (10,)]
    assert nn.mlp(3, 2, hidden=5, layers=2, activation="relu").shapes == [(3,), (5,), (5,), (2,)]


def test_the_cost_is_the_textbooks():
    net, (x, labels) = nn.mlp(2, 3, 4, precision="fp64"), rings(10)
    weights, wanted = net.weights(), np.eye(3)[labels]
    hidden = 1 / (1 + np.exp(-x @ weights["0.weight"].T))
    h = 1 / (1 + np.exp(-hidden @ weights["2.weight"].T))
    penalty = 0.7 / 2 * ((weights["0.weight"] ** 2).sum() + (weights["2.weight"] ** 2).sum())
    expected = (penalty - (wanted * np.log(h) + (1 - wanted) * np.log(1 - h)).sum()) / 10
    for targets in (labels, wanted):
        assert net.cost(x, targets, nn.SigmoidCrossEntropy(), l2=0.7) == pytest.approx(expected, rel=1e-12)


def test_the_sigmoid_cost_survives_huge_scores():
    losses, dy = nn.SigmoidCrossEntropy().measure(np, np.array([[1e4, -1e4]]), np.array([[0.0, 0.0]]))
    assert losses.tolist() == [1e4] and dy.tolist() == [[1, 0]]


@on("fp64")
@pytest.mark.parametrize("pool", [nn.MaxPool(2), nn.AveragePool(3)], ids=repr)
def test_gradients_of_pooling_and_the_sigmoid_cost(backend, pool):
    net = nn.Network([nn.Conv(2, 3, relu=True), pool, nn.Flatten(), nn.Dense(3)], (1, 7, 6), backend=backend)
    x = np.random.default_rng(0).normal(size=(2, 1, 7, 6))
    assert nn.check_gradients(net, x, [0, 2], nn.SigmoidCrossEntropy(), l2=0.1, samples=3)


@on("fp32")
def test_pooling_agrees_on_every_back_end(backend):
    layers = [nn.Conv(4, 3), nn.MaxPool(2), nn.AveragePool(2), nn.Flatten(), nn.Dense(3)]
    net = nn.Network(layers, (2, 9, 8), backend=backend)
    x = np.random.default_rng(0).normal(size=(3, 2, 9, 8))
    assert compare_with_float64(net, x, [0, 1, 2], nn.SigmoidCrossEntropy())


@on_every_tier
@pytest.mark.parametrize("method", ["lbfgs", "cg"])
def test_scipy_minimises(backend, method):
    pytest.importorskip("scipy")
    net, (x, labels) = nn.mlp(2, 3, 10, activation="tanh", backend=backend), rings()
    costs = nn.minimize(net, x, labels, l2=0.01, method=method, iterations=60)
    exact = net.to("numpy")
    assert costs == sorted(costs, reverse=True) and len(costs) <= 60
    assert exact.cost(x, labels, nn.SoftmaxCrossEntropy(), l2=0.01) == pytest.approx(costs[-1], rel=1e-4)
    assert (exact.predict(x).argmax(axis=1) == labels).mean() > 0.95


def test_a_missing_library_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy.optimize", None)
    with pytest.raises(GonetError, match="pip install scipy"):
        nn.minimize(nn.mlp(2, 3), *rings())


class WeightedSum(nn.Loss):
    def measure(self, xp, y, targets):
        return (y * targets).sum(axis=1), targets.copy()


@pytest.mark.parametrize(("move", "span"), [(0, (14, 14)), (9, (14, 19)), (180, (19, 19))])
def test_the_policy_nets_field_is_where_its_gradient_is(move, span):
    net = gonet.policy_net(32, precision="fp64")
    field = nn.receptive_field(net, move)
    assert (field.any(axis=(0, 2)).sum(), field.any(axis=(0, 1)).sum()) == span
    x = np.random.default_rng(0).normal(size=(2, 48, 19, 19))
    assert np.array_equal(field, net.input_gradient(x, np.eye(361)[[move] * 2], WeightedSum()).any(axis=0))


@dataclass(frozen=True)
class Mirror(nn.Layer):
    def forward(self, context, x, y):
        y[...] = x[:, :, ::-1]

    def backward(self, context, x, y, dy, dx):
        dx[...] = dy[:, :, ::-1]


def test_the_two_fields_are_each_others_reverse_through_any_layer():
    net = nn.Network([nn.Conv(2, 3, "valid", relu=True), Mirror(), nn.MaxPool(2), nn.Residual()], (1, 8, 11))
    forward = np.array([nn.projective_field(net, at).ravel() for at in np.ndindex(net.input_shape)])
    backward = np.array([nn.receptive_field(net, at).ravel() for at in np.ndindex(net.output_shape)])
    assert np.array_equal(forward, backward.T) and 0 < forward.mean() < 1
    assert not nn.projective_field(net, (0, 0, 0)).any()  # mirrored into the column that pooling drops


def test_global_pooling_sees_the_whole_board():
    assert nn.receptive_field(gonet.resnet(8, 7, task="policy"), 0).all()
    assert not nn.receptive_field(gonet.resnet(8, 3, task="policy"), 0).all()


@pytest.mark.parametrize(
    "call",
    [
        lambda: nn.mlp(2, 3, activation="step"),
        lambda: nn.mlp(2, 3, hidden=0),
        lambda: nn.minimize(nn.mlp(2, 3), *rings(), method="newton"),
        lambda: nn.objective(nn.mlp(2, 3), [[np.nan, 0]], [0]),
        lambda: nn.mlp(2, 1).cost([[0, 0]], [-1], nn.SigmoidCrossEntropy()),
        lambda: nn.Network([nn.MaxPool(5)], (1, 4, 9)),
        lambda: nn.receptive_field(nn.mlp(2, 3), 3),
    ],
)
def test_bad_input_is_named(call):
    with pytest.raises(GonetError):
        call()


def test_pooling_is_saved(tmp_path):
    net = nn.Network([nn.MaxPool(2), nn.AveragePool(2), nn.Flatten(), nn.Dense(2)], (1, 8, 8))
    net.save(tmp_path / "net")
    x = batch_for(net)[0]
    assert np.array_equal(gonet.load_model(tmp_path / "net").predict(x), net.predict(x))
