"""DeepDeblur's training step: errors at every scale, and an optional discriminator."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from calotype.engine.config.settings import Overrides
from calotype.engine.contract.context import Context
from calotype.engine.contract.recipe import Converted, Demo, Group, Recipe, Stages
from calotype.engine.contract.samples import Data, Samples
from calotype.engine.storage.foreign_files import Adopted
from calotype.nn.adversarial import logistic_loss
from calotype.nn.metrics import l1, mse
from calotype.nn.perceptual import PerceptualLoss
from calotype.nn.pictures import sheet
from calotype.recipes.deblur import data
from calotype.recipes.deblur.convert import deblurring_parts, read_original
from calotype.recipes.deblur.demo import make_demo, shaken_and_restored
from calotype.recipes.deblur.filters import pyramid
from calotype.recipes.deblur.loss_string import parse_loss
from calotype.recipes.deblur.networks import KINDS
from calotype.recipes.deblur.networks.discriminator import Discriminator
from calotype.recipes.deblur.prediction import DeblurModel
from calotype.recipes.deblur.scoring import DeblurScorer
from calotype.recipes.deblur.settings import PRESETS, DeblurSettings
from calotype.recipes.deblur.shake.simulation import simulate
from calotype.restoration.architectures import recognise
from calotype.restoration.recipe import Spandrel, adopted


def negative_psnr(output: Tensor, target: Tensor) -> Tensor:
    """NAFNet's loss. The small constant keeps it finite on a patch that is already perfect."""
    return 10 * torch.log10(mse(output, target) / 255**2 + 1e-8)


_ERRORS = {"l1": l1, "mse": mse, "psnr": negative_psnr}


class Deblur(Recipe[DeblurSettings, DeblurModel]):
    settings_type = DeblurSettings
    model_type = DeblurModel
    scorer_type = DeblurScorer
    presets = PRESETS

    def __init__(self, model: DeblurModel) -> None:
        super().__init__(model)
        self.weights = parse_loss(self.settings.loss.terms)
        self.discriminator = Discriminator(self.settings.network) if "adversarial" in self.weights else None
        self.perceptual = PerceptualLoss(self.settings.loss.backbone) if "perceptual" in self.weights else None

    def groups(self) -> dict[str, Group]:
        groups = {"generator": Group(self.model, self.settings.generator)}
        if self.discriminator:
            groups["discriminator"] = Group(self.discriminator, self.settings.discriminator)
        return groups

    def step(self, batch: Any, context: Context) -> Stages:
        attempt, batch, terms = self.model.generator.attempt, _channels_first(batch), {}
        if self.discriminator:
            _, outputs, sharp, own_terms = context.keep(attempt, batch)
            fake, real = self.discriminator(outputs[0].detach()), self.discriminator(sharp)
            yield {"discriminator": {"fake": logistic_loss(fake, real=False), "real": logistic_loss(real, real=True)}}
            terms["adversarial"] = logistic_loss(self.discriminator(outputs[0]), real=True)
        else:
            _, outputs, sharp, own_terms = attempt(batch)
        scales = list(zip(outputs, pyramid(sharp, len(outputs)), strict=True))
        for name, error in _ERRORS.items():
            if name in self.weights:
                terms[name] = torch.stack([error(output, target).mean() for output, target in scales]).sum()
        if self.perceptual:
            terms["perceptual"] = self.perceptual(outputs[0] / 255, sharp / 255)
        return {"generator": {name: self.weights[name] * term for name, term in terms.items()} | own_terms}

    def preview(self, batch: Any) -> dict[str, Tensor]:
        blurred, outputs, sharp, _ = self.model.generator.attempt(_channels_first(batch))
        return {"blurred-restored-sharp": sheet(blurred / 255, outputs[0].clamp(0, 255) / 255, sharp / 255)}

    @classmethod
    def training_data(cls, root: Path, settings: DeblurSettings) -> Data:
        return data.training_data(root, settings)

    @classmethod
    def test_data(cls, root: Path, model: DeblurModel) -> Samples:
        return data.test_data(root, model.settings)

    @classmethod
    def demo(cls, folder: Path) -> Demo:
        return make_demo(folder)

    @classmethod
    def demo_picture(cls, model: DeblurModel) -> np.ndarray:
        return shaken_and_restored(model)

    @classmethod
    def made_up_data(cls, settings: DeblurSettings) -> Data:
        random = np.random.default_rng(0)
        if KINDS[settings.network.kind].needs_kernel:
            side = settings.size + settings.data.shake // 2 * 2
            scenes = random.uniform(0, 255, (8, side, side, 3)).astype(np.float32)
            return Data([simulate(scene, settings.data.shake, random) for scene in scenes])
        pairs = random.uniform(0, 255, (8, 2, settings.size, settings.size, 3)).astype(np.float32)
        return Data([data.Pair(*pair) for pair in pairs])

    @classmethod
    def convert(cls, original: Path, overrides: Overrides) -> Converted:
        return read_original(original, overrides)

    @classmethod
    def adopt_file(cls, path: Path) -> Adopted:
        found = recognise(path)
        if found.scale > 1:
            return adopted(found, Spandrel)
        settings, weights = deblurring_parts(found)
        return Adopted(cls, settings, {f"generator.{name}": each for name, each in weights.items()}, found.architecture)


def _channels_first(batch: Any) -> Any:
    return batch._replace(blurred=batch.blurred.permute(0, 3, 1, 2), sharp=batch.sharp.permute(0, 3, 1, 2))
