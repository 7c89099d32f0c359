"""Training crops and scoring examples from RGB-D frames."""

import logging
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from calotype.engine.contract.samples import Data, Samples
from calotype.engine.contract.splits import hold_out_groups_by_size
from calotype.errors import CalotypeError
from calotype.media.depth import ARRAY_SUFFIXES, read_depth, read_rgbd_h5
from calotype.media.files.cache import DecodedCache
from calotype.media.files.finding import Skipped, warn_of
from calotype.media.images import read_rgb, survey_images
from calotype.recipes.depth.augmentation import View, collage, ghost, jitter
from calotype.recipes.depth.layouts import Found, Frame, find_split
from calotype.recipes.depth.networks import KINDS
from calotype.recipes.depth.networks.fitting import BENCHMARK_SHAPE, thin
from calotype.recipes.depth.readings import check_shapes, check_sizes, rescale, typical_depth
from calotype.recipes.depth.sensors import SENSORS, with_flaws
from calotype.recipes.depth.settings import DataSettings, DepthSettings

log = logging.getLogger(__name__)

_BENCHMARK_POINTS = 500
_FRAMES_READ_FIRST = 200


class Item(NamedTuple):
    """Depth is in metres, with 0 for none. Losses and scores cover the pixels that `truth` has."""

    colour: Any
    sparse: Any
    truth: Any


class Frames(Samples):
    def __init__(self, frames: list[Frame], settings: DepthSettings, decoded: DecodedCache) -> None:
        self.frames, self.settings, self.decoded = frames, settings, decoded

    def __len__(self) -> int:
        return len(self.frames)

    def sample(self, index: int, random: np.random.Generator) -> Item:
        colour, sparse, truth = self._crop(index, random)
        data, count = self.settings.data, self.settings.points_for(truth.size)
        if sparse is not None:
            return Item(colour, thin(sparse, count), truth)
        if random.random() < data.collage:
            front = self._crop(int(random.integers(len(self))), random)
            colour, truth = collage((colour, truth), (front.colour, front.truth), random)
        if data.ghosts and random.random() < data.ghosts:
            colour = ghost(colour, self.read(self.frames[random.integers(len(self))]).colour, random)
        if data.flaws and random.random() < data.flaws:
            truth = with_flaws(truth, random)
        return Item(colour, rescale(SENSORS[data.sensor](truth, count, random), truth.shape), truth)

    def example(self, index: int) -> Item:
        frame, evaluation = self.frames[index], self.settings.evaluation
        colour, sparse, truth = self.read(frame)
        if frame.colour == frame.depth:
            colour, truth = benchmark_view(colour, truth)
        random = np.random.default_rng(index)
        if evaluation.holes:
            cut = _squares(truth.shape, evaluation.holes, evaluation.hole_side, random)
            sparse, truth = truth * ~cut, truth * cut
        elif evaluation.sensor or evaluation.points or sparse is None:
            sparse = SENSORS[evaluation.sensor or "points"](truth, evaluation.points or _BENCHMARK_POINTS, random)
        if evaluation.sensor == "fewer-lines":
            truth = truth * (sparse == 0)
        if not (sparse.any() and truth.any()):
            raise CalotypeError(f"{frame.depth} is left with no depth as input, or none to score.")
        return Item(colour, sparse, truth)

    def previews(self) -> list[Item]:
        """Most of each frame without augmentation, which shows more than a training crop does."""
        shape = np.array(self.read(self.frames[0]).truth.shape)
        scale = (self.settings.data.short_side or shape.min()) / shape.min()
        height, width = np.minimum(shape * scale, 3 * np.array(self.settings.crop_shape)).clip(32, 320).astype(int)
        usual = self.settings.data.usual_depth_scale  # The bare network knows depth only as training scales it.
        plain = DataSettings(aspect=width / height, zoom=1, rotation=0, jitter=0, depth_scale=(usual, usual))
        plain = plain.model_copy(
            update=self.settings.data.model_dump(include={"units", "points", "short_side", "sensor"})
        )
        settings = self.settings.model_copy(update={"size": int(height), "data": plain})
        frames, count = Frames(self.frames, settings, self.decoded), min(len(self), 4)
        return [frames.sample(n * len(self) // count, np.random.default_rng(n)) for n in range(count)]

    def read(self, frame: Frame) -> Item:
        """Return the frame as it is stored. Its `sparse` is None unless the scene has sparse maps."""
        if frame.colour == frame.depth:
            both = cache(lambda: read_rgbd_h5(frame.depth))
            colour = self.decoded.get((frame.depth, "rgb"), lambda: both()[0])
            return Item(colour, None, self.decoded.get(frame.depth, lambda: self._checked(both()[1], frame.depth)))
        colour = self.decoded.get(frame.colour, lambda: read_rgb(frame.colour))
        truth = self._depth_map(frame.depth)
        check_sizes(colour, truth, frame.colour, frame.depth)
        if frame.sparse is None:
            return Item(colour, None, truth)
        sparse = self._depth_map(frame.sparse)
        check_shapes(colour, sparse, frame.colour, frame.sparse)
        return Item(colour, sparse, truth)

    def _depth_map(self, path: Path) -> np.ndarray:
        return self.decoded.get(path, lambda: self._checked(read_depth(path, self.settings.data.units), path))

    def _checked(self, depth: np.ndarray, path: Path) -> np.ndarray:
        typical_depth(depth, self.settings.network.max_depth, path, "data.units (for eval, --units)")
        return depth

    def _crop(self, index: int, random: np.random.Generator) -> Item:
        colour, sparse, truth = self.read(self.frames[index])
        if sparse is not None:
            sparse = rescale(sparse, truth.shape)
        views = [View(truth.shape, self.settings, random) for _ in range(self.settings.data.tries)]
        crops = [(view, view.depth(truth)) for view in views]
        view, truth = max(crops, key=lambda crop: _relief(crop[1]))
        colour = view.colour(colour)
        if random.random() < self.settings.data.jitter:
            colour = jitter(colour, random)
        return Item(colour, None if sparse is None else view.points(sparse), truth)


def benchmark_view(colour: np.ndarray, depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Resize to 240 x 320 and cut the centre, as NYUv2's benchmark does. It blends depth across edges."""
    height, width = BENCHMARK_SHAPE

    def cut(array: np.ndarray) -> np.ndarray:
        resized = Image.fromarray(array).resize((320, 240), Image.Resampling.BILINEAR)
        return np.array(resized)[6 : 6 + height, 8 : 8 + width]

    # The benchmark's frames have no holes. In others, what a hole has been blended into is no reading.
    return cut(colour), cut(depth) * (cut((depth == 0).astype(np.float32)) == 0)


def training_data(root: Path, settings: DepthSettings) -> Data:
    decoded = DecodedCache(settings.cache_megabytes)
    reader = Frames([], settings, decoded)
    train, skipped, medians = _usable(find_split(root, "train"), reader)
    _require_frames(train, skipped, root, "training")
    validation, skipped_too, _ = _usable(find_split(root, "val"), reader)
    if not validation:
        train, validation = hold_out_groups_by_size(train, lambda frame: frame.scene, settings.validation_share)
    median = float(np.median(medians))
    seen_median = median * settings.data.usual_depth_scale
    if advice := KINDS[settings.network.kind].training_advice(settings.network, seen_median):
        log.warning("The median depth in %s is %.3g m, but %s", root, seen_median, advice)
    return Data(
        Frames(train, settings, decoded),
        Frames(validation, settings, decoded),
        facts={"median_depth": round(seen_median, 4)},
        skipped=skipped + skipped_too,
    )


def test_data(root: Path, settings: DepthSettings) -> Frames:
    decoded = DecodedCache(settings.cache_megabytes)
    frames, skipped, _ = _usable(find_split(root, "test"), Frames([], settings, decoded))
    _require_frames(frames, skipped, root, "test")
    warn_of(skipped)
    return Frames(frames, settings, decoded)


def _usable(found: Found, reader: Frames) -> tuple[list[Frame], list[Skipped], list[float]]:
    """Check every image's header, and read some frames whole. Also return the median depth of those."""
    frames, skipped = found
    arrays = ARRAY_SUFFIXES | {".h5"}
    images = [path for frame in frames for path in frame[1:] if path and path.suffix.lower() not in arrays]
    sizes, damaged = survey_images(images)
    damaged_paths = {path for path, _ in damaged}
    frames = [frame for frame in frames if damaged_paths.isdisjoint(frame[1:])]
    stride = len(frames) // _FRAMES_READ_FIRST + 1
    usable, medians, skipped = [], [], skipped + damaged
    for number, frame in enumerate(frames):
        try:
            if not number % stride or len({sizes[path] for path in frame[1:] if path in sizes}) > 1:
                truth = reader.read(frame).truth
                medians.append(float(np.median(truth[truth > 0])))
            usable.append(frame)
        except CalotypeError as error:
            named = next((path for path in frame[1:] if path and str(path) in str(error)), frame.depth)
            skipped.append(Skipped(named, str(error).removeprefix(f"{named} ")))
    return usable if medians else [], skipped, medians


def _require_frames(frames: list[Frame], skipped: list[Skipped], root: Path, split: str) -> None:
    if not frames:
        cause = "{} skipped; the first is {}: {}\n  ".format(len(skipped), *skipped[0]) if skipped else ""
        raise CalotypeError(
            f"No usable {split} frames were found in {root}. {cause}"
            "A scene is a folder with rgb/ and depth/, whose files share their names; NYUv2 is .h5 files."
        )


def _squares(shape: tuple[int, ...], count: int, side: int, random: np.random.Generator) -> np.ndarray:
    cut = np.zeros(shape, bool)
    for top, left in random.integers(np.maximum(np.subtract(shape, side), 0) + 1, size=(count, 2)):
        cut[top : top + side, left : left + side] = True
    return cut


def _relief(depth: np.ndarray) -> float:
    return float(depth[depth > 0].std()) if depth.any() else -1.0
