"""PyTorch, in float64, as an oracle written by other people."""

import numpy as np
import pytest

import gonet
from gonet import nn
from gonet.checks import relative_error
from gonet.heads import HeadsLoss
from gonet.nn.muon import QUINTIC, ROUNDS, orthogonalized
from tests.samples import TASKS, batch_for, go_net

torch = pytest.importorskip("torch")
F = torch.nn.functional
FLOAT64 = 1e-11  # sums of a few thousand terms, in different orders, through a dozen layers


def torch_forward(nodes, weights, x):
    for node in nodes:
        weight, bias, layer = weights.get(f"{node.name}.weight"), weights.get(f"{node.name}.bias"), node.layer
        match layer:
            case nn.Conv():
                x = F.conv2d(x, weight, bias, padding=layer.padding)
            case nn.Dense():
                x = F.linear(x, weight, bias)
            case nn.Bias():
                x = x + bias
            case nn.Flatten():
                x = x.flatten(1)
            case nn.Residual():
                weight, bias = weights[f"{node.name}.1.weight"], weights[f"{node.name}.1.bias"]
                x = (
                    x + F.conv2d(torch_forward(node.chains[0][:1], weights, x), weight, bias, padding=1)
                ).relu()
            case nn.GlobalAverage():
                x = x.mean((2, 3))
            case nn.GlobalBias():
                x = x + torch_forward(node.chains[0], weights, x.mean((2, 3)))[:, :, None, None]
            case nn.Branches():
                x = torch.cat([torch_forward(chain, weights, x) for chain in node.chains], dim=1)
            case _:
                x = getattr(torch, type(layer).__name__.lower())(x)
        x = x.relu() if getattr(layer, "relu", False) else x
    return x


def torch_cost(y, targets, loss):
    if isinstance(loss, HeadsLoss):
        (moves, replies, outcomes), (scores, answers, value) = (
            torch.tensor(targets).T,
            y.split(loss.heads.points, 1),
        )
        reply = F.cross_entropy(answers, replies, ignore_index=-1, reduction="sum")
        error = ((value[:, 0] - outcomes)[outcomes != 0] ** 2).sum()
        return F.cross_entropy(scores, moves) + (loss.reply_weight * reply + loss.value_weight * error) / len(
            y
        )
    if isinstance(loss, nn.SoftmaxCrossEntropy):
        return F.cross_entropy(y, torch.tensor(targets))
    return F.mse_loss(y, torch.tensor(targets).reshape(y.shape), reduction="sum") / len(y)


def torch_weights(net):
    net.set_parameters(net.get_parameters() + np.random.default_rng(1).normal(0, 0.01, net.layout.size))
    return {name: torch.tensor(tensor.copy(), requires_grad=True) for name, tensor in net.weights().items()}


def assert_agrees(net, inputs, targets, loss):
    weights, x = torch_weights(net), torch.tensor(inputs, dtype=torch.float64, requires_grad=True)
    y = torch_forward(net.nodes, weights, x)
    expected = torch_cost(y, targets, loss)
    expected.backward()
    cost, gradient = net.cost_and_gradient(inputs, targets, loss)
    assert relative_error(net.predict(inputs), y.detach().numpy()) < FLOAT64
    assert cost == pytest.approx(expected.item(), rel=FLOAT64)
    assert relative_error(net.input_gradient(inputs, targets, loss), x.grad.numpy()) < FLOAT64
    for name, ours in net.layout.by_name(gradient).items():
        np.testing.assert_allclose(ours, weights[name].grad, rtol=0, atol=FLOAT64 * np.abs(gradient).max())


@pytest.mark.parametrize("task", TASKS)
def test_the_papers_nets(task):
    net = go_net(task, size=19, filters=192, layers=12, precision="fp64")
    assert_agrees(net, *batch_for(net, rows=2))


def test_missing_replies_and_outcomes_cost_nothing():
    net = go_net("both", precision="fp64")
    inputs, targets, loss = batch_for(net)
    targets[:2, 1], targets[1:3, 2] = -1, 0
    assert_agrees(net, inputs, targets, loss)


@pytest.mark.parametrize("shape", [(3, 90, 16), (2, 12, 40)])
def test_muon_moves_the_singular_values_alone(shape):
    stack = np.random.default_rng(0).normal(size=shape) * np.geomspace(1e-4, 1e-6, shape[2])
    left, values, right = torch.linalg.svd(torch.tensor(stack), full_matrices=False)
    values /= values.norm(4, dim=1, keepdim=True)
    for _ in range(ROUNDS):
        values = sum(factor * values**power for factor, power in zip(QUINTIC, (1, 3, 5), strict=True))
    assert 0.6 < values.min() < values.max() < 1.25
    expected = (left * values[:, None] @ right).numpy()
    assert relative_error(orthogonalized(np, stack), expected) < 1e-9
    # The Gram matrix squares the condition number, here 100, so magnifies float32's rounding 10,000 times.
    assert relative_error(orthogonalized(np, stack.astype(np.float32)), expected) < 1e-3
    assert not orthogonalized(np, np.zeros(shape, np.float32)).any()


def test_every_layer_on_an_oblong_image():
    layers = [
        nn.Conv(6, 7),
        nn.Tanh(),
        nn.Conv(4, 3, "valid"),
        nn.ReLU(),
        nn.Bias(),
        nn.Conv(3, 5, "valid", relu=True),
    ]
    net = nn.Network(
        [*layers, nn.Flatten(), nn.Dense(9), nn.Sigmoid(), nn.Dense(4)], (2, 11, 8), precision="fp64"
    )
    assert_agrees(net, *batch_for(net))


def test_squared_error_on_images():
    net, rng = nn.Network([nn.Conv(3, 3)], (2, 4, 5), precision="fp64"), np.random.default_rng(0)
    assert_agrees(net, rng.normal(size=(3, 2, 4, 5)), rng.normal(size=(3, 3, 4, 5)), nn.SquaredError())


@pytest.mark.parametrize(
    ("ours", "make_theirs"),
    [
        (nn.SGD(0.1, momentum=0.9), lambda groups: torch.optim.SGD(groups, 0.1, momentum=0.9)),
        (nn.SGD(0.1, weight_decay=0.5, clip=0.2), lambda groups: torch.optim.SGD(groups, 0.1)),
        (nn.AdamW(0.01, weight_decay=0.5, clip=0.2), lambda groups: torch.optim.AdamW(groups, 0.01)),
    ],
    ids=["momentum", "sgd-decay-clip", "adamw"],
)
def test_optimisers(ours, make_theirs):
    net = nn.Network([nn.Dense(5), nn.Tanh(), nn.Dense(3)], (4,), precision="fp64")
    weights, (inputs, labels, loss) = torch_weights(net), batch_for(net, rows=8)
    theirs = make_theirs(
        [
            {"params": [w], "weight_decay": ours.weight_decay * name.endswith("weight")}
            for name, w in weights.items()
        ]
    )
    for _ in range(10):
        theirs.zero_grad()
        torch_cost(torch_forward(net.nodes, weights, torch.tensor(inputs).double()), labels, loss).backward()
        norm = torch.cat([w.grad.flatten() for w in weights.values()]).norm()
        for w in weights.values():
            w.grad *= min(1, (ours.clip or np.inf) / norm)
        theirs.step()
    gonet.fit(
        net,
        inputs,
        labels,
        optimizer=ours,
        schedule=nn.schedules.constant,
        batch=8,
        epochs=10,
        progress=False,
    )
    for name, tensor in net.weights().items():
        assert relative_error(tensor, weights[name].detach().numpy()) < FLOAT64
