"""PyTorch, in float64, as an oracle written by other people."""

import numpy as np
import pytest

import gonet
from gonet import nn
from gonet.checks import relative_error
from tests.samples import TASKS, batch_for, go_net

torch = pytest.importorskip("torch")
F = torch.nn.functional
FLOAT64 = 1e-11  # sums of a few thousand terms, in different orders, through a dozen layers


def torch_forward(net, weights, x):
    for index, layer in enumerate(net.layers):
        weight, bias = weights.get(f"{index}.weight"), weights.get(f"{index}.bias")
        match layer:
            case nn.Conv():
                x = F.conv2d(x, weight, bias, padding=layer.padding)
            case nn.Dense():
                x = F.linear(x, weight, bias)
            case nn.Bias():
                x = x + bias
            case nn.Flatten():
                x = x.flatten(1)
            case _:
                x = getattr(torch, type(layer).__name__.lower())(x)
        x = x.relu() if getattr(layer, "relu", False) else x
    return x


def torch_cost(y, targets, loss):
    if isinstance(loss, nn.SoftmaxCrossEntropy):
        return F.cross_entropy(y, torch.tensor(targets))
    return F.mse_loss(y, torch.tensor(targets).reshape(y.shape), reduction="sum") / len(y)


def torch_weights(net):
    net.set_parameters(net.get_parameters() + np.random.default_rng(1).normal(0, 0.01, net.layout.size))
    return {name: torch.tensor(tensor.copy(), requires_grad=True) for name, tensor in net.weights().items()}


def assert_agrees(net, inputs, targets, loss):
    weights, x = torch_weights(net), torch.tensor(inputs, dtype=torch.float64, requires_grad=True)
    y = torch_forward(net, weights, x)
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
        torch_cost(torch_forward(net, weights, torch.tensor(inputs).double()), labels, loss).backward()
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
