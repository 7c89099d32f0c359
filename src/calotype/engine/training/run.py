"""One process's part in one `train` command, from the request to the report."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from calotype.atomic import write_text
from calotype.engine.config.resolve import LENGTH_KEYS, resolve
from calotype.engine.config.settings import shared_setting
from calotype.engine.contract.callback import Callback
from calotype.engine.contract.registry import RecipeType, name_of
from calotype.engine.contract.samples import Data
from calotype.engine.reporting.history import RunLog
from calotype.engine.reporting.provenance import copy_code, describe_start
from calotype.engine.reporting.tracker import Tracker
from calotype.engine.runtime.console import handled_by
from calotype.engine.runtime.device import Runtime
from calotype.engine.runtime.distributed import Placement, Processes, joined
from calotype.engine.runtime.host import log_levels
from calotype.engine.step import batches, evaluation
from calotype.engine.storage.checkpoints import Progress
from calotype.engine.storage.run_folder import FORMAT_VERSION, RunFolder
from calotype.engine.training.build import TrainingState, build_training
from calotype.engine.training.callbacks import Callbacks, EarlyStopping
from calotype.engine.training.data_listing import summarise_files
from calotype.engine.training.loop import Loop
from calotype.engine.training.plan import Plan, make_plan
from calotype.engine.training.recorder import recording
from calotype.engine.training.request import Request
from calotype.errors import CalotypeError, UsageError, is_out_of_memory
from calotype.media.text.yaml_json import dump_yaml

log = logging.getLogger("calotype")

# The main process speaks for the job, but only the one that meets a bad sample can name it.
_QUIET_RANK = {log.name: logging.ERROR, batches.log.name: logging.WARNING, evaluation.log.name: logging.WARNING}


def run_process(
    request: Request, recipe: RecipeType, placement: Placement | None, data: Data | None, callbacks: Sequence[Callback]
) -> int:
    """Train, and return the number of the signal that stopped it, or 0."""
    runtime = _runtime(request, placement)
    folder, run_log = RunFolder(Path(str(request.out))), RunLog()

    with ExitStack() as stack:
        stack.enter_context(runtime.borrowed())
        stack.callback(folder.unlock)
        processes = stack.enter_context(joined(placement, runtime.device))
        stack.enter_context(handled_by(run_log))
        stack.enter_context(log_levels({} if processes.is_main else _QUIET_RANK))
        stack.enter_context(_explained_failures())
        run = _start(request, recipe, data, folder, runtime, processes)
        stack.enter_context(runtime.gpu_kernels(deterministic=run.updater.settings.deterministic))
        called = Callbacks([*_own_callbacks(run), *callbacks])
        if processes.is_main:
            run_log.path = folder.log
            with recording(folder, run, called) as recorder:
                signal = Loop(run, recorder).train(request.minutes)
            _say_how_it_ended(request, folder, run)
        else:
            signal = Loop(run, None).train(request.minutes)
        processes.barrier()  # A rank that left early would have the launcher end the main one mid-write.
    if not signal:
        called.raise_failure()
    return signal


def _own_callbacks(run: TrainingState) -> Iterator[Callback]:
    yield EarlyStopping(run)
    if tracker := shared_setting(run.updater.settings, "tracker"):
        yield Tracker(tracker)


def _say_how_it_ended(request: Request, folder: RunFolder, run: TrainingState) -> None:
    step = run.progress.step
    if step == run.updater.timeline.total_steps:
        log.info("Finished at step %d. Model: %s  Report: %s", step, folder.model, folder.report)
    elif EarlyStopping(run).is_due:
        log.info("Stopped early at step %d, as the score no longer improves. To go on, raise early_stop.", step)
        log.info("Best model: %s  Report: %s", folder.best, folder.report)
    else:
        log.info("Stopped and saved at step %d. To go on: %s", step, request.resume_command())


def _start(
    request: Request, recipe: RecipeType, data: Data | None, folder: RunFolder, runtime: Runtime, processes: Processes
) -> TrainingState:
    def plan_under_lock() -> Plan:
        if folder.provenance.exists():
            folder.lock()
        return make_plan(request, recipe, folder, runtime)

    plan = processes.run_on_main(plan_under_lock)
    run = build_training(recipe, plan, runtime, processes, data)
    EarlyStopping.check(run)
    plan = replace(plan, settings=plan.settings | {"accumulate": run.updater.settings.accumulate})
    plan = _without_idle_changes(plan, run, folder)
    _announce(request, plan, run)
    if plan.data and processes.is_main and not request.data_in_memory:
        _compare_data_files(Path(plan.data), folder, run.progress)
    processes.run_on_main(lambda: _begin(folder, request, recipe, plan, run))
    return run


def _without_idle_changes(plan: Plan, run: TrainingState, folder: RunFolder) -> Plan:
    """A start that will take no step must leave the folder saying how its weights were made."""
    if not (plan.resume and (run.progress.step == run.updater.timeline.total_steps or EarlyStopping(run).is_due)):
        return plan
    length = {key: plan.settings[key] for key in LENGTH_KEYS}
    idle = [change for change in plan.changes if change.partition(":")[0] not in LENGTH_KEYS]
    if not idle:
        return plan
    log.warning("No step is left, so these are not applied: %s. To go on, raise --steps too.", "; ".join(idle))
    settings = resolve(type(run.updater.settings), plan.resume.header.settings, length).model_dump(mode="json")
    run.header.settings = settings
    data = (folder.read_provenance() or {}).get("data") or plan.data
    return replace(plan, settings=settings, data=data, changes=tuple(each for each in plan.changes if each not in idle))


def _compare_data_files(data: Path, folder: RunFolder, progress: Progress) -> None:
    before, progress.data_files = progress.data_files, summarise_files(data, folder.path)
    if before not in (None, progress.data_files):
        log.warning(
            "The names or sizes of the files in %s have changed since the last start: %s -> %s. "
            "The run may not match an unbroken one.",
            data,
            before,
            progress.data_files,
        )


def _runtime(request: Request, placement: Placement | None) -> Runtime:
    runtime = Runtime.choose(request.device, request.precision)
    if placement and placement.world_size > 1:
        if runtime.device.type == "mps" or runtime.device.index is not None:
            raise UsageError(f"Several processes cannot share {runtime.device}. Use --device cuda or cpu.")
        if runtime.device.type == "cuda":  # SLURM may show each task only its own GPU.
            index = 0 if torch.cuda.device_count() == 1 else placement.local_rank
            runtime = Runtime.choose(f"cuda:{index}", request.precision)
    return runtime


def _announce(request: Request, plan: Plan, run: TrainingState) -> None:
    updater, progress = run.updater, run.progress
    total, count = updater.timeline.total_steps, updater.processes.world_size
    where = f"{updater.runtime}, {count} processes" if count > 1 else str(updater.runtime)
    log.info(
        "Training %s (preset %s) on %s, to step %d, in %s", run.header.recipe, plan.preset, where, total, request.out
    )
    conditions = {
        "device": updater.runtime.device.type,
        "precision": updater.runtime.precision,
        "threads": torch.get_num_threads(),
        "processes": count,
        "training_samples": len(run.data.train),
    }
    if plan.resume:
        log.info("Resuming from step %d.", progress.step)
        for change in plan.changes:
            log.info("Changed from here on: %s", change)
        for name, now in conditions.items():
            if (before := progress.conditions.get(name)) != now:
                log.warning("%s: %s -> %s, so the run will not match an unbroken one bit for bit.", name, before, now)
        if progress.conditions.get("training_samples") != len(run.data.train):
            log.warning("With other data, a held-out part may now hold samples that the model has trained on.")
    else:
        log.info("To resume at any time: %s", request.resume_command())
    progress.conditions = conditions


def _begin(folder: RunFolder, request: Request, recipe: RecipeType, plan: Plan, run: TrainingState) -> None:
    """Make the first changes on disk, now that everything has been checked."""
    folder.lock()
    if not plan.resume and folder.checkpoint_to_resume(None):
        raise CalotypeError(f"Another command has just trained in {folder.path}. Run this one again to resume.")
    earlier = folder.read_provenance() or {}
    earlier_starts = earlier.pop("earlier", None)
    provenance: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "recipe": name_of(recipe),
        "recipe_version": recipe.version,
        "preset": plan.preset,
        "data": str(Path(plan.data).absolute()) if plan.data and not request.data_in_memory else None,
        "init": plan.init.source if plan.init else earlier.get("init"),
        **run.progress.conditions,
        **describe_start(recipe, run.progress.step),
        "earlier": [] if earlier_starts is None else [*earlier_starts, earlier],
    }
    write_text(folder.provenance, json.dumps(provenance, indent=2))
    folder.go_back_to(run.progress.step, on_request=request.from_step is not None)
    write_text(folder.config, dump_yaml(plan.settings))
    if run.updater.settings.copy_code and not folder.code.exists():
        copy_code(recipe, folder.code)


@contextmanager
def _explained_failures() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise CalotypeError(
            "Out of memory. Lower --batch-size or --size, or keep the batch and split it with --set accumulate=N, "
            "which a resumed run may do too. If it happened in validation, add --no-validate."
        ) from error
    except CalotypeError as error:
        log.error("%s", error, extra={"on_console": False})
        raise
