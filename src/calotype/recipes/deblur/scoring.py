"""PSNR and SSIM of rounded images, in place and at their best shift, beside doing nothing and an unsharp mask."""

from typing import Any

from torch import Tensor

from calotype.engine.contract.samples import Samples
from calotype.engine.contract.scorer import Scorer
from calotype.nn.metrics import psnr, shift_aligned, ssim
from calotype.recipes.deblur.filters import unsharp_mask
from calotype.recipes.deblur.prediction import DeblurModel

_BEST_ALIGNED_PSNR = 60.0  # So that one untouched sharp photo does not outweigh the rest.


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
            "": 255 * self.model.make_restorer(ensemble=settings.ensemble).images(blurred / 255),
            "input/": blurred,
            "unsharp/": unsharp_mask(blurred, settings.unsharp_sigma, settings.unsharp_amount),
        }
        rows: dict[str, Tensor] = {}
        for prefix, result in results.items():
            rounded = result.clamp(0, 255).round()
            aligned = shift_aligned(rounded, sharp)
            rows |= {
                f"{prefix}psnr": psnr(rounded, sharp, peak=255),
                f"{prefix}ssim": ssim(rounded, sharp, peak=255),
                f"{prefix}aligned_psnr": psnr(*aligned, peak=255).clamp(max=_BEST_ALIGNED_PSNR),
                f"{prefix}aligned_ssim": ssim(*aligned, peak=255),
            }
        return rows
