"""The splits of a data set: given by the caller, or found by the recipe."""

import logging
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from calotype.engine.config.settings import Settings
from calotype.engine.contract.model import Model
from calotype.engine.contract.registry import RecipeType
from calotype.engine.contract.samples import Data, DataSource, Samples, as_samples
from calotype.errors import CalotypeError, UsageError
from calotype.media.files.finding import warn_of
from calotype.media.files.typed_paths import typed_path

log = logging.getLogger(__name__)


def find_data(recipe: RecipeType, source: DataSource, settings: Settings) -> Data:
    """Return the training split, and a validation split that is held out of it if need be."""
    if source is None or isinstance(source, str | PathLike):
        data = as_data(recipe.training_data(_root(recipe, source, "training"), settings))
    else:
        data = as_data(source)
    warn_of(data.skipped)
    _refuse_empty(data.train, "training", source)
    if data.validation is None:
        train, held = data.train.split_off(settings.validation_share)
        data = replace(data, train=train, validation=held)
    counts = f"{len(data.train):,} training and {len(data.validation or ()):,} validation samples"
    place = f" in {source}" if isinstance(source, str | PathLike) else ""
    skipped = f"; {len(data.skipped)} files skipped" if data.skipped else ""
    log.info("Found %s%s%s.", counts, place, skipped)
    if len(data.train) < settings.batch_size:
        log.warning("A batch of %d will repeat the %d training samples.", settings.batch_size, len(data.train))
    return data


def find_test_data(recipe: RecipeType, source: DataSource, model: Model[Any]) -> Samples:
    if isinstance(source, Data):
        raise UsageError("A Data holds no test split. Give the data set that is to be scored.")
    if source is None or isinstance(source, str | PathLike):
        samples = as_samples(recipe.test_data(_root(recipe, source, "test"), model))
    else:
        samples = as_samples(source)
    _refuse_empty(samples, "test", source)
    return samples


def as_data(given: Any) -> Data:
    """A lone data set is the training split."""
    return given if isinstance(given, Data) else Data(given)


def _root(recipe: RecipeType, folder: str | PathLike[str] | None, split: str) -> Path:
    if folder is None and recipe.needs_data:
        raise UsageError(f"Name the {split} data with --data.")
    root = typed_path(folder or "")
    if not root.exists():
        raise CalotypeError(f"The data folder {root} does not exist. Check --data.")
    return root


def _refuse_empty(samples: Samples, split: str, source: DataSource) -> None:
    if len(samples):
        return
    if isinstance(source, str | PathLike):
        raise CalotypeError(f"No {split} samples were found in {source}. Check --data.")
    raise CalotypeError(f"The {split} data set is empty.")
