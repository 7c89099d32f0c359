"""Train, score and run image models made of several networks.

The names in `__all__` are the whole public Python surface. They load on first use, so that `calotype --help`
need not import torch.
"""

import random
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from calotype.engine.config.settings import GroupSettings, Schedule, Section, Settings
    from calotype.engine.contract.callback import Callback
    from calotype.engine.contract.commands import Commands, Page
    from calotype.engine.contract.context import Context
    from calotype.engine.contract.model import Graph, Model
    from calotype.engine.contract.named_models import PackagedModel, PublishedModel
    from calotype.engine.contract.recipe import Converted, Demo, Group, Mean, Recipe, Stored
    from calotype.engine.contract.samples import Data, Samples
    from calotype.engine.contract.scorer import Scorer, Scores
    from calotype.engine.reporting.evaluate import evaluate
    from calotype.engine.runtime.host import tune_process
    from calotype.engine.storage.load_model import load
    from calotype.engine.storage.prepared_data import preparing
    from calotype.engine.training.api import train
    from calotype.engine.training.checks import check_recipe
    from calotype.errors import CalotypeError, UsageError
    from calotype.media.files.finding import Skipped
    from calotype.media.files.outputs import check_output
    from calotype.media.images import read_rgb, write_image
    from calotype.media.weights.downloads import Download, NamedFiles
    from calotype.nn.adaptive_augmentation import AdaptiveAugmentation
    from calotype.nn.adversarial import discriminator_loss, generator_loss, r1_penalty
    from calotype.nn.distances import ImageFeatures, frechet_distance, kernel_distance
    from calotype.nn.perceptual import PerceptualLoss
    from calotype.restoration.folders import PairedImages, UnlabelledImages, UnpairedImages
    from calotype.restoration.model import ImageModel
    from calotype.restoration.recipe import ImageRecipe
    from calotype.restoration.settings import ImageSettings
    from calotype.restoration.spandrel_model import SpandrelModel

__all__ = [
    "AdaptiveAugmentation",
    "Callback",
    "CalotypeError",
    "Commands",
    "Context",
    "Converted",
    "Data",
    "Demo",
    "Download",
    "Graph",
    "Group",
    "GroupSettings",
    "ImageFeatures",
    "ImageModel",
    "ImageRecipe",
    "ImageSettings",
    "Mean",
    "Model",
    "NamedFiles",
    "PackagedModel",
    "Page",
    "PairedImages",
    "PerceptualLoss",
    "PublishedModel",
    "Recipe",
    "Samples",
    "Schedule",
    "Scorer",
    "Scores",
    "Section",
    "Settings",
    "Skipped",
    "SpandrelModel",
    "Stored",
    "UnlabelledImages",
    "UnpairedImages",
    "UsageError",
    "check_output",
    "check_recipe",
    "discriminator_loss",
    "evaluate",
    "frechet_distance",
    "generator_loss",
    "kernel_distance",
    "load",
    "preparing",
    "r1_penalty",
    "read_rgb",
    "train",
    "tune_process",
    "write_image",
]

_HOMES = {
    "engine.config.settings": ["GroupSettings", "Schedule", "Section", "Settings"],
    "engine.contract.callback": ["Callback"],
    "engine.contract.commands": ["Commands", "Page"],
    "engine.contract.context": ["Context"],
    "engine.contract.model": ["Graph", "Model"],
    "engine.contract.named_models": ["PackagedModel", "PublishedModel"],
    "engine.contract.recipe": ["Converted", "Demo", "Group", "Mean", "Recipe", "Stored"],
    "engine.contract.samples": ["Data", "Samples"],
    "engine.contract.scorer": ["Scorer", "Scores"],
    "engine.reporting.evaluate": ["evaluate"],
    "engine.runtime.host": ["tune_process"],
    "engine.storage.load_model": ["load"],
    "engine.storage.prepared_data": ["preparing"],
    "engine.training.api": ["train"],
    "engine.training.checks": ["check_recipe"],
    "errors": ["CalotypeError", "UsageError"],
    "media.files.finding": ["Skipped"],
    "media.files.outputs": ["check_output"],
    "media.images": ["read_rgb", "write_image"],
    "media.weights.downloads": ["Download", "NamedFiles"],
    "nn.adaptive_augmentation": ["AdaptiveAugmentation"],
    "nn.adversarial": ["discriminator_loss", "generator_loss", "r1_penalty"],
    "nn.distances": ["ImageFeatures", "frechet_distance", "kernel_distance"],
    "nn.perceptual": ["PerceptualLoss"],
    "restoration.folders": ["PairedImages", "UnlabelledImages", "UnpairedImages"],
    "restoration.model": ["ImageModel"],
    "restoration.recipe": ["ImageRecipe"],
    "restoration.settings": ["ImageSettings"],
    "restoration.spandrel_model": ["SpandrelModel"],
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            state = random.getstate()  # Importing rich draws a number.
            globals()[name] = getattr(import_module(f"calotype.{home}"), name)
            random.setstate(state)
            return globals()[name]
    raise AttributeError(f"module 'calotype' has no attribute {name!r}")
