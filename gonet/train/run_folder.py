"""A run's folder: its settings, metrics, model and checkpoint. Every file is replaced whole or not at all."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from gonet.data.locking import LOCK_FILE, locked
from gonet.errors import GonetError
from gonet.files import remove_partial_files, write_atomically
from gonet.nn import Network, model_file, tensor_file
from gonet.train.progress import Progress
from gonet.train.settings import Settings

KIND, VERSION = "checkpoint", 1
METRICS_FILE = "metrics.jsonl"
WEIGHTS, BEST = "weights", "best"  # the other groups of tensors are the optimiser's state


@dataclass(frozen=True)
class Checkpoint:
    progress: Progress
    parameters: np.ndarray
    state: dict[str, np.ndarray]  # the optimiser's


@dataclass(frozen=True)
class StoredRun:
    """A checkpoint as on disk. Tensors are stored by name, so the flat vector's order is no format."""

    settings: Settings
    progress: Progress
    architecture: tuple[list[Any], tuple[int, ...]]
    groups: dict[str, dict[str, np.ndarray]]

    def checkpoint(self, net: Network) -> Checkpoint:
        vectors = {
            name: net.layout.flatten(tensors, net.backend.dtype) for name, tensors in self.groups.items()
        }
        progress = replace(self.progress, best_parameters=vectors.pop(BEST, None))
        return Checkpoint(progress, vectors.pop(WEIGHTS), vectors)


class RunFolder:
    def __init__(self, path: Path, checkpoint_seconds: float) -> None:
        if not 0 <= checkpoint_seconds <= math.inf:
            raise GonetError(f"--checkpoint-seconds is {checkpoint_seconds}: it must be 0 or more")
        self.path = path
        self.checkpoint_seconds = checkpoint_seconds
        self.model_path = path / model_file.FILE_NAME
        self.checkpoint_path = path / "checkpoint.safetensors"
        self.settings_path = path / "settings.json"
        self.metrics_path = path / METRICS_FILE
        self.curves_path = path / "curves.png"
        self.settings: Settings | None = None

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keeps other processes out."""
        if self.path.exists() and not self.path.is_dir():
            raise GonetError(f"{self.path} is a file: give --out a folder")
        self.path.mkdir(parents=True, exist_ok=True)
        with locked(self.path):
            remove_partial_files(self.path)
            try:
                yield
            except Exception:
                self._clear_false_start()
                raise

    def _clear_false_start(self) -> None:
        """A run that failed before it saved anything should not stand in the way of the next try."""
        if self.settings and not self.checkpoint_path.exists():
            self.settings_path.unlink(missing_ok=True)
            self.metrics_path.unlink(missing_ok=True)
        if [entry.name for entry in self.path.iterdir()] == [LOCK_FILE]:
            with suppress(OSError):
                (self.path / LOCK_FILE).unlink()
                self.path.rmdir()

    def holds_a_run(self) -> bool:
        files = self.checkpoint_path, self.model_path, self.settings_path, self.metrics_path
        return any(file.exists() for file in files)

    def begin(self, settings: Settings, history: list[dict[str, Any]]) -> None:
        self.settings = settings
        write_atomically(self.settings_path, json.dumps(asdict(settings), indent=2).encode() + b"\n")
        self.write_metrics(history)

    def is_due(self, seconds_since_saved: float) -> bool:
        return seconds_since_saved >= self.checkpoint_seconds

    def write_metrics(self, history: list[dict[str, Any]]) -> None:
        write_atomically(self.metrics_path, "".join(json.dumps(entry) + "\n" for entry in history).encode())

    def draw_curves(self, history: list[dict[str, Any]]) -> None:
        if history and find_spec("matplotlib"):
            from gonet.viz import curves, save

            save(curves(history), self.curves_path)

    def save(self, net: Network, checkpoint: Checkpoint) -> None:
        assert self.settings
        progress, settings = checkpoint.progress, asdict(self.settings)
        vectors = {WEIGHTS: checkpoint.parameters, **checkpoint.state}
        if progress.best_parameters is not None:
            vectors[BEST] = progress.best_parameters
        tensors = {
            f"{group}/{name}": tensor
            for group, vector in vectors.items()
            for name, tensor in net.layout.by_name(vector).items()
        }

        def write_checkpoint(finished: bool) -> None:
            facts = {name: value for name, value in vars(progress).items() if name != "best_parameters"}
            header = {"settings": settings, "progress": facts | {"finished": finished}}
            header |= model_file.architecture(net.layers, net.input_shape)
            tensor_file.write(self.checkpoint_path, KIND, VERSION, header, tensors)

        # In this order, a model never lacks a checkpoint, and a finished checkpoint never lacks its model.
        write_checkpoint(finished=False)
        weights = net.layout.by_name(vectors.get(BEST, checkpoint.parameters))
        model_file.write(self.model_path, net.layers, net.input_shape, weights)
        if progress.finished:
            write_checkpoint(finished=True)

    def read_settings(self) -> Settings | None:
        """Those of a run that was killed before its first checkpoint."""
        if self.model_path.exists():
            raise GonetError(
                f"{self.path} has a model but no checkpoint: use --init {self.model_path} in a new run"
            )
        if not self.settings_path.exists():
            return None
        try:
            return Settings(**json.loads(self.settings_path.read_bytes()))
        except (ValueError, TypeError) as error:
            raise GonetError(
                f"{self.settings_path} is damaged or not gonet's: choose another --out"
            ) from error

    def read_checkpoint(self) -> StoredRun | None:
        if not self.checkpoint_path.exists():
            return None
        with tensor_file.reading(self.checkpoint_path, KIND, VERSION) as (header, tensors):
            groups: dict[str, dict[str, np.ndarray]] = {}
            for key, tensor in tensors.items():
                group, name = key.split("/")
                groups.setdefault(group, {})[name] = tensor
            settings, progress = Settings(**header["settings"]), Progress(**header["progress"])
            return StoredRun(settings, progress, model_file.from_architecture(header), groups)


def read_metrics(run: Path) -> list[dict[str, Any]]:
    """`run` is the folder, or the log in it. Raises GonetError."""
    if not (file := run / METRICS_FILE if run.is_dir() else run).is_file():
        raise GonetError(f"there is no {METRICS_FILE} at {run}: give a run's folder")
    with suppress(ValueError, TypeError, LookupError, AttributeError):
        history = [json.loads(line) for line in file.read_bytes().splitlines() if line.strip()]
        for entry in history:  # as `curves` will take them
            figures = (
                entry["positions"],
                entry["loss"],
                entry["accuracy"],
                *entry.get("validation", {}).values(),
            )
            np.array(figures, float)
        return history
    raise GonetError(f"{file} is damaged or not gonet's: give a run's folder")
