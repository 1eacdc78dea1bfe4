from dataclasses import dataclass

import numpy as np
import pytest

from gonet import nn
from tests.backends import on_every_tier
from tests.samples import TASKS, batch_for, go_net


@dataclass(frozen=True)
class Scale(nn.Layer):
    """A user's layer, with a gain for each channel, and perhaps a planted mistake."""

    mistake: str = ""

    def parameters(self, shape):
        return {"gain": nn.Parameter(shape[:1], fans=(1, 1))}

    def forward(self, context, x, y):
        context.xp.multiply(x, context.parameters["gain"], out=y)

    def backward(self, context, x, y, dy, dx):
        gradient = context.gradients["gain"]
        (dy * x).sum(axis=(0, 1, 2), out=gradient)
        context.xp.multiply(dy, context.parameters["gain"], out=dx)
        match self.mistake:
            case "a tenth of a percent":
                gradient *= 1.001
            case "one element":
                gradient[1] = 0
            case "not a number":
                gradient[0] = np.nan
            case "dx":
                dx[...] = dy


@dataclass(frozen=True)
class UnmaskedReLU(nn.ReLU):
    def backward(self, context, x, y, dy, dx):
        dx[...] = dy


@dataclass(frozen=True)
class HalvedError(nn.SquaredError):
    def measure(self, xp, y, targets):
        losses, gradient = super().measure(xp, y, targets)
        return losses, gradient / 2


def check(middle, loss=None, **options):
    layers = [nn.Conv(4, 3, relu=True), nn.Conv(4, 3), middle, nn.Tanh(), nn.Flatten(), nn.Dense(1)]
    net = nn.Network(layers, (2, 4, 3))
    inputs, targets, usual_loss = batch_for(net)
    return nn.check_gradients(net, inputs, targets, loss or usual_loss, **options)


@on_every_tier
@pytest.mark.parametrize("task", TASKS)
def test_both_nets_pass_on_every_back_end(backend, task):
    net = go_net(task, backend, layers=2)
    before = net.get_parameters()
    report = nn.check_gradients(net, *batch_for(net, rows=2), samples=1, directions=1, l2=0.1)
    assert report and list(report.errors) == list(net.weights()), str(report)
    assert np.array_equal(net.get_parameters(), before)


def test_a_users_layer_passes():
    report = check(Scale())
    assert report.passed and "2.gain" in str(report) and "passed" in str(report)


@pytest.mark.parametrize("samples", [None, 0], ids=["every element", "directions alone"])
@pytest.mark.parametrize("mistake", ["a tenth of a percent", "one element", "not a number", "dx"])
def test_a_planted_mistake_is_caught_and_named(mistake, samples):
    report = check(Scale(mistake), samples=samples)
    assert not report and report.fault.startswith("layer 2, Scale")
    wrong = {name for name, error in report.errors.items() if error > report.tolerance}
    assert wrong == ({"0.weight", "0.bias", "1.weight", "1.bias"} if mistake == "dx" else {"2.gain"})


def test_a_layer_without_parameters_is_named():
    assert check(UnmaskedReLU()).fault == "layer 2, UnmaskedReLU()"


def test_a_wrong_loss_is_named():
    assert check(Scale(), HalvedError()).fault == "the loss, HalvedError"


def test_a_flipped_filter_in_the_real_convolution_is_caught(monkeypatch):
    from gonet.backend import Convolution

    usual = Convolution.backward

    def flipped(self, work, x, y, dy, dx, dweight, dbias, skip):
        usual(self, work, x, y, dy, dx, dweight, dbias)
        if self.shape.size == 5:
            dweight[...] = dweight[::-1].copy()

    monkeypatch.setattr(Convolution, "backward", flipped)
    net = go_net("policy")
    assert nn.check_gradients(net, *batch_for(net)).fault.startswith("layer 0, Conv")


def test_units_exactly_on_a_kink_do_not_fool_it():
    net = go_net("policy", filters=4)
    inputs, targets, loss = batch_for(net)
    assert nn.check_gradients(net, np.zeros_like(inputs), targets, loss, samples=4)


def test_units_just_beside_a_kink_do_not_fool_it():
    # With this many units, the first step crosses some kink on most probes.
    net, rng = nn.Network([nn.Dense(50, relu=True), nn.Dense(1)], (1,)), np.random.default_rng(0)
    x, targets = rng.normal(0, 0.01, (2000, 1)), rng.normal(size=2000)
    assert nn.check_gradients(net, x, targets, nn.SquaredError(), samples=5)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gonet.nn.gradient_check.STEPS", (1e-4,))
        assert not nn.check_gradients(net, x, targets, nn.SquaredError(), samples=5)
