"""Data, scores, previews, prediction and export for any method that turns one image into another."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.engine.config.settings import Settings
from calotype.engine.contract.model import Graph, Model, S
from calotype.engine.contract.recipe import M, Recipe
from calotype.engine.contract.samples import Data, Samples
from calotype.engine.contract.scorer import Scorer
from calotype.errors import CalotypeError
from calotype.media.files.cache import DecodedCache
from calotype.media.files.finding import warn_of
from calotype.media.images import ImageLike, as_rgb, read_rgb, survey_pairs
from calotype.nn.metrics import l1, psnr, ssim
from calotype.nn.pictures import sheet, to_pixels
from calotype.nn.precision import at_least_fp32


class ImageModel(Model[S]):
    """A model whose `forward` maps N x 3 x H x W in 0..1 to the same."""

    stride = 1
    """`forward` is only given sides that are multiples of this."""

    def predict(self, image: ImageLike) -> np.ndarray:
        """Return H x W x 3 uint8 pixels for an array, a PIL image or a path."""
        images = self.runtime.move(torch.from_numpy(_planes(as_rgb(image))))[None]
        with self.inference():
            return to_pixels(self.at_any_size(images)[0])

    def at_any_size(self, images: Tensor) -> Tensor:
        height, width = images.shape[2:]
        rows, columns = ((side + self.stride - 1) // self.stride * self.stride for side in (height, width))
        output = self(functional.pad(images, (0, columns - width, 0, rows - height), mode="replicate"))
        return at_least_fp32(output).narrow(2, 0, height).narrow(3, 0, width).clamp(0, 1)

    def graph(self) -> Graph:
        return Graph(
            _AtAnySize(self),
            inputs={"image": torch.rand(2, 3, 2 * self.stride + 5, 3 * self.stride + 7)},
            outputs=("output",),
            free_axes={"image": {0: "batch", 2: "height", 3: "width"}},
            other_inputs={"image": torch.rand(1, 3, 40, 31)},
        )


class _AtAnySize(nn.Module):
    def __init__(self, model: ImageModel[Any]) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor) -> Tensor:
        return self.model.at_any_size(image)


class Pair(NamedTuple):
    input: Any
    target: Any


class _Pairs(Samples):
    def __init__(self, split: Path, settings: Settings) -> None:
        if not ((split / "input").is_dir() and (split / "target").is_dir()):
            raise CalotypeError(f"{split} needs the folders input/ and target/, with images of the same names.")
        self.paths, self.skipped = survey_pairs(split / "input", split / "target")
        self.size, self.cache = settings.size, DecodedCache(settings.cache_megabytes)

    def __len__(self) -> int:
        return len(self.paths)

    def sample(self, index: int, random: np.random.Generator) -> Pair:
        both = self._read(index)
        top, left = (random.integers(max(side - self.size, 0) + 1) for side in both.shape[1:3])
        crops = both[:, top : top + self.size, left : left + self.size]
        shortfall = [(0, 0), *((0, self.size - side) for side in crops.shape[1:3]), (0, 0)]
        return Pair(*_planes(np.pad(crops, shortfall, mode="edge")))

    def example(self, index: int) -> Pair:
        return Pair(*_planes(self._read(index)))

    def _read(self, index: int) -> np.ndarray:
        return self.cache.get(index, lambda: np.stack([read_rgb(path) for path in self.paths[index]]))


class _PairScorer(Scorer[ImageModel[Any]]):
    main_score = "psnr"

    def measure(self, batch: Pair) -> dict[str, Tensor]:
        with self.model.inference():
            output = self.model.at_any_size(batch.input)
        return {
            prefix + metric.__name__: metric(images, batch.target)
            for prefix, images in {"": output, "input/": batch.input}.items()
            for metric in (psnr, ssim, l1)
        }


class ImageRecipe(Recipe[S, M]):
    """A recipe for an `ImageModel`, on DATA/{train,val,test}/{input,target}/; val/ is optional.

    A batch has `input` and `target`: random crops of side `size`, as N x 3 x H x W in 0..1.
    """

    scorer_type = _PairScorer

    @classmethod
    def training_data(cls, root: Path, settings: S) -> Data:
        train = _Pairs(root / "train", settings)
        validation = _Pairs(root / "val", settings) if (root / "val").is_dir() else None
        return Data(train, validation, skipped=train.skipped + (validation.skipped if validation is not None else []))

    @classmethod
    def test_data(cls, root: Path, model: M) -> Samples:
        test = _Pairs(root / "test", model.settings)
        warn_of(test.skipped)
        return test

    def preview(self, batch: Pair) -> dict[str, Tensor]:
        return {"input-output-target": sheet(batch.input, self.model(batch.input), batch.target)}


def _planes(pixels: np.ndarray) -> np.ndarray:
    return np.moveaxis(pixels, -1, -3).astype(np.float32) / 255
