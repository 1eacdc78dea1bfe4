"""The six steps of training a neural network, one call each, on scikit-learn's 8x8 digits."""

import argparse
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

import gonet
from gonet import nn
from gonet.extras import require

HIDDEN, L2, ITERATIONS = 64, 0.3, 100
COST = nn.SigmoidCrossEntropy()


def digits() -> list[np.ndarray]:
    """Training inputs and labels, then a held-out quarter of each."""
    x, labels = require("sklearn.datasets", "This script").load_digits(return_X_y=True)
    x, order = x.astype(np.float32) / 16, np.random.default_rng(0).permutation(len(x))
    test, train = np.split(order, [len(x) // 4])
    return [x[train], labels[train], x[test], labels[test]]


def accuracy(net: nn.Network, x: np.ndarray, labels: np.ndarray) -> float:
    return float((net.predict(x).argmax(axis=1) == labels).mean())


def descend(net: nn.Network, x: np.ndarray, labels: np.ndarray) -> None:
    """Plain gradient descent on all the samples at once, where this weight decay is the L2 term."""
    step, constant = nn.SGD(1.0, weight_decay=L2 / len(x)), nn.schedules.constant
    gonet.fit(
        net,
        x,
        labels,
        loss=COST,
        optimizer=step,
        schedule=constant,
        batch=len(x),
        epochs=ITERATIONS,
        progress=False,
    )


def six_steps(backend: str | None, x: np.ndarray, labels: np.ndarray, *held_out: np.ndarray) -> None:
    print("1. Shape: an input for each feature, an output for each class, and one hidden layer")
    net = nn.mlp(features=64, classes=10, hidden=HIDDEN, backend=backend, precision="fp32")
    print(net)

    print("\n2. Initialisation: equal weights never part, so they start at random")
    for name, init in (
        ("equal", lambda rng, shape, fans: np.full(shape, 0.01)),
        ("random", nn.epsilon_uniform),
    ):
        net.initialize(init)
        descend(net, x, labels)
        units = net.weights()["0.weight"]
        print(
            f"{name:>6} weights, after {ITERATIONS} steps: hidden units differ by "
            f"{np.abs(units - units[0]).max():.4f}, and {accuracy(net, x, labels):.1%} of digits are right"
        )
    net.initialize(nn.epsilon_uniform)

    print(f"\n3. Forward pass: the cost J is {net.cost(x, labels, COST, l2=L2):.4f}")

    _, gradient = net.cost_and_gradient(x, labels, COST, l2=L2)
    print(
        f"\n4. Backpropagation: {gradient.size:,} slopes, of length {np.linalg.norm(gradient):.4f} together"
    )

    print("\n5. Gradient check, against (J(t + h) - J(t - h)) / 2h")
    print(nn.check_gradients(net, x[:20], labels[:20], COST, l2=L2, samples=25))

    print(f"\n6. Optimisation, for {ITERATIONS} iterations from the same start")
    for name, method in (("gradient descent", None), ("conjugate gradient", "cg"), ("L-BFGS", "lbfgs")):
        net.initialize(nn.epsilon_uniform)
        if method:
            nn.minimize(net, x, labels, COST, l2=L2, method=method, iterations=ITERATIONS)
        else:
            descend(net, x, labels)
        print(
            f"{name:>18}: J = {net.cost(x, labels, COST, l2=L2):.4f}, held out {accuracy(net, *held_out):.1%}"
        )


def race(backend: str | None, rounds: int, x: np.ndarray, labels: np.ndarray, *held_out: np.ndarray) -> None:
    """The same shape, softmax cost and float32 data on both sides."""
    classifier = require("sklearn.neural_network", "This script").MLPClassifier
    warnings.simplefilter("ignore", require("sklearn.exceptions", "This script").ConvergenceWarning)
    threads, passes = ThreadpoolController(), {"max_iter": ITERATIONS, "n_iter_no_change": ITERATIONS}

    def lbfgs(net: nn.Network) -> None:
        nn.minimize(net, x, labels, l2=L2, iterations=ITERATIONS)

    def adam(net: nn.Network) -> None:
        gonet.fit(net, x, labels, optimizer=nn.AdamW(0.01), batch=200, epochs=ITERATIONS, progress=False)

    pairs: dict[str, tuple[Callable[[nn.Network], None], str, dict[str, Any]]] = {
        "L-BFGS against its defaults": (lbfgs, "sigmoid", {}),
        "L-BFGS against L-BFGS": (
            lbfgs,
            "sigmoid",
            {"solver": "lbfgs", "activation": "logistic", "alpha": L2} | passes,
        ),
        "Adam against Adam": (adam, "relu", {"learning_rate_init": 0.01} | passes),
    }
    print(f"\nBeside scikit-learn's MLPClassifier: mean time and held-out accuracy over {rounds} seeds")
    for title, (train, activation, options) in pairs.items():
        ours, theirs = np.zeros((2, 2))
        for seed in range(rounds):
            started = time.perf_counter()
            net = nn.mlp(64, 10, HIDDEN, activation=activation, seed=seed, backend=backend, precision="fp32")
            train(net)
            ours += (time.perf_counter() - started) / rounds, accuracy(net, *held_out) / rounds
            with threads.limit(limits=1):  # its faster setting, for products this small
                started = time.perf_counter()
                peer = classifier((HIDDEN,), random_state=seed, **options).fit(x, labels)
                theirs += (time.perf_counter() - started) / rounds, peer.score(*held_out) / rounds
        print(
            f"{title:>27}: gonet {ours[0]:.3f} s, {ours[1]:.1%}; scikit-learn {theirs[0]:.3f} s, "
            f"{theirs[1]:.1%}; {theirs[0] / ours[0]:.1f} times its speed"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=("auto", "numpy", "cupy"))
    parser.add_argument(
        "--rounds", type=int, choices=range(1, 100), metavar="N", default=5, help="of the race"
    )
    args = parser.parse_args()
    try:
        data = digits()
        six_steps(args.backend, *data)
        race(args.backend, args.rounds, *data)
    except gonet.GonetError as error:
        sys.exit(f"{parser.prog}: {error}")


if __name__ == "__main__":
    main()
