"""Accuracy against minutes: gonet's default, and the best plain net in PyTorch with Adam."""

import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator

import numpy as np
import torch

import gonet
from benchmarks import peers
from gonet import nn
from gonet.backend import Backend
from gonet.data.batches import Batch
from gonet.data.dataset import Dataset
from gonet.data.examples import go_examples, shuffled_draws
from gonet.viz.figures import new_figure, save

PLAIN_NETS = ((32, 5, 0.004), (32, 7, 0.003), (48, 7, 0.002))  # filters, layers, learning rate
BATCH, SCORED = 64, 20_000
OUR_SHARES, THEIR_SHARES = (
    (1 / 16, 1 / 8, 1 / 4),
    (1 / 4,),
)  # of --minutes; each is a run with its own schedule


def learn(args: Namespace, backend: Backend) -> Iterator[str]:
    """Top-1 on --test. PyTorch's net and rate are chosen on a validation split, each after a full run."""
    if not (args.games and args.test) or backend.is_gpu:
        raise gonet.GonetError("`learn` needs --games and --test, and --backend numpy")
    (train, validation), test = gonet.load_dataset(*args.games).split(), gonet.load_dataset(*args.test)

    def top1(net: nn.Network, data: Dataset = test) -> float:
        return gonet.evaluate(net, data, positions=SCORED)["top1"]

    tried = []
    for plain in PLAIN_NETS:
        net = _train_plain(train, *plain, args.minutes)
        tried.append((top1(net, validation), plain, net))
        yield f"PyTorch, {plain[1]} layers of {plain[0]}, rate {plain[2]}: {tried[-1][0]:.1%} on validation"
    _, plain, net = max(tried, key=lambda trial: trial[0])
    theirs = {
        share * args.minutes: top1(_train_plain(train, *plain, share * args.minutes))
        for share in THEIR_SHARES
    }
    theirs[args.minutes] = goal = top1(net)
    ours = {}
    for minutes in (share * args.minutes for share in OUR_SHARES):
        with tempfile.TemporaryDirectory() as out:
            run = gonet.run_training(
                "policy", *args.games, out=out, minutes=minutes, backend=backend, progress=False
            )
            ours[minutes] = top1(gonet.load_model(run.model, backend))
    curves = {"gonet's default": ours, f"PyTorch, {plain[1]} plain layers of {plain[0]}, Adam": theirs}
    for name, curve in curves.items():
        yield f"{name}: " + ", ".join(
            f"{accuracy:.1%} in {minutes:g} min" for minutes, accuracy in curve.items()
        )
    if goal > max(ours.values()):
        yield f"gonet does not reach {goal:.1%} in {max(ours):g} minutes"
    else:  # between its runs, accuracy is taken as linear in the logarithm of time
        needed = np.exp(np.interp(goal, np.maximum.accumulate(list(ours.values())), np.log(list(ours))))
        yield f"gonet reaches {goal:.1%} in {needed:.2f} minutes: {args.minutes / needed:.1f} times sooner"
    _draw(curves, args.plot)
    yield f"Wrote {args.plot}"


def _train_plain(data: Dataset, filters: int, layers: int, rate: float, minutes: float) -> nn.Network:
    """With gonet's own batches and schedule. The weights come back in a gonet net, to be scored alike."""
    net = gonet.policy_net(filters, layers, data.shape, backend="numpy")
    model, step = peers.learner(net, peers.cpu_has_bf16())
    examples, inputs = (
        go_examples(data, net.input_shape, net.output_shape),
        torch.empty(BATCH, *data.shape[1:], data.shape[0]),
    )
    batch, started = Batch(examples, BATCH, net.backend, np.dtype(np.int64)), None
    for draw in shuffled_draws(examples, BATCH, seed=0):
        spent = 0.0 if started is None else (time.monotonic() - started) / 60 / minutes
        if spent >= 1:
            break
        batch.send(batch.stage(draw))
        batch.load(slice(None), inputs.numpy())
        step(inputs.permute(0, 3, 1, 2), torch.from_numpy(batch.targets), rate * nn.schedules.linear(spent))
        started = started or time.monotonic()  # as in gonet, the first step is free
    net.set_weights(dict(zip(net.weights(), (p.detach().numpy() for p in model.parameters()), strict=True)))
    return net


def _draw(curves: dict[str, dict[float, float]], path: str) -> None:
    axes = (figure := new_figure(6, 3.6)).subplots()
    for name, curve in curves.items():
        axes.semilogx(list(curve), [100 * accuracy for accuracy in curve.values()], "o-", label=name)
    ticks = sorted({minutes for curve in curves.values() for minutes in curve})
    axes.set_xticks(ticks, [f"{minutes:g}" for minutes in ticks])
    axes.minorticks_off()
    axes.set(xlabel="minutes of training", ylabel="top-1 on test games, %")
    axes.grid(alpha=0.3)
    axes.legend()
    save(figure, path)
