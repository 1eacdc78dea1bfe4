"""Pins every back end and tier to float64 on the CPU, which the gradient check and PyTorch vouch for."""

import numpy as np
import pytest

import gonet
from gonet import nn
from gonet.checks import ERROR_A_LAYER, compare_with_float64
from gonet.data.examples import go_examples
from gonet.train.step import Stepper
from tests.backends import on, on_every_tier
from tests.samples import TASKS, batch_for, go_net, random_codes

both_nets = pytest.mark.parametrize("task", TASKS)


@on_every_tier
@both_nets
def test_a_seed_gives_the_same_weights(backend, task):
    # Exactly: they are drawn on the host, and even the bf16 tier keeps them in fp32.
    ours, cpu = go_net(task, backend, seed=3), go_net(task, seed=3)
    assert np.array_equal(ours.get_parameters(), cpu.get_parameters())
    assert not np.array_equal(ours.get_parameters(), go_net(task, seed=4).get_parameters())


@on("fp64", "fp32", "bf16")
@both_nets
def test_outputs_and_every_gradient(backend, task):
    net = go_net(task, backend)
    net.set_parameters(
        net.get_parameters() + np.random.default_rng(1).normal(0, 0.02, net.layout.size)
    )  # biases too
    comparison = compare_with_float64(net, *batch_for(net))  # gonet/checks.py gives each tolerance's reason
    assert comparison, str(comparison)


@pytest.mark.parametrize(
    "backend",
    ["cpu-fp32", *(pytest.param(f"gpu-{p}", marks=pytest.mark.gpu) for p in ("fp32", "bf16"))],
    indirect=True,
)
@both_nets
def test_the_papers_nets_at_full_size(backend, task):
    net = go_net(task, backend, size=19, filters=192, layers=12)
    comparison = compare_with_float64(net, *batch_for(net, rows=3))
    assert comparison, str(comparison)
    assert backend.precision == "bf16" or comparison.gradient_error < 1e-4


@on_every_tier
def test_every_kind_of_layer(backend):
    layers = [nn.Conv(20, 3, "valid", relu=True), nn.Conv(9, 3), nn.Tanh(), nn.Conv(5, 3, "valid"), nn.ReLU()]
    layers += [nn.Bias(), nn.Flatten(), nn.Dense(40, relu=True), nn.Sigmoid(), nn.Dense(7)]
    net = nn.Network(layers, (5, 7, 5), backend=backend)
    comparison = compare_with_float64(net, *batch_for(net, rows=3))
    assert comparison, str(comparison)


@on_every_tier
def test_blocks_linked_or_not_on_either_side(backend):
    layers = [nn.Residual(), nn.Residual(), nn.Residual(), nn.GlobalBias(9), nn.Residual()]
    branches = [[nn.Residual(), nn.GlobalAverage()], [nn.Conv(1, 1), nn.Flatten()]]
    net = nn.Network([*layers, nn.Branches(branches)], (20, 4, 3), backend=backend)
    comparison = compare_with_float64(net, *batch_for(net, rows=3))
    assert comparison, str(comparison)


def loss_curve(net, optimizer):
    examples = go_examples(random_codes(rows=6), net.input_shape, net.output_shape)
    stepper, curve = Stepper(net, examples, batch_for(net)[2], optimizer, batch=4, seed=0), []
    for step in range(10):
        stepper.step(optimizer.lr * (1 - step / 10))  # a rate that a graph must not freeze
        curve.append(stepper.read().loss / 4)
    return np.array(curve)


# With a tiny epsilon, Adam takes a full step on a gradient that is nothing but rounding.
@on_every_tier
@pytest.mark.parametrize(
    ("task", "optimizer"),
    [
        ("policy", nn.AdamW(0.002, weight_decay=1.0, epsilon=1e-3)),
        ("value", nn.SGD(0.06, momentum=0.9, clip=1.0)),
        ("both", nn.Muon(0.15, weight_decay=0.1, epsilon=1e-3, clip=5.0)),
    ],
    ids=["policy-adamw", "value-sgd", "both-muon"],
)
def test_ten_steps_give_the_same_loss_curve(backend, task, optimizer):
    # Now and then rounding puts a unit across a ReLU's kink, and from there both curves are right and apart.
    # Which start meets one depends on the processor. A fault would show from every start.
    for seed in range(3):
        net = go_net(task, backend, layers=2, seed=seed)
        oracle = net.to("numpy", "fp64")
        curve, exact = loss_curve(net, optimizer), loss_curve(oracle, optimizer)
        # One pass's rounding for each layer, and as much again for what it does to the weights in ten steps.
        tolerance = 2 * ERROR_A_LAYER[backend.precision] * len(net.kernels) * exact.max()
        if (error := np.abs(curve - exact).max()) <= tolerance:
            break
    assert error <= tolerance
    standing_still = loss_curve(go_net(task, layers=2, seed=seed), nn.SGD(1e-30))
    assert np.abs(standing_still - exact).max() > 2 * tolerance, "the curve is too flat to prove anything"


@on_every_tier
@both_nets
def test_evaluation_agrees(backend, task):
    net, data = go_net(task, backend, layers=2), random_codes(rows=2)
    ours, exact = (gonet.evaluate(each, data, symmetries=8) for each in (net, net.to("numpy", "fp64")))
    name = "value_mse" if task == "value" else "loss"
    assert ours[name] == pytest.approx(exact[name], rel=ERROR_A_LAYER[backend.precision])


@on_every_tier
def test_bad_input_gets_the_same_line(backend):
    def complaints(net):
        planes, moves, loss = batch_for(net)
        for call in (
            lambda: net.predict(planes[:, 1:]),
            lambda: net.predict(planes[0]),
            lambda: net.predict(planes[:0]),
            lambda: net.cost(planes, moves + 49, loss),
            lambda: net.cost(planes, moves - 49, loss),
            lambda: net.cost(planes, moves[1:], loss),
            lambda: gonet.fit(net, random_codes(size=9)),
        ):
            with pytest.raises(gonet.GonetError) as caught:
                call()
            yield str(caught.value)

    lines = list(complaints(go_net("policy", backend, layers=2)))
    assert lines == list(complaints(go_net("policy", layers=2)))
    assert "takes a batch of (N, 48, 5, 5)" in lines[0] and "out of range: use 0 to 24" in lines[3]
