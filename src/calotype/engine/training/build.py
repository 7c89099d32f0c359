"""From a plan to a recipe that is ready for its next step. Nothing here writes."""

import json
import logging
from dataclasses import dataclass
from typing import Any

from calotype.engine.config.resolve import resolve
from calotype.engine.config.settings import Settings
from calotype.engine.contract.model import Facts
from calotype.engine.contract.registry import RecipeType
from calotype.engine.contract.samples import Data
from calotype.engine.contract.scorer import Scorer
from calotype.engine.runtime.device import Runtime
from calotype.engine.runtime.distributed import Processes
from calotype.engine.runtime.seeding import Stream, generator, seed_globals
from calotype.engine.step.batches import steps_per_epoch
from calotype.engine.step.data import find_data
from calotype.engine.step.update import Updater
from calotype.engine.storage.checkpoints import Checkpoint, Progress
from calotype.engine.storage.model_file import Header, Origin, header_for
from calotype.engine.training.fitting_memory import fitted_settings
from calotype.engine.training.plan import Plan
from calotype.engine.training.saved_weights import SavedWeights
from calotype.errors import CalotypeError, UsageError
from calotype.nn.weights import load_some

log = logging.getLogger(__name__)


@dataclass
class TrainingState:
    updater: Updater
    saved: SavedWeights
    data: Data
    scorer: Scorer[Any] | None
    header: Header
    progress: Progress
    began_from_model: bool
    """Whether this start took its weights from --init."""


def build_training(
    recipe_type: RecipeType, plan: Plan, runtime: Runtime, processes: Processes, given: Data | None = None
) -> TrainingState:
    settings = resolve(recipe_type.settings_type, plan.settings)
    seed_globals(generator(settings.seed, Stream.WEIGHTS))
    data = find_data(recipe_type, given or plan.data, settings)
    facts = _facts(recipe_type, plan, data)
    if plan.may_split:
        settings = fitted_settings(recipe_type, settings, facts, data.train, runtime, processes)
    seed_globals(generator(settings.seed, Stream.WEIGHTS))
    model = recipe_type.model_type(settings, facts)
    first_weights = plan.init.weights_for(recipe_type, model) if plan.init else {}
    load_some(model, first_weights)  # Already now, for the copies that a recipe makes of its model.
    recipe = recipe_type(model)
    runtime.place(recipe, channels_last=settings.channels_last)

    saved = SavedWeights(recipe)
    constants = [name for name, tensor in saved.current().items() if not tensor.isfinite().all()]
    if constants:
        raise ValueError(f"{constants[0]} is not finite. If it is a constant, register it with persistent=False.")
    whole = plan.resume or (plan.init.checkpoint if plan.init and settings.init_optimizers else None)
    if whole:
        saved.load(whole.weights, "the checkpoint")
    elif plan.init:
        load_some(model, first_weights)  # Again, since a recipe may have initialised them in its own way.
        plan.init.load_other_networks(saved)
    updater = Updater(recipe, runtime, processes, steps_per_epoch(len(data.train), settings.batch_size))
    if whole:
        _load_groups(updater, whole)

    header = header_for(recipe_type, recipe.model, **_origin(plan).model_dump())
    progress = plan.resume.progress if plan.resume else Progress()
    header.validation = plan.resume.header.validation if plan.resume else None
    if progress.step > updater.timeline.total_steps:
        raise UsageError(
            f"The run is already at step {progress.step}, past the {updater.timeline.total_steps} asked for. "
            "Raise --steps, or go back with --from-step."
        )
    updater.timeline.merits = progress.merits
    return TrainingState(updater, saved, data, _scorer(updater, data), header, progress, plan.init is not None)


def _facts(recipe: RecipeType, plan: Plan, data: Data) -> Facts:
    found: Facts = json.loads(json.dumps(data.facts))
    if plan.init and plan.init.header:
        return recipe.inherit_facts(plan.init.header.facts, found)
    if plan.resume and (stored := plan.resume.header.facts) != found:
        # They may differ only as `--init` made them differ when the run began.
        inherited = recipe.inherit_facts(stored, found)
        changed = [key for key in stored | inherited if stored.get(key) != inherited.get(key)]
        if changed:
            raise CalotypeError(
                f"The data in {plan.data or 'use'} differs from this run's in its {', '.join(changed)}. "
                "Resume with the run's own data, or start a new run with another --out."
            )
        return stored
    return found


def _origin(plan: Plan) -> Origin:
    if plan.resume:
        return Origin(origin=plan.resume.header.origin, licence=plan.resume.header.licence)
    return plan.init.origin if plan.init else Origin()


def _optimizer_kinds(settings: Settings) -> dict[str, str | None]:
    return {name: getattr(value, "optimizer", None) for name, value in settings}


def _load_groups(updater: Updater, checkpoint: Checkpoint) -> None:
    stored = resolve(type(updater.settings), checkpoint.header.settings)
    same_kinds = _optimizer_kinds(stored) == _optimizer_kinds(updater.settings)
    if checkpoint.groups.keys() != updater.groups.keys() or not same_kinds:
        raise UsageError("The checkpoint's groups or kinds of optimiser are not this run's. Drop init_optimizers.")
    for name, group in updater.groups.items():
        group.load_state(checkpoint.groups[name])


def _scorer(updater: Updater, data: Data) -> Scorer[Any] | None:
    recipe, validates = updater.recipe, bool(data.validation) and updater.settings.validate_every is not None
    if validates and data.validation and recipe.scorer_type:
        return recipe.scorer_type(recipe.model, data.validation, in_training=True)
    if any(group.settings.schedule.kind == "plateau" for group in updater.groups.values()):
        raise UsageError("A plateau schedule needs validation scores. Validate, or choose another schedule.kind.")
    return None
