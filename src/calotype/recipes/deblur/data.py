"""Training patches and whole examples, from pairs or from sharp photos that are blurred on the fly."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from calotype.engine.contract.samples import Data, Samples
from calotype.engine.contract.splits import held_count, hold_out_groups
from calotype.engine.storage.prepared_data import read_manifest
from calotype.errors import CalotypeError
from calotype.media.files.finding import Skipped, warn_of
from calotype.recipes.deblur.augmentation import add_noise, augment, shaken, varied
from calotype.recipes.deblur.layouts import Layout, Split
from calotype.recipes.deblur.networks import KINDS
from calotype.recipes.deblur.settings import DeblurSettings
from calotype.recipes.deblur.shake.simulation import Shaken, simulate
from calotype.restoration.pairs import Pairs, Source

log = logging.getLogger(__name__)

_FEWEST_SCENES = 5  # With fewer, holding one out would cost too much of the data.
_SCORED_SIDE = 1024  # Of a lone photo, whose blur is simulated anyway.
_PREVIEWS, _PREVIEW_SIDE = 6, 160
_SIMULATED = (
    "Taking every image as sharp, and simulating camera shake. "
    "If some are blurred, name their folders with data.blurred_folder and data.sharp_folder."
)


class Pair(NamedTuple):
    """Float32 H x W x 3 in 0..255."""

    blurred: np.ndarray
    sharp: np.ndarray


class BlurredPairs(Pairs):
    padding = "symmetric"

    def __init__(self, sources: list[Source], settings: DeblurSettings) -> None:
        super().__init__(sources, settings)
        self.data = settings.data

    def sample(self, index: int, random: Generator) -> Any:
        source = self.sources[index]
        synthetic = random.random() < self.data.synthetic_share
        pair = self._patch(source._replace(input=None) if synthetic else source, self.size, random)
        return Pair(*augment(pair, self.data, random))

    def example(self, index: int) -> Pair:
        images = self.read(self.sources[index])
        if len(images) == 2:
            return Pair(*np.stack(images, dtype=np.float32))
        top, left = (max(side - _SCORED_SIDE, 0) // 2 for side in images[0].shape[:2])
        centre = images[0][top : top + _SCORED_SIDE, left : left + _SCORED_SIDE].astype(np.float32)
        margin, random = self.data.shake // 2, np.random.default_rng(index)
        padded = np.pad(centre, ((margin, margin), (margin, margin), (0, 0)), "symmetric")
        blurred, sharp = shaken(padded, self.data.shake, random)
        return Pair(add_noise(blurred, self.data.noise, random).round(), sharp)

    def previews(self) -> list[Any]:
        random = np.random.default_rng(0)
        return [Pair(*self._patch(source, _PREVIEW_SIDE, random)) for source in self._preview_sources()]

    def _preview_sources(self) -> list[Source]:
        return [self.sources[n * len(self) // _PREVIEWS] for n in range(_PREVIEWS)]

    def _patch(self, source: Source, side: int, random: Generator) -> np.ndarray:
        if source.input:
            return self.crop(source, side, random)
        [sharp] = self.crop(source, side + self.data.shake // 2 * 2, random)
        return shaken(sharp, self.data.shake, random)


class ShakenPairs(BlurredPairs):
    """Patches that come with their kernel, and so are always simulated. Whole examples are scored without it."""

    def sample(self, index: int, random: Generator) -> Shaken:
        return self._shaken(self.sources[index], self.size, random)

    def previews(self) -> list[Shaken]:
        random = np.random.default_rng(0)
        return [self._shaken(source, _PREVIEW_SIDE, random) for source in self._preview_sources()]

    def _shaken(self, source: Source, side: int, random: Generator) -> Shaken:
        crops = [self.crop(source._replace(input=None), side + self.data.shake // 2 * 2, random) for _ in range(2)]
        detailed = max(crops, key=lambda crop: np.abs(np.diff(crop[0, ::3, ::3, 1])).mean())  # Sky teaches little.
        [scene] = varied(detailed, self.data, random)
        return simulate(scene, self.data.shake, random)


def training_data(root: Path, settings: DeblurSettings) -> Data:
    layout = _layout(root, settings)
    unsplit = "train" not in layout.folders
    train, validation = layout.read("" if unsplit else "train"), layout.read("val")
    _require(train, f"{root} has nothing to train on")
    skipped = train.skipped + validation.skipped
    if not unsplit:
        outside = [path for paths in layout.folders.get("", {}).values() for path in paths]
        skipped += [Skipped(path, "outside the train, val and test folders") for path in outside]
    kept, held = train.sources, validation.sources
    if not held:
        kept, held = _hold_out_scenes(kept, settings.validation_share)
    if kept[0].input:
        log.info("Pairs are like %s and %s.", kept[0].input.relative_to(root), kept[0].target.relative_to(root))
    else:
        log.info(_SIMULATED)
    samples = ShakenPairs if KINDS[settings.network.kind].needs_kernel else BlurredPairs
    return Data(samples(kept, settings), samples(held, settings) if held else None, skipped=skipped)


def test_data(root: Path, settings: DeblurSettings) -> Samples:
    layout = _layout(root, settings)
    if layout.folders.keys() == {""}:
        log.info("%s has no test folder, so all of it is scored, whether or not it was trained on.", root)
        split = layout.read("")
    elif not (split := layout.read("test")).sources and "val" in layout.folders:
        log.warning("%s has no test pairs, so its validation split is scored.", root)
        split = layout.read("val")
    _require(split, f"{root} has nothing to score in a test folder")
    warn_of(split.skipped)
    if not split.sources[0].input:
        log.info(_SIMULATED)
    return BlurredPairs(split.sources, settings)


def _layout(root: Path, settings: DeblurSettings) -> Layout:
    read_manifest(root, "deblur")  # Refuses what was prepared for another recipe.
    return Layout(root, settings.data)


def _require(split: Split, complaint: str) -> None:
    if not split.sources:
        reasons = "".join(f"\n  {path}: {reason}" for path, reason in split.skipped[:10])
        raise CalotypeError(
            f"{complaint}. Give --data a folder with images of the same names in blur/ and sharp/, "
            f"or one of sharp photos alone.{reasons}"
        )


def _hold_out_scenes(sources: list[Source], share: float) -> tuple[list[Source], list[Source]]:
    """Neighbouring frames are nearly copies, so hold out whole scenes, or else the last frames."""
    if len({source.scene for source in sources}) >= _FEWEST_SCENES:
        return hold_out_groups(sources, lambda source: source.scene, share)
    kept = len(sources) - held_count(len(sources), share)
    return sources[:kept], sources[kept:]
