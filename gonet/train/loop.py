"""The training loop. Policy, value and any other network differ only in their examples and their loss."""

import math
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gonet.data.examples import Examples, GoExamples
from gonet.errors import GonetError
from gonet.nn import Loss, Network, Optimizer
from gonet.nn.schedules import Schedule
from gonet.ranks import ALONE, Ranks
from gonet.train.budget import Budget
from gonet.train.evaluation import go_metrics, loss_metrics
from gonet.train.progress import Bar, Progress
from gonet.train.run_folder import Checkpoint, RunFolder
from gonet.train.step import Stepper, bytes_needed
from gonet.train.stopping import deferred_signals

SECONDS_BETWEEN_READINGS = 0.5  # reading the loss makes a GPU finish its queue
REPORTS = 20  # at most, evenly through the budget
# A report validates on one sample for every six trained since the last, which costs about 5 % of the time.
TRAINED_PER_VALIDATED = 6
FEWEST_VALIDATED, MOST_VALIDATED = 512, 50_000


@dataclass(frozen=True)
class Training:
    net: Network
    examples: Examples
    validation: Examples | None
    loss: Loss
    optimizer: Optimizer
    schedule: Schedule
    batch: int
    seed: int
    budget: Budget
    keep_best: bool  # end with the weights that validated best, not the last
    hide_history: float = 0.0  # the share of samples
    ranks: Ranks = ALONE

    def __post_init__(self) -> None:
        if self.batch < 1:
            raise GonetError(f"the batch size is {self.batch}: it must be 1 or more")
        if self.batch < self.ranks.size:
            raise GonetError(f"--batch {self.batch} is for all {self.ranks.size} ranks together: raise it")
        if self.seed < 0:
            raise GonetError(f"the seed is {self.seed}: it must be 0 or more")

    def run(
        self, show_progress: bool = True, folder: RunFolder | None = None, resumed: Checkpoint | None = None
    ) -> list[dict[str, Any]]:
        """Trains `net` in place, and returns the reports."""
        with self._memory_advice(), self.net.backend.many_passes():
            return _Loop(self, folder, resumed).run(show_progress)

    def _bytes_needed(self, batch: int) -> int:
        return bytes_needed(self.net, self.examples, math.ceil(batch / self.ranks.size))

    @contextmanager
    def _memory_advice(self) -> Iterator[None]:
        free = self.net.backend.free_memory() or math.inf
        try:
            # Asked first, as a system that overcommits memory kills a process sooner than refuse it.
            if self._bytes_needed(self.batch) > 2 * free:
                raise MemoryError
            yield
        except MemoryError:
            smaller = (1 << power for power in reversed(range((self.batch - 1).bit_length())))
            fits = next((size for size in smaller if self._bytes_needed(size) <= free), None)
            advice = (
                f"--batch {fits} would fit" if fits else "no batch would fit: use fewer --filters or --layers"
            )
            raise GonetError(
                f"out of memory on {self.net.backend.device} at batch {self.batch}: {advice}"
            ) from None


class _Loop:
    def __init__(self, training: Training, folder: RunFolder | None, resumed: Checkpoint | None) -> None:
        self.training = t = training
        self.folder = folder
        self.progress = resumed.progress if resumed else Progress()
        self.stepper = Stepper(
            t.net,
            t.examples,
            t.loss,
            t.optimizer,
            t.batch,
            t.seed,
            self.progress.step,
            t.hide_history,
            t.ranks,
        )
        self.first_step = self.progress.step + 1
        self.started = time.monotonic()
        self.seconds = self.progress.seconds
        if resumed:
            t.net.set_parameters(resumed.parameters)
            for name, vector in self.stepper.updater.state.items():
                vector[...] = t.net.backend.to_device(resumed.state[name])

    def run(self, show_progress: bool) -> list[dict[str, Any]]:
        t, progress = self.training, self.progress
        self.started = time.monotonic() - progress.seconds
        read_at = saved_at = progress.seconds
        spent = self._spent()
        bar = Bar(show_progress and t.ranks.is_leader, spent, progress.step * t.batch, progress.seconds)
        with deferred_signals() as signals, closing(bar):
            stop_signal = 0.0
            while spent < 1 and not stop_signal:
                self._step()
                # Every rank must take the same decisions, so they share one clock and any signal.
                now = time.monotonic() - self.started
                self.seconds, stop_signal = t.ranks.largest(now, signals[0] if signals else 0)
                spent = self._spent()
                reports, saves = (
                    self._report_is_due(spent),
                    self.folder and self.folder.is_due(self.seconds - saved_at),
                )
                if reports or saves or stop_signal or self.seconds - read_at >= SECONDS_BETWEEN_READINGS:
                    self._read(bar, spent)
                    read_at = self.seconds
                if reports:
                    self._report(spent)
                if saves and spent < 1:
                    self._save()
                    saved_at = self.seconds
            self._read(bar, spent)
            progress.finished = spent >= 1
            self._save()
            if self.folder:
                t.ranks.from_leader(partial(self.folder.draw_curves, progress.history))
            if stop_signal and not signals:
                signals.append(int(stop_signal))
            if self.folder and not progress.finished:
                bar.say(
                    f"Stopped at step {progress.step:,} and saved: "
                    f"go on with --out {self.folder.path} --resume"
                )
        if progress.finished and progress.best_parameters is not None:
            t.net.set_parameters(progress.best_parameters)
        return progress.history

    def _spent(self, ahead: float = 0) -> float:
        t = self.training
        return t.budget.spent(self.stepper.done + ahead, self.seconds, len(t.examples), t.batch)

    def _step(self) -> None:
        t = self.training
        self.stepper.step(t.optimizer.lr * t.schedule(self._spent(ahead=0.5)))
        if self.stepper.done == self.first_step:  # it compiles and tunes, which is no part of the budget
            t.net.backend.synchronize()
            self.started = time.monotonic() - self.progress.seconds

    def _read(self, bar: Bar, spent: float) -> None:
        progress, batch = self.progress, self.training.batch
        if not (steps := self.stepper.done - progress.step):
            return
        sums = self.stepper.read()
        if sums.finite_steps < steps:
            raise self._diverged("loss", progress.step + sums.finite_steps + 1)
        progress.step, progress.seconds = self.stepper.done, self.seconds
        progress.loss += sums.loss
        progress.hits += sums.hits
        bar.update(spent, progress.step * batch, progress.seconds, sums.loss, sums.hits, steps * batch)

    def _report_is_due(self, spent: float) -> bool:
        t, last = self.training, self.progress.last_report
        fewest = min(FEWEST_VALIDATED, len(t.validation or ())) * TRAINED_PER_VALIDATED
        past_a_mark = int(spent * REPORTS) > int(last["progress"] * REPORTS)
        return spent >= 1 or (past_a_mark and (self.stepper.done - last["step"]) * t.batch >= fewest)

    def _report(self, spent: float) -> None:
        t, progress = self.training, self.progress
        samples = (progress.step - progress.last_report["step"]) * t.batch
        entry = {
            "step": progress.step,
            "positions": progress.step * t.batch,
            "seconds": round(progress.seconds, 3),
            "progress": spent,
            "loss": progress.loss / samples,
            "accuracy": progress.hits / samples,
        }
        progress.loss = progress.hits = 0.0
        parameters = self._finite_parameters()
        if t.validation is not None:
            # The first report fixes the sample, so that all of them can be compared.
            size = min(max(samples // TRAINED_PER_VALIDATED, FEWEST_VALIDATED), MOST_VALIDATED)
            sample = t.validation.sample(progress.last_report.get("validation", {}).get("positions", size))
            metrics = (
                go_metrics(t.net, sample, ranks=t.ranks)
                if isinstance(sample, GoExamples)
                else loss_metrics(t.net, sample, t.loss)
            )
            entry["validation"] = metrics
            loss = metrics.get("loss", metrics.get("value_mse", math.nan))
            if t.keep_best and (progress.best_loss is None or loss < progress.best_loss):
                progress.best_loss, progress.best_parameters = loss, parameters
        progress.history.append(entry)
        if self.folder and t.ranks.is_leader:
            self.folder.write_metrics(progress.history)

    def _save(self) -> None:
        def write(folder: RunFolder) -> None:
            net, parameters = self.training.net, self._finite_parameters()
            state = {name: net.backend.to_host(vector) for name, vector in self.stepper.updater.state.items()}
            folder.save(net, Checkpoint(self.progress, parameters, state))

        if self.folder:  # the others wait, as one that left early would end the job
            self.training.ranks.from_leader(partial(write, self.folder))

    def _finite_parameters(self) -> np.ndarray:
        parameters = self.training.net.get_parameters()
        if not np.isfinite(parameters).all():
            raise self._diverged("weights", self.stepper.done)
        return parameters

    def _diverged(self, what: str, step: int) -> GonetError:
        lr = self.training.optimizer.lr
        advice = f"start again with a lower learning rate (--lr {lr / 10:g}), or clip the gradient (--clip 1)"
        if self.folder and self.folder.model_path.exists():
            advice += f"; --init {self.folder.model_path} takes the last good weights"
        return GonetError(f"the {what} stopped being finite at step {step:,}: {advice}")
