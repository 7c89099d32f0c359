"""PSNR and SSIM of whole, rounded RGB images, beside doing nothing and an unsharp mask."""

from typing import Any

from torch import Tensor

from calotype.engine.contract.samples import Samples
from calotype.engine.contract.scorer import Scorer
from calotype.nn.metrics import psnr, ssim
from calotype.recipes.deblur.filters import unsharp_mask
from calotype.recipes.deblur.prediction import DeblurModel


class DeblurScorer(Scorer[DeblurModel]):
    main_score = "psnr"

    def __init__(self, model: DeblurModel, samples: Samples, *, in_training: bool) -> None:
        super().__init__(model, samples, in_training=in_training)
        if model.settings.evaluation.int8 and not in_training:
            model.quantize()

    def measure(self, batch: Any) -> dict[str, Tensor]:
        settings = self.model.settings.evaluation
        blurred, sharp = (images.permute(0, 3, 1, 2) for images in batch)
        results = {
            "": 255 * self.model.restorer(ensemble=settings.ensemble).images(blurred / 255),
            "input/": blurred,
            "unsharp/": unsharp_mask(blurred, settings.unsharp_sigma, settings.unsharp_amount),
        }
        return {
            prefix + metric.__name__: metric(result.clamp(0, 255).round(), sharp, peak=255)
            for prefix, result in results.items()
            for metric in (psnr, ssim)
        }
