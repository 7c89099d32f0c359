"""Train, score and run image models made of several networks.

The names in `__all__` are the whole public Python surface. They load on first use, so that `calotype --help`
need not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from calotype.engine.checks import check_recipe
    from calotype.engine.context import Context
    from calotype.engine.image_to_image import ImageModel, ImageRecipe
    from calotype.engine.model import Model
    from calotype.engine.opening import load
    from calotype.engine.recipe import Group, Mean, Recipe
    from calotype.engine.samples import Data, Samples
    from calotype.engine.scorer import Scorer
    from calotype.engine.settings import GroupSettings, Section, Settings
    from calotype.engine.training import train
    from calotype.errors import CalotypeError
    from calotype.media.images import read_rgb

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
]

_HOMES = {
    "errors": ["CalotypeError"],
    "engine.checks": ["check_recipe"],
    "engine.context": ["Context"],
    "engine.image_to_image": ["ImageModel", "ImageRecipe"],
    "engine.model": ["Model"],
    "engine.opening": ["load"],
    "engine.recipe": ["Group", "Mean", "Recipe"],
    "engine.samples": ["Data", "Samples"],
    "engine.scorer": ["Scorer"],
    "engine.settings": ["GroupSettings", "Section", "Settings"],
    "engine.training": ["train"],
    "media.images": ["read_rgb"],
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"calotype.{home}"), name)
    raise AttributeError(f"module 'calotype' has no attribute {name!r}")
