import gc
import time

import numpy as np
import pytest

import gonet
from gonet import GonetError, nn
from gonet.train.budget import Budget
from tests.backends import on
from tests.samples import go_net, marked_points, random_codes


@on("fp32")
@pytest.mark.parametrize("build", [gonet.policy_net, gonet.value_net])
def test_both_nets_learn_from_tensors(backend, build):
    train, test = gonet.dataset_from_arrays(**marked_points()).split(0.2)
    net = build(16, 2, (6, 5, 5), backend=backend)
    history = gonet.fit(
        net, train, validation=test, epochs=10, batch=32, optimizer=nn.AdamW(0.01), progress=False
    )
    metrics = gonet.evaluate(net, test)
    assert metrics.get("top1", metrics.get("winner")) > 0.95
    assert history[-1]["positions"] == 3200 and history[-1]["validation"]["positions"] == 80


def test_fit_takes_plain_arrays():
    x = np.random.default_rng(0).normal(size=(600, 2))
    labels, net = (
        (x[:, 0] * x[:, 1] > 0).astype(int),
        nn.Network([nn.Dense(32, relu=True), nn.Dense(2)], (2,)),
    )
    held_out = x[500:], labels[500:]
    history = gonet.fit(
        net, x[:500], labels[:500], validation=held_out, epochs=50, optimizer=nn.AdamW(0.03), progress=False
    )
    accuracy = (net.predict(x[500:]).argmax(axis=1) == labels[500:]).mean()
    assert history[-1]["validation"]["accuracy"] == accuracy > 0.9


def test_a_value_net_ends_with_its_best_weights():
    train, test = random_codes(rows=120).split(0.5)  # random labels: all it can do is memorise
    net = go_net("value", layers=1)
    history = gonet.fit(net, train, validation=test, epochs=150, optimizer=nn.AdamW(0.003), progress=False)
    errors = [entry["validation"]["value_mse"] for entry in history]
    assert gonet.evaluate(net, test)["value_mse"] == min(errors) < errors[-1]


@pytest.mark.parametrize(
    ("budget", "steps"),
    [
        (Budget(), 10),
        (Budget(epochs=2.5), 25),
        (Budget(positions=11), 2),
        (Budget(9, 200, 1), 20),
        (Budget(minutes=1), None),
    ],
)
def test_budgets_in_steps(budget, steps):
    assert budget.steps(epoch=100, batch=10) == steps


def test_the_schedule_fits_itself_to_minutes(monkeypatch):
    seen = []
    monkeypatch.setattr(time, "monotonic", lambda: 2.0 * len(seen))  # two seconds a step

    def schedule(progress):
        seen.append(progress)
        return 1.0

    gonet.fit(nn.Network([nn.Dense(2)], (1,)), [[0.0]], [1], minutes=1, schedule=schedule, progress=False)
    assert seen == pytest.approx([0, *np.arange(30) / 30])  # the first step, which compiles, is free


@on("fp32")
def test_a_non_finite_loss_names_its_step(backend):
    rates = iter([1e-3] * 6 + [np.nan] * 99)
    net = nn.Network([nn.Dense(2)], (1,), backend=backend)
    with pytest.raises(GonetError, match=r"loss stopped being finite at step 8: .*--lr 0\.0001"):
        gonet.fit(
            net,
            np.ones((999, 1)),
            np.ones(999, int),
            validation=([[0]] * 512, [0] * 512),
            batch=20,
            schedule=lambda _: next(rates),
            progress=False,
        )


def test_out_of_gpu_memory_names_a_batch_that_fits(stand_in):
    stand_in.capacity = 30 << 20

    def train(batch):
        return gonet.fit(
            go_net("policy", "cupy", precision="fp32"), random_codes(), batch=batch, progress=False
        )

    for too_large in (400, 100_000):  # one is refused by the device, and the other before it gets there
        with pytest.raises(
            GonetError, match=r"out of memory on Stand-in GPU.*--batch \d+ would fit"
        ) as caught:
            train(too_large)
        advised = int(str(caught.value).split()[-3])
        del caught
        gc.collect()  # as CuPy does before it gives up
        assert train(advised)[-1]["positions"] >= advised >= 32


def test_data_too_large_for_the_gpu_is_streamed_to_the_same_weights(stand_in, monkeypatch, tmp_path):
    for name, array in marked_points(rows=60).items():
        np.save(tmp_path / name, array)
    results = []
    for share in (0.8, 0):
        monkeypatch.setattr("gonet.backend.gpu.MEMORY_SHARE", share)
        net = gonet.policy_net(4, 1, (6, 5, 5), backend="cupy", precision="fp32")
        stand_in.counts.clear()
        gonet.fit(net, gonet.load_dataset(tmp_path), batch=4, progress=False)
        results.append((net.get_parameters(), stand_in.counts["upload"]))
    assert np.array_equal(results[0][0], results[1][0]) and results[0][1] < results[1][1]
