import copy
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gonet
from gonet import GonetError, nn
from tests.samples import batch_for, go_net


def test_the_policy_net_is_the_papers():
    net = gonet.policy_net()
    shapes = [tensor.shape for tensor in net.weights().values()]
    assert shapes == [(192, 48, 5, 5), (192,), *[(192, 192, 3, 3), (192,)] * 11, (1, 192, 1, 1), (1,), (361,)]
    assert [layer.relu for layer in net.layers[:13]] == [True] * 12 + [False]
    assert "3,882,794" in str(net) and "192 x 19 x 19" in str(net)


def test_the_value_net_is_the_papers():
    net = gonet.value_net(filters=16)
    shapes = [tensor.shape for name, tensor in net.weights().items() if name.endswith("weight")]
    assert shapes == [(16, 49, 5, 5), *[(16, 16, 3, 3)] * 11, (1, 16, 1, 1), (256, 361), (1, 256)]
    assert not net.layers[12].relu and net.layers[14].relu and net.layers[-1] == nn.Tanh()


@pytest.mark.parametrize(
    ("init", "deviations"),
    [
        (nn.epsilon_uniform, [math.sqrt(6 / 302 / 3)] * 2),
        (nn.glorot, [math.sqrt(6 / 2300 / 3), math.sqrt(6 / 2002 / 3)]),
        (nn.he, [math.sqrt(2 / 300), math.sqrt(2 / 2000)]),
        (nn.uniform(0.12), [0.12 / math.sqrt(3)] * 2),
        (None, [math.sqrt(2 / 300), math.sqrt(6 / 2002 / 3)]),
    ],
)
def test_initialisers(init, deviations):
    weights = nn.Network([nn.Dense(2000), nn.ReLU(), nn.Dense(2)], (300,), init=init).weights()
    # 4,000 draws give a deviation to about 1 %.
    assert [weights["0.weight"].std(), weights["2.weight"].std()] == pytest.approx(deviations, rel=0.04)
    assert not weights["0.bias"].any()


def test_epsilon_keeps_its_square_root():
    draws = [
        nn.Network([nn.Dense(2)], (3,), init=nn.epsilon_uniform, seed=s).get_parameters() for s in range(300)
    ]
    assert 1.09 < np.abs(draws).max() <= 1.0955


def test_changed_weights_are_never_stale():
    net, other = go_net("policy", seed=1), go_net("policy", seed=2)
    inputs = batch_for(net)[0]
    net.predict(inputs)
    net.set_weights(other.weights())
    assert np.array_equal(net.predict(inputs), other.predict(inputs))
    with pytest.raises(ValueError, match="read-only"):
        net.weights()["0.weight"][...] = 0


def test_a_copy_is_a_network_of_its_own():
    net = go_net("value")
    twin, inputs = copy.deepcopy(net), batch_for(net)[0]
    assert np.array_equal(twin.predict(inputs), net.predict(inputs))
    twin.initialize(seed=5)
    assert not np.array_equal(twin.predict(inputs), net.predict(inputs))


def test_threads_can_share_a_network():
    net = go_net("policy")
    batches = [batch_for(net, rows, seed=rows)[0] for rows in range(1, 25)]
    with ThreadPoolExecutor(4) as pool:
        assert all(map(np.array_equal, list(pool.map(net.predict, batches)), map(net.predict, batches)))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: nn.Conv(8, 4), "odd size"),
        (lambda: nn.Conv(8, 3, "full"), "'same' or 'valid'"),
        (lambda: nn.Network([nn.Dense(3)], (2, 4, 4)), r"put Flatten\(\) before it"),
        (lambda: nn.Network([nn.Conv(3, 5, "valid")], (2, 4, 4)), "larger than its input"),
        (lambda: nn.Network([nn.Conv(3, 3)], (4, 4)), "input_shape"),
        (lambda: nn.Network([nn.Dense(3)], (2,)).set_weights({"0.weight": np.ones((2, 3))}), r"has \(3, 2\)"),
        (lambda: nn.AdamW(lr=-1), "above 0"),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises(GonetError, match=message):
        build()


@pytest.mark.parametrize("name", ["linear", "cosine"])
def test_schedules_warm_up_and_come_to_rest(name):
    factors = np.array([nn.schedules.SCHEDULES[name](p) for p in np.linspace(0, 1, 101)])
    assert factors[0] == factors[-1] == 0 and factors[3] == pytest.approx(1)
    assert (np.diff(factors[:4]) > 0).all() and (np.diff(factors[3:]) < 0).all()


def test_the_papers_schedule_halves_four_times():
    assert [nn.schedules.halving(steps / 340) for steps in (0, 79, 81, 339)] == [1, 1, 0.5, 1 / 16]
