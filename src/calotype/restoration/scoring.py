"""Scores of an image model on pairs, beside those of doing nothing."""

from typing import Any

from torch import Tensor

from calotype.engine.contract.scorer import Scorer
from calotype.nn.metrics import l1, psnr, ssim
from calotype.restoration.model import ImageModel
from calotype.restoration.pairs import Pair
from calotype.restoration.resizing import enlarged
from calotype.restoration.settings import scale_of


class PairScorer(Scorer[ImageModel[Any]]):
    main_score = "psnr"

    def measure(self, batch: Pair) -> dict[str, Tensor]:
        scale = scale_of(self.model.settings)
        baseline = "input/" if scale == 1 else "bicubic/"
        results = {"": self.model.make_restorer().images(batch.input), baseline: enlarged(batch.input, scale)}
        rows = {}
        for prefix, result in results.items():
            images = result.clamp(0, 1)
            for metric in (psnr, ssim, l1):
                rows[prefix + metric.__name__] = metric(images, batch.target)
            if scale > 1:
                lumas = _luma(images, scale), _luma(batch.target, scale)
                rows |= {f"{prefix}psnr_y": psnr(*lumas), f"{prefix}ssim_y": ssim(*lumas)}
        return rows


def _luma(images: Tensor, border: int) -> Tensor:
    """What super-resolution papers score: BT.601's Y of the rounded image, less a border."""
    height, width = images.shape[2:]
    border = min(border, (min(height, width) - 1) // 2)
    levels = (255 * images[:, :, border : height - border, border : width - border]).round()
    red, green, blue = (levels / 255).split(1, 1)
    luma: Tensor = 16 + 65.481 * red + 128.553 * green + 24.966 * blue
    return luma / 255
