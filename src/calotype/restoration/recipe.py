"""Data, scores and previews for any method that turns one image into another."""

import logging
from pathlib import Path
from typing import Any

from pydantic import Field
from torch import Tensor

from calotype.engine.config.settings import Section, Settings
from calotype.engine.contract.model import S
from calotype.engine.contract.recipe import M, Recipe
from calotype.engine.contract.samples import Data, Samples
from calotype.engine.storage.foreign_files import Adopted
from calotype.errors import CalotypeError
from calotype.media.files.finding import IMAGE_SUFFIXES, Skipped, find_files, warn_of
from calotype.media.images import survey_images, survey_pairs
from calotype.nn.pictures import sheet
from calotype.restoration.architectures import Recognised, recognise
from calotype.restoration.commands import ImageCommands
from calotype.restoration.pairs import Pair, Pairs, Source
from calotype.restoration.resizing import enlarged
from calotype.restoration.scoring import PairScorer
from calotype.restoration.settings import ImageSettings, scale_of
from calotype.restoration.spandrel_model import SpandrelModel

log = logging.getLogger(__name__)

_SPLITS = ("train", "val", "test")


class ImageRecipe(Recipe[S, M]):
    """A recipe for an `ImageModel`, on DATA/{train,val,test}/{input,target}/; val/ is optional.

    A batch has `input` and `target`: random crops of side `size`, as N x 3 x H x W in 0..1.
    With `ImageSettings`, the input's side is `size` / `scale`. Above scale 1, crops are also flipped and turned, and
    any folder of photos will do as data: their inputs are made by bicubic shrinking.
    """

    settings_type = ImageSettings
    commands_type = ImageCommands
    scorer_type = PairScorer

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if issubclass(cls.settings_type, ImageSettings) and "scale" not in cls.inherited:
            cls.inherited = (*cls.inherited, "scale")

    @classmethod
    def training_data(cls, root: Path, settings: S) -> Data:
        train, skipped = _read_split(root if _is_unsplit(root, settings) else root / "train", settings)
        if not (root / "val").is_dir():
            return Data(train, skipped=skipped)
        validation, also_skipped = _read_split(root / "val", settings)
        return Data(train, validation, skipped=skipped + also_skipped)

    @classmethod
    def test_data(cls, root: Path, model: M) -> Samples:
        folder = root / "test"
        if _is_unsplit(root, model.settings):
            log.info("%s has no test folder, so all of it is scored, whether or not it was trained on.", root)
            folder = root
        test, skipped = _read_split(folder, model.settings)
        warn_of(skipped)
        return test

    @classmethod
    def adopt_file(cls, path: Path) -> Adopted:
        """Open a file of spandrel's as this recipe's model if it can be one, and else as `Spandrel`'s."""
        found = recognise(path)
        can_scale = found.scale == 1 or issubclass(cls.settings_type, ImageSettings)
        return adopted(found, cls if can_scale and issubclass(cls.model_type, SpandrelModel) else Spandrel)

    def preview(self, batch: Pair) -> dict[str, Tensor]:
        before = enlarged(batch.input, scale_of(self.settings))
        return {"input-output-target": sheet(before, self.model(batch.input), batch.target)}


class _NetworkSettings(Section):
    architecture: str = ""
    options: dict[str, Any] = Field(default_factory=dict)


class _SpandrelSettings(ImageSettings):
    network: _NetworkSettings = _NetworkSettings()


class Spandrel(ImageRecipe[_SpandrelSettings, SpandrelModel[_SpandrelSettings]]):
    """Runs and scores a file of spandrel's that no other recipe takes. It does not train."""

    settings_type = _SpandrelSettings
    model_type = SpandrelModel


def adopted(found: Recognised, recipe: type[ImageRecipe[Any, Any]]) -> Adopted:
    """`found` as the `SpandrelModel` of `recipe`."""
    settings: dict[str, Any] = {"network": {"architecture": found.architecture, "options": found.options}}
    if issubclass(recipe.settings_type, ImageSettings):
        size = recipe.settings_type().size
        settings |= {"scale": found.scale, "size": size + -size % found.scale}
    weights = {f"network.net.{name}": tensor for name, tensor in found.weights.items()}
    return Adopted(recipe, settings, weights, found.architecture)


def _is_unsplit(root: Path, settings: Settings) -> bool:
    has_splits = any((root / split).is_dir() for split in _SPLITS)
    return not has_splits and (scale_of(settings) > 1 or (root / "target").is_dir())


def _read_split(folder: Path, settings: Settings) -> tuple[Pairs, list[Skipped]]:
    inputs, targets, scale = folder / "input", folder / "target", scale_of(settings)
    if inputs.is_dir() and targets.is_dir():
        paths, skipped = survey_pairs(inputs, targets, scale)
        return Pairs([Source(source, target, target.parent) for source, target in paths], settings), skipped
    if scale == 1 or inputs.is_dir():
        raise CalotypeError(f"{folder} needs the folders input/ and target/, with images of the same names.")
    log.info("Taking every image in %s as a target, and shrinking it %d times for its input.", folder, scale)
    sizes, skipped = survey_images(find_files(folder, IMAGE_SUFFIXES))
    skipped += [Skipped(path, f"under {scale} pixels on a side") for path, size in sizes.items() if min(size) < scale]
    sources = [Source(None, path, path.parent) for path, size in sizes.items() if min(size) >= scale]
    return Pairs(sources, settings), skipped
