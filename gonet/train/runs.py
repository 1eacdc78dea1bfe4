"""A named run, from paths and settings to a folder with a model in it: what `gonet train` does."""

import logging
import os
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gonet.architectures import policy_net, resnet, value_net
from gonet.backend import Backend, get_backend
from gonet.data.dataset import Dataset
from gonet.data.examples import go_examples, most_added_planes
from gonet.data.load import load_dataset
from gonet.errors import GonetError
from gonet.files import numbered_folder
from gonet.model import BUNDLED, Model, load_model
from gonet.nn.schedules import SCHEDULES
from gonet.ranks import Ranks, launched_ranks
from gonet.train.loop import Training
from gonet.train.run_folder import RunFolder, StoredRun
from gonet.train.settings import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    folder: Path
    model: Path
    history: list[dict[str, Any]]  # as in metrics.jsonl


def run_training(
    task: str,
    *paths: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    backend: str | Backend | None = None,
    precision: str = "auto",
    checkpoint_seconds: float = 60,
    progress: bool = True,
    **options: Any,
) -> Run:
    """Trains a "policy" net, a "value" net, or "both" on one trunk.

    `options` are those of `gonet train`, such as `minutes=10`. Under mpiexec or srun, all ranks train the one
    net. Raises GonetError.
    """
    ranks = launched_ranks()
    with ranks.as_one_job(), ExitStack() as claim:
        if options.get("init") not in (None, BUNDLED):
            options["init"] = str(Path(options["init"]).absolute())
        asked = Settings(task, [str(Path(path).absolute()) for path in paths] or None, **options)
        if resume and out is None:
            raise GonetError("--resume needs to know which run: add --out RUN")
        device = get_backend(backend, precision, ranks)
        _check_agreement(ranks, {"settings": (asked, str(out)), "kinds of device": device.name})
        folder = RunFolder(ranks.from_leader(lambda: Path(out or numbered_folder(task))), checkpoint_seconds)
        stored, recorded = ranks.from_leader(lambda: _open(folder, resume, claim))
        settings = asked.resuming(recorded) if recorded else asked.with_defaults(device.is_gpu)
        if stored and stored.progress.finished:
            if asked.paths and asked.paths != stored.settings.paths:
                _load_data(settings, ranks)  # other data is not this run, finished or not
            log.info("%s has already finished", folder.path)
            return Run(folder.path, folder.model_path, stored.progress.history)
        settings, training = _set_up(settings, device, stored, ranks)
        if not recorded and not asked.net and not asked.init:
            where = "GPU" if device.is_gpu else "CPU"
            size = f"{settings.layers} layers of {settings.filters} filters"
            log.info("No --net was given, so this is a %s's default: %s, with %s", where, settings.net, size)
        ranks.from_leader(lambda: folder.begin(settings, stored.progress.history if stored else []))
        log.info(
            "%s %s", f"Resuming at step {stored.progress.step:,} in" if stored else "Writing to", folder.path
        )
        history = training.run(progress, folder, stored.checkpoint(training.net) if stored else None)
    return Run(folder.path, folder.model_path, history)


def _open(folder: RunFolder, resume: bool, claim: ExitStack) -> tuple[StoredRun | None, Settings | None]:
    claim.enter_context(folder.claimed())
    if folder.holds_a_run() and not resume:
        raise GonetError(f"{folder.path} already holds a run: add --resume to go on, or choose another --out")
    stored = folder.read_checkpoint()
    return stored, stored.settings if stored else folder.read_settings()


def _check_agreement(ranks: Ranks, facts: dict[str, Any]) -> None:
    for name, own in facts.items():
        if len(set(map(repr, ranks.gathered(own)))) > 1:
            raise GonetError(
                f"the ranks have different {name}: give all the same, or set GONET_ALONE=1 for separate runs"
            )


def _set_up(
    settings: Settings, device: Backend, stored: StoredRun | None, ranks: Ranks
) -> tuple[Settings, Training]:
    optimizer, budget, is_value = settings.build_optimizer(), settings.budget(), settings.task == "value"
    net = load_model(settings.init, device) if settings.init and not stored else None
    if net and net.heads.task != settings.task:
        raise GonetError(f"{settings.init} is for `train {net.heads.task}`, not `train {settings.task}`")
    dataset = _load_data(settings, ranks).labelled("outcomes" if is_value else "moves")
    if settings.task == "both":
        dataset.labelled("outcomes")  # some positions must have one, though not all
    train, validation = dataset.split(settings.validation) if settings.validation else (dataset, None)
    if stored:
        net = Model(*stored.architecture, backend=device)
    net = net or _new_network(settings, dataset, device)
    log.info("Back end: %s%s", net.backend, f", on each of {ranks.size} ranks" * (ranks.size > 1))
    log.info(
        "Training a %s net of %s parameters on %s positions, with %s more for validation, for %s",
        "two-headed" if settings.task == "both" else settings.task,
        f"{net.layout.size:,}",
        f"{len(train):,}",
        f"{len(validation or ()):,}",
        budget,
    )
    assert settings.schedule and settings.batch and settings.seed is not None
    return replace(settings, data=dataset.fingerprint), Training(
        net,
        go_examples(train, net.input_shape, net.output_shape),
        None if validation is None else go_examples(validation, net.input_shape, net.output_shape),
        net.heads.loss(settings.value_weight or 0, settings.reply_weight or 0),
        optimizer,
        SCHEDULES[settings.schedule],
        settings.batch,
        settings.seed,
        budget,
        keep_best=is_value,
        hide_history=settings.hide_history or 0,
        ranks=ranks,
    )


def _load_data(settings: Settings, ranks: Ranks) -> Dataset:
    if not settings.paths:
        log.info("No games were given, so these are the embedded ones: 1,000 machine-played games")
    dataset = load_dataset(*settings.paths or (), filters=settings.game_filters(), ranks=ranks)
    if settings.data not in (None, dataset.fingerprint):
        raise GonetError(
            "cannot resume: the data is not what the run began with; give that, or start a new run"
        )
    return dataset


def _new_network(settings: Settings, dataset: Dataset, device: Backend) -> Model:
    assert settings.filters and settings.layers
    (planes, *board), task = dataset.shape, settings.task
    added = 0 if task == "policy" else most_added_planes(dataset)
    options: dict[str, Any] = {"backend": device, "seed": settings.seed}
    if settings.net == "resnet":
        options |= {"task": task, "reply": bool(settings.reply_weight) and dataset.packed}
        return resnet(settings.filters, settings.layers, (planes + added, *board), **options)
    build = value_net if task == "value" else policy_net
    return build(settings.filters, settings.layers, (planes + min(added, 1), *board), **options)
