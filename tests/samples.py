"""Small networks and data that many tests use."""

from functools import partial

import numpy as np

import gonet
from gonet import nn
from gonet.checks import random_samples
from gonet.data.dataset import Dataset
from gonet.go.encoding import STATE_PLANES

TASKS = ["policy", "value", "both"]


def go_net(task, backend="numpy", size=5, filters=24, layers=3, **options):
    """The paper's shapes, or for "both" the residual net with every head."""
    build, planes = {
        "policy": (gonet.policy_net, 48),
        "value": (gonet.value_net, 49),
        "both": (partial(gonet.resnet, reply=True), 50),
    }[task]
    return build(filters, layers, (planes, size, size), backend=backend, **options)


def batch_for(net, rows=5, seed=0):
    """Inputs, targets and the loss."""
    if isinstance(net, gonet.Model):
        return *random_samples(net, rows, seed), net.heads.loss()
    rng = np.random.default_rng(seed)
    planes = rng.random((rows, *net.input_shape)) < 0.2
    if net.output_shape == (1,):
        return planes, rng.choice([-1.0, 1.0], rows), nn.SquaredError()
    return planes, rng.integers(net.output_shape[0], size=rows), nn.SoftmaxCrossEntropy()


def random_codes(rows=40, size=5, seed=0):
    """A packed data set of random points, with random labels."""
    rng = np.random.default_rng(seed)
    return Dataset(
        inputs=rng.integers(len(STATE_PLANES), size=(rows, size * size), dtype=np.uint16),
        packed=True,
        shape=(48, size, size),
        moves=rng.integers(size * size, size=rows, dtype=np.int16),
        outcomes=rng.choice(np.array([-1, 1], np.int8), rows),
        black_to_move=rng.random(rows) < 0.5,
        rows=np.arange(rows),
        fingerprint="random",
        game_starts=np.append(np.arange(0, rows, 10), rows),
        game_keys=np.arange(-(-rows // 10), dtype=np.uint64),
        game_komi=rng.choice(np.array([0.5, 7.5, np.nan], np.float32), -(-rows // 10)),
    )


def marked_points(rows=400, size=5, seed=0):
    """Tensors that a net can learn in seconds: plane 0 marks the move, and plane 1 tells the outcome."""
    rng = np.random.default_rng(seed)
    planes = (rng.random((rows, 6, size * size)) < 0.3).astype(np.uint8)
    moves, outcomes = rng.integers(size * size, size=rows), rng.choice([-1, 1], rows)
    planes[:, 0] = np.eye(size * size)[moves]
    planes[:, 1] = (outcomes > 0)[:, None]
    return {"planes": planes.reshape(rows, 6, size, size), "moves": moves, "outcomes": outcomes}
