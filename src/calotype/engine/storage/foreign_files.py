"""Other projects' checkpoints, which some recipes run as they are."""

from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple, Protocol, runtime_checkable

from safetensors import SafetensorError, safe_open
from torch import Tensor

from calotype.engine.config.settings import Overrides
from calotype.engine.contract.registry import RecipeType, find_recipe
from calotype.engine.storage.model_file import METADATA_KEY
from calotype.errors import CalotypeError
from calotype.media.files.finding import utf8_path

_TORCH_SUFFIXES = (".pth", ".pt", ".ckpt", ".bin", ".tar")
UNKNOWN_TERMS = "not stated in the file; see where it was published"
# Named as text, as an entry point would be, because it stands on the engine.
_GENERAL_RECIPE = "calotype.restoration.recipe:Spandrel"


class UnknownNetwork(CalotypeError):
    """The file is sound, but holds no network that can be adopted."""


class Adopted(NamedTuple):
    """Such a checkpoint as a recipe's model."""

    recipe: RecipeType
    """The one that was asked, or a general one if that cannot hold this network."""
    settings: Overrides
    weights: dict[str, Tensor]
    architecture: str


@runtime_checkable
class Adopter(Protocol):
    def adopt_file(self, path: Path) -> Adopted: ...


def is_foreign(path: Path) -> bool:
    """Whether `path` is a PyTorch file, or a sound safetensors file without calotype's metadata."""
    if not path.is_file():
        return False
    try:
        with utf8_path(path) as name, safe_open(name, "pt") as tensors:
            return METADATA_KEY not in (tensors.metadata() or {})
    except SafetensorError:
        return path.suffix.lower() in _TORCH_SUFFIXES


def adopter_for(recipe: str | RecipeType | None) -> Adopter | None:
    found = find_recipe(recipe) if recipe else resolve_name(_GENERAL_RECIPE)
    return found if isinstance(found, Adopter) else None


def can_adopt(recipe: RecipeType, path: Path) -> bool:
    """Whether the foreign file `path` opens as a model of this very recipe."""
    try:
        return isinstance(recipe, Adopter) and recipe.adopt_file(path).recipe is recipe
    except UnknownNetwork:
        return False
