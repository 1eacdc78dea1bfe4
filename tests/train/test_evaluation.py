from dataclasses import replace

import numpy as np
import pytest

import gonet
from gonet.go.encoding import STATE_IS_LEGAL
from tests.data.test_batches import turned
from tests.samples import go_net, random_codes


def probabilities(net, planes, legal, symmetries):
    """Worked out one symmetry at a time, on plain arrays."""
    total = np.zeros(legal.shape)
    for symmetry in range(symmetries):
        scores = np.empty(legal.shape)
        scores[:, turned(np.arange(25).reshape(5, 5), symmetry).ravel()] = net.predict(
            turned(planes, symmetry)
        )
        total += np.exp(scores) * legal / (np.exp(scores) * legal).sum(axis=1, keepdims=True)
    return total / symmetries


@pytest.mark.parametrize("symmetries", [1, 8])
@pytest.mark.parametrize("own_planes", [True, False])
def test_policy_metrics(symmetries, own_planes):
    net, data = (
        go_net("policy", precision="fp64"),
        random_codes(rows=530),
    )  # more than one batch, the last short
    planes, played = data.planes(range(530)), (np.arange(530), data.moves)
    legal = STATE_IS_LEGAL[data.inputs] | (not own_planes)
    legal[played] = True
    expected = probabilities(net, planes, legal, symmetries)
    best_five = np.argsort(-expected, axis=1)[:, :5] == data.moves[:, None]
    metrics = gonet.evaluate(
        net,
        data if own_planes else gonet.dataset_from_arrays(planes, moves=data.moves),
        symmetries=symmetries,
    )
    loss = -np.log(expected[played]).mean()
    assert metrics == pytest.approx(
        {"top1": best_five[:, 0].mean(), "top5": best_five.sum() / 530, "loss": loss, "positions": 530}
    )


def test_value_metrics():
    net, data = go_net("value", precision="fp64"), random_codes()
    side = np.broadcast_to(data.black_to_move[:, None, None, None], (40, 1, 5, 5))
    planes = np.concatenate([data.planes(range(40)), side], axis=1)
    values = np.mean([net.predict(turned(planes, symmetry))[:, 0] for symmetry in range(8)], axis=0)
    metrics = gonet.evaluate(net, data, symmetries=8)
    assert metrics["value_mse"] == pytest.approx(np.mean((values - data.outcomes) ** 2))
    assert metrics["constant_mse"] == pytest.approx(1 - data.outcomes.mean() ** 2)


@pytest.mark.parametrize("weight", [0, np.nan])
def test_a_net_that_says_nothing_scores_nothing(weight):
    net = go_net("policy")
    net.set_parameters(np.full(net.layout.size, weight))
    with np.errstate(invalid="ignore"):
        assert gonet.evaluate(net, random_codes())["top5"] == 0


def test_each_stage_is_scored_as_if_alone():
    whole = replace(
        random_codes(rows=130), game_starts=np.array([0, 70, 130]), game_keys=None, game_komi=None
    )
    net, late = go_net("both", layers=1), np.r_[50:70, 120:130]
    metrics = gonet.evaluate(net, whole, by_stage=True)
    stages = metrics.pop("stages")
    assert list(stages) == ["1-50", "51-100"] and metrics == pytest.approx(gonet.evaluate(net, whole))
    assert stages["51-100"] == pytest.approx(gonet.evaluate(net, replace(whole, rows=late)), rel=1e-5)
