"""Train, score and run image models made of several networks.

The names in `__all__` are the whole public Python surface. They load on first use, so that `calotype --help`
need not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from calotype.engine.config.settings import GroupSettings, Section, Settings
    from calotype.engine.contract.context import Context
    from calotype.engine.contract.model import Model
    from calotype.engine.contract.recipe import Group, Mean, Recipe
    from calotype.engine.contract.samples import Data, Samples
    from calotype.engine.contract.scorer import Scorer
    from calotype.engine.runtime.host import tune_process
    from calotype.engine.storage.load_model import load
    from calotype.engine.training.api import train
    from calotype.engine.training.checks import check_recipe
    from calotype.errors import CalotypeError
    from calotype.media.images import read_rgb
    from calotype.restoration.model import ImageModel
    from calotype.restoration.recipe import ImageRecipe

__all__ = [
    "CalotypeError",
    "Context",
    "Data",
    "Group",
    "GroupSettings",
    "ImageModel",
    "ImageRecipe",
    "Mean",
    "Model",
    "Recipe",
    "Samples",
    "Scorer",
    "Section",
    "Settings",
    "check_recipe",
    "load",
    "read_rgb",
    "train",
    "tune_process",
]

_HOMES = {
    "errors": ["CalotypeError"],
    "engine.training.checks": ["check_recipe"],
    "engine.contract.context": ["Context"],
    "restoration.model": ["ImageModel"],
    "restoration.recipe": ["ImageRecipe"],
    "engine.contract.model": ["Model"],
    "engine.storage.load_model": ["load"],
    "engine.contract.recipe": ["Group", "Mean", "Recipe"],
    "engine.contract.samples": ["Data", "Samples"],
    "engine.contract.scorer": ["Scorer"],
    "engine.config.settings": ["GroupSettings", "Section", "Settings"],
    "engine.runtime.host": ["tune_process"],
    "engine.training.api": ["train"],
    "media.images": ["read_rgb"],
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"calotype.{home}"), name)
    raise AttributeError(f"module 'calotype' has no attribute {name!r}")
