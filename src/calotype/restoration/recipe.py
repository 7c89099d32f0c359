"""Data, scores and previews for any method that turns one image into another."""

from pathlib import Path
from typing import Any

from torch import Tensor

from calotype.engine.config.settings import Settings
from calotype.engine.contract.model import S
from calotype.engine.contract.recipe import M, Recipe
from calotype.engine.contract.samples import Data, Samples
from calotype.engine.contract.scorer import Scorer
from calotype.errors import CalotypeError
from calotype.media.files.finding import Skipped, warn_of
from calotype.media.images import survey_pairs
from calotype.nn.metrics import l1, psnr, ssim
from calotype.nn.pictures import sheet
from calotype.restoration.model import ImageModel
from calotype.restoration.pairs import Pair, Pairs, Source


class _PairScorer(Scorer[ImageModel[Any]]):
    main_score = "psnr"

    def measure(self, batch: Pair) -> dict[str, Tensor]:
        with self.model.inference():
            output = self.model.at_any_size(batch.input).clamp(0, 1)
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
        train, skipped = _read_split(root / "train", settings)
        if not (root / "val").is_dir():
            return Data(train, skipped=skipped)
        validation, also_skipped = _read_split(root / "val", settings)
        return Data(train, validation, skipped=skipped + also_skipped)

    @classmethod
    def test_data(cls, root: Path, model: M) -> Samples:
        test, skipped = _read_split(root / "test", model.settings)
        warn_of(skipped)
        return test

    def preview(self, batch: Pair) -> dict[str, Tensor]:
        return {"input-output-target": sheet(batch.input, self.model(batch.input), batch.target)}


def _read_split(folder: Path, settings: Settings) -> tuple[Pairs, list[Skipped]]:
    if not ((folder / "input").is_dir() and (folder / "target").is_dir()):
        raise CalotypeError(f"{folder} needs the folders input/ and target/, with images of the same names.")
    paths, skipped = survey_pairs(folder / "input", folder / "target")
    return Pairs([Source(source, target, target.parent) for source, target in paths], settings), skipped
