"""What a `train` command will do: its settings, and the checkpoint or model that it starts from."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from calotype.engine.config.resolve import (
    differences,
    flatten,
    read_settings_file,
    resolve,
    values_by_key,
    warn_of_unused,
    within,
)
from calotype.engine.config.settings import GroupSettings, Overrides, Settings
from calotype.engine.contract.recipe import Stored
from calotype.engine.contract.registry import RecipeType, name_of
from calotype.engine.runtime.device import Runtime
from calotype.engine.storage.checkpoints import Checkpoint
from calotype.engine.storage.load_model import migrated
from calotype.engine.storage.run_folder import RunFolder
from calotype.engine.training.request import Request
from calotype.engine.training.warm_start import WarmStart, find_warm_start, up_to_date
from calotype.errors import UsageError

log = logging.getLogger(__name__)

_FIXED_ENGINE_KEYS = {"batch_size", "size", "seed", "validation_share"}
_TRIAL_PRESETS = ("demo", "tiny")


@dataclass(frozen=True)
class Plan:
    preset: str
    settings: dict[str, Any]
    data: str | None
    resume: Checkpoint | None = None
    init: WarmStart | None = None
    changes: tuple[str, ...] = ()
    """Settings that differ from the resumed checkpoint's, in words."""
    may_split: bool = False
    """Whether `accumulate` is left to the engine."""


def make_plan(request: Request, recipe: RecipeType, folder: RunFolder, runtime: Runtime) -> Plan:
    provenance = folder.read_provenance()
    if provenance and provenance["recipe"] != name_of(recipe):
        raise UsageError(
            f"{folder.path} is a {provenance['recipe']} run, not a {name_of(recipe)} one. Choose another --out."
        )
    checkpoint = folder.checkpoint_to_resume(request.from_step)
    if provenance and checkpoint:
        return _resumed(request, recipe, folder, provenance, up_to_date(recipe, checkpoint, folder.path))
    earlier = provenance or {}  # A run that ended before its first checkpoint starts again as it was asked to.
    init = find_warm_start(request.init, earlier.get("init"), recipe)
    stored = _stored_values(init.header.settings, recipe) if init and init.header else {}
    inherited = {key: value for key, value in stored.items() if within(key, recipe.inherited)}
    usual = "small" if runtime.device.type == "cpu" else "paper"
    preset = request.preset or earlier.get("preset") or _implied_preset(recipe, inherited, usual)
    gentler = recipe.fine_tuning if init and not earlier.get("init") else {}
    base = _base(recipe, preset, folder, earlier)
    asked = [key for layer in request.layers for key in flatten(layer)]
    suited = None if init or earlier or "network.kind" in asked else _suited(request, recipe, preset)
    settings = suited or resolve(recipe.settings_type, base, gentler, inherited, *request.layers)
    warn_of_unused(settings, request.layers)
    if settings.init_optimizers and not (init and init.checkpoint):
        raise UsageError("init_optimizers needs --init with a checkpoint: a folder such as RUN/checkpoints/step-N.")
    if earlier:
        log.info("%s has no checkpoint yet. Its config.yaml holds wherever this command is silent.", folder.path)
    data = request.data or earlier.get("data")
    return Plan(
        preset, settings.model_dump(mode="json"), data, init=init, may_split=not earlier and "accumulate" not in asked
    )


def _stored_values(stored: Overrides, recipe: RecipeType) -> Overrides:
    """By dotted keys. A dictionary stays whole, so that it replaces the preset's."""
    return flatten(stored, whole=values_by_key(recipe.settings_type()))


def _suited(request: Request, recipe: RecipeType, preset: str) -> Settings | None:
    changes = recipe.suit_preset(preset, Path(request.data)) if request.data else {}
    if not changes:
        return None
    try:
        settings = resolve(recipe.settings_type, _preset(recipe, preset), changes, *request.layers)
    except UsageError as error:
        log.warning("The preset %s has a variant for such data, which is not used. %s", preset, error)
        return None
    log.info("Using the preset %s's variant for such data; config.yaml has its settings.", preset)
    return settings


def _implied_preset(recipe: RecipeType, inherited: Overrides, usual: str) -> str:
    """Of the presets for the kind of network that a run starts from, the nearest. `usual` wins ties."""
    if "network.kind" not in inherited:
        return usual
    distances = {}
    for name in (usual, *(name for name in recipe.presets if name not in _TRIAL_PRESETS)):
        own = _stored_values(resolve(recipe.settings_type, _preset(recipe, name)).model_dump(mode="json"), recipe)
        if own["network.kind"] == inherited["network.kind"]:
            distances[name] = sum(own.get(key) != value for key, value in inherited.items())
    chosen = min(distances, key=distances.__getitem__, default=usual)
    if chosen != usual:
        log.info("Taking the preset %s, which is made for this network. --steps sets another length.", chosen)
    return chosen


def _base(recipe: RecipeType, preset: str, folder: RunFolder, provenance: dict[str, Any]) -> Overrides:
    """The run's own config.yaml, which may be edited or newer than its checkpoint; or else the preset."""
    if preset != provenance.get("preset") or not folder.config.is_file():
        return _preset(recipe, preset)
    stored = Stored(provenance["recipe_version"], read_settings_file(folder.config), {})
    return migrated(recipe, stored, folder.config).settings


def _resumed(
    request: Request, recipe: RecipeType, folder: RunFolder, provenance: dict[str, Any], checkpoint: Checkpoint
) -> Plan:
    before = resolve(recipe.settings_type, checkpoint.header.settings)
    preset = request.preset or provenance["preset"]
    settings = resolve(recipe.settings_type, _base(recipe, preset, folder, provenance), *request.layers)
    changes = {key: f"{key}: {old} -> {new}" for key, (old, new) in differences(before, settings).items()}
    refused = [change for key, change in changes.items() if not _may_change(key, settings)]
    if refused:
        raise UsageError(
            f"{folder.path} cannot resume with these settings changed:\n  " + "\n  ".join(refused) + "\n  "
            f"Leave them as they were, or start a new run with another --out (and --init {folder.path})."
        )
    if request.init:
        log.info("--init is not used again: this run has checkpoints of its own.")
    data = request.data or provenance["data"]
    if provenance["data"] and Path(data).resolve() != Path(provenance["data"]).resolve():
        changes["data"] = f"data: {provenance['data']} -> {data}"
    return Plan(preset, settings.model_dump(mode="json"), data, checkpoint, changes=tuple(changes.values()))


def _may_change(key: str, settings: Settings) -> bool:
    """Whether the stored weights, optimisers and order of samples still mean the same afterwards."""
    section, _, leaf = key.partition(".")
    if isinstance(getattr(settings, section), GroupSettings):
        return leaf not in ("optimizer", "momentum")
    return section == "evaluation" or (section in Settings.model_fields and section not in _FIXED_ENGINE_KEYS)


def _preset(recipe: RecipeType, name: str) -> Overrides:
    presets: dict[str, Overrides] = {"paper": {}, "small": {}} | recipe.presets
    if name not in presets:
        raise UsageError(f"{name_of(recipe)} has no preset {name!r}. Use one of {', '.join(presets)}.")
    return presets[name]
