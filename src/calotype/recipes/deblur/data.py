"""Training patches and whole examples, from pairs or from sharp photos that are blurred on the fly."""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from calotype.engine.contract.samples import Data, Samples
from calotype.engine.contract.splits import hold_out
from calotype.engine.storage.prepared_data import read_manifest
from calotype.errors import CalotypeError
from calotype.media.files.cache import DecodedCache
from calotype.media.files.finding import Skipped, warn_of
from calotype.media.images import read_rgb
from calotype.recipes.deblur.augmentation import add_noise, augment, shaken
from calotype.recipes.deblur.layouts import Layout, Source, Split
from calotype.recipes.deblur.settings import DeblurSettings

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


class Pairs(Samples):
    def __init__(self, sources: list[Source], settings: DeblurSettings) -> None:
        self.sources = sources
        self.size, self.data = settings.size, settings.data
        self.cache = DecodedCache(settings.cache_megabytes)

    def __len__(self) -> int:
        return len(self.sources)

    def sample(self, index: int, random: Generator) -> Pair:
        source = self.sources[index]
        simulate = random.random() < self.data.synthetic_share
        pair = self._patch(source._replace(blurred=None) if simulate else source, self.size, random)
        return Pair(*augment(pair, self.data, random))

    def example(self, index: int) -> Pair:
        images = self._read(self.sources[index])
        if len(images) == 2:
            return Pair(*np.stack(images, dtype=np.float32))
        top, left = (max(side - _SCORED_SIDE, 0) // 2 for side in images[0].shape[:2])
        centre = images[0][top : top + _SCORED_SIDE, left : left + _SCORED_SIDE].astype(np.float32)
        margin, random = self.data.shake // 2, np.random.default_rng(index)
        padded = np.pad(centre, ((margin, margin), (margin, margin), (0, 0)), "symmetric")
        blurred, sharp = shaken(padded, self.data.shake, random)
        return Pair(add_noise(blurred, self.data.noise, random).round(), sharp)

    def previews(self) -> list[Pair]:
        random = np.random.default_rng(0)
        sources = [self.sources[n * len(self) // _PREVIEWS] for n in range(_PREVIEWS)]
        return [Pair(*self._patch(source, _PREVIEW_SIDE, random)) for source in sources]

    def _patch(self, source: Source, side: int, random: Generator) -> np.ndarray:
        if source.blurred:
            return _crop(self._read(source), side, random)
        [sharp] = _crop(self._read(source), side + self.data.shake // 2 * 2, random)
        return shaken(sharp, self.data.shake, random)

    def _read(self, source: Source) -> list[np.ndarray]:
        images = [self._decode(path) for path in (source.blurred, source.sharp) if path]
        if images[0].shape != images[-1].shape:
            raise CalotypeError(f"{source.blurred} and {source.sharp} differ in size. Mend or remove the pair.")
        return images

    def _decode(self, path: Path) -> np.ndarray:
        return self.cache.get(path, lambda: read_rgb(path))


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
    if kept[0].blurred:
        log.info("Pairs are like %s and %s.", *(path.relative_to(root) for path in (kept[0].blurred, kept[0].sharp)))
    else:
        log.info(_SIMULATED)
    return Data(Pairs(kept, settings), Pairs(held, settings) if held else None, skipped=skipped)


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
    if not split.sources[0].blurred:
        log.info(_SIMULATED)
    return Pairs(split.sources, settings)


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
    scenes = list(dict.fromkeys(source.scene for source in sources))
    if len(scenes) < _FEWEST_SCENES:
        kept = len(hold_out(sources, share)[0])
        return sources[:kept], sources[kept:]
    held = set(hold_out(scenes, share)[1])
    return [item for item in sources if item.scene not in held], [item for item in sources if item.scene in held]


def _crop(images: list[np.ndarray], side: int, random: Generator) -> np.ndarray:
    """Stack the same random square of each image. One that is too small is mirrored out to size."""
    top, left = (random.integers(max(length - side, 0) + 1) for length in images[0].shape[:2])
    patches = np.stack([image[top : top + side, left : left + side] for image in images], dtype=np.float32)
    rows, columns = (side - length for length in patches.shape[1:3])
    return np.pad(patches, ((0, 0), (0, rows), (0, columns), (0, 0)), "symmetric") if rows or columns else patches
