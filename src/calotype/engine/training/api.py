"""`train`: the one entry to training, from Python and from the command line."""

import math
import multiprocessing
import signal
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import torch

from calotype.engine.config.resolve import read_settings_file, resolve
from calotype.engine.contract.callback import Callback
from calotype.engine.contract.registry import RecipeType, find_recipe, name_of, spec_of
from calotype.engine.contract.samples import Data, DataSource
from calotype.engine.runtime.console import messages_to_host
from calotype.engine.runtime.device import Runtime
from calotype.engine.runtime.distributed import ALONE, Placement, Processes, is_restart
from calotype.engine.runtime.host import preserved_interpreter
from calotype.engine.runtime.seeding import preserved_generators
from calotype.engine.step.batches import micro_batch_rows
from calotype.engine.step.data import as_data
from calotype.engine.storage.checkpoints import peek_at_checkpoint
from calotype.engine.storage.run_folder import RunFolder, dated_name
from calotype.engine.training.build import build_training
from calotype.engine.training.callbacks import EarlyStopping
from calotype.engine.training.handover import sharing
from calotype.engine.training.launch import CAN_LAUNCH, launch
from calotype.engine.training.plan import Plan, make_plan
from calotype.engine.training.request import Request
from calotype.engine.training.run import run_process
from calotype.errors import UsageError
from calotype.media.files.typed_paths import typed_path

PathName = str | PathLike[str]


def train(
    recipe: str | RecipeType,
    data: DataSource = None,
    out: PathName | None = None,
    *,
    preset: str | None = None,
    config: PathName | Sequence[PathName] = (),
    settings: Mapping[str, Any] | None = None,
    init: PathName | None = None,
    from_step: int | None = None,
    minutes: float | None = None,
    processes: int | None = None,
    device: str = "auto",
    precision: str = "auto",
    callbacks: Sequence[Callback] = (),
) -> Path:
    """Train or resume a run, as `calotype train` does, and return its folder.

    After SIGINT, SIGTERM or SIGHUP the run is saved, and then KeyboardInterrupt or SystemExit is raised.

    Args:
        recipe: An installed recipe's name, a subclass of `Recipe`, or "path/to/file.py:Class".
        data: The folder in which the recipe finds its data. Or the data itself: a `Data`, or the training split as a
            `Samples`, a torch `Dataset` or a Hugging Face data set. A resumed run remembers a folder.
        out: The run folder, which is resumed if it holds a run. By default, a new one under runs/.
        preset: The settings to start from. By default the run's own, or the one that suits `init`, or else "small"
            on the CPU and "paper" on a GPU.
        config: One or more settings files, applied from left to right over the preset.
        settings: Nested or dotted keys, which win over the files.
        init: The model whose weights a new run starts from, as a path or a name that `load` takes.
        from_step: Resume from this step's checkpoint, and set the later ones aside.
        minutes: Save and stop after this long.
        processes: How many share each batch. By default one for each GPU, or one on the CPU.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        precision: "fp32", "bf16" or "fp16"; "auto" is the fastest that the device runs natively.
        callbacks: Each `Callback` hears the run's metrics and pictures, and may stop it.
    """
    if getattr(multiprocessing.current_process(), "_inheriting", False):
        raise UsageError('Loader processes import your script: call train under `if __name__ == "__main__":`.')
    if not all(isinstance(callback, Callback) for callback in callbacks):
        raise UsageError("Each of `callbacks` must be an instance of a subclass of calotype.Callback.")
    folder = fspath(data) if isinstance(data, str | PathLike) else None
    given = as_data(data) if data is not None and folder is None else None
    files = [config] if isinstance(config, str | PathLike) else config
    layers = [read_settings_file(typed_path(file)) for file in files]
    with preserved_interpreter(), preserved_generators(), messages_to_host():
        recipe_type = find_recipe(recipe)
        request = Request(
            recipe=spec_of(recipe_type),
            data=folder,
            out=None if out is None else fspath(out),
            preset=preset,
            layers=[*layers, dict(settings or {})],
            init=None if init is None else fspath(init),
            from_step=from_step,
            minutes=minutes,
            device=device,
            precision=precision,
            processes=processes,
            data_in_memory=given is not None,
        )
        return run_request(request, recipe_type, given, callbacks)


def run_request(
    request: Request, recipe: RecipeType | None = None, data: Data | None = None, callbacks: Sequence[Callback] = ()
) -> Path:
    recipe, placement = recipe or find_recipe(request.recipe), Placement.from_environment()
    if request.out is None:
        if placement and placement.world_size > 1:
            raise UsageError("Under torchrun or SLURM, name the run with --out, so that a restart finds it.")
        request = replace(request, out=_new_folder(recipe))
    if is_restart():  # Going back again would set aside the work done since.
        request = replace(request, from_step=None)
    count = 1 if placement else _process_count(request)
    if count > 1:
        # A wrong call is refused here, once. The main process reads and checks the checkpoint's tensors.
        _checked_plan(request, recipe, RunFolder(Path(str(request.out)), read=peek_at_checkpoint), count)
        with sharing(recipe, data, callbacks):
            stopped_by = launch(request, count)
    else:
        stopped_by = run_process(request, recipe, placement, data, callbacks)
    if stopped_by == signal.SIGINT:
        raise KeyboardInterrupt
    if stopped_by:
        raise SystemExit(128 + stopped_by)
    return Path(str(request.out))


def dry_run(request: Request) -> dict[str, Any]:
    """Make every check that comes before step 1, write nothing, and return the settings."""
    recipe, runtime = find_recipe(request.recipe), Runtime.choose(request.device, request.precision)
    count = _process_count(request)
    plan = _checked_plan(request, recipe, RunFolder(Path(request.out or _new_folder(recipe))), count)
    if plan.data or not recipe.needs_data:
        share = math.ceil(plan.settings["batch_size"] / count)
        one_process = replace(plan, settings=plan.settings | {"batch_size": share})
        run = build_training(recipe, one_process if plan.may_split else plan, runtime, ALONE)
        EarlyStopping.check(run)
        return plan.settings | {"accumulate": run.updater.settings.accumulate}
    return plan.settings


def _checked_plan(request: Request, recipe: RecipeType, folder: RunFolder, count: int) -> Plan:
    plan = make_plan(request, recipe, folder, Runtime.choose(request.device, request.precision))
    micro_batch_rows(resolve(recipe.settings_type, plan.settings), Processes(world_size=count))
    return plan


def _new_folder(recipe: RecipeType) -> str:
    return str(Path("runs", dated_name(name_of(recipe))))


def _process_count(request: Request) -> int:
    if (request.processes or 1) > 1 and not CAN_LAUNCH:
        raise UsageError("calotype cannot start several processes on Windows. Leave out --processes, or use WSL.")
    device = Runtime.choose(request.device, request.precision).device
    if device.type != "cuda":
        return request.processes or 1
    available = torch.cuda.device_count() if device.index is None else 1
    if (request.processes or 1) > available:
        raise UsageError(f"--processes {request.processes} needs a GPU each, but --device offers {available}.")
    return request.processes or (available if CAN_LAUNCH else 1)
