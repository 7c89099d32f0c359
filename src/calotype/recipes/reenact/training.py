"""DPE's training step."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import l1_loss, softplus

from calotype.engine.config.settings import Overrides
from calotype.engine.contract.context import Context
from calotype.engine.contract.recipe import Converted, Demo, Group, Losses, Recipe
from calotype.engine.contract.samples import Data, Samples
from calotype.nn.perceptual import Perceptual
from calotype.nn.pictures import from_signed, sheet, signed_from_pixels
from calotype.nn.precision import full_precision
from calotype.recipes.reenact import data
from calotype.recipes.reenact.convert import read_original
from calotype.recipes.reenact.demo import make_demo
from calotype.recipes.reenact.moves import REFRAMING_AMOUNTS, moved, recoloured, reframed
from calotype.recipes.reenact.networks.dpe import Discriminator
from calotype.recipes.reenact.networks.portrait import Portrait
from calotype.recipes.reenact.networks.warp import Warper
from calotype.recipes.reenact.prediction import ReenactModel
from calotype.recipes.reenact.scoring import ReenactScorer
from calotype.recipes.reenact.settings import PRESETS, ReenactSettings

_CRITIC_WEIGHT = 10.0
_MOUTH_WEIGHT = 5.0
"""A mouth is a small part of a picture."""


class Reenact(Recipe[ReenactSettings, ReenactModel]):
    settings_type = ReenactSettings
    model_type = ReenactModel
    scorer_type = ReenactScorer
    presets = PRESETS
    inherited: ClassVar[tuple[str, ...]] = ("network", "size")

    def __init__(self, model: ReenactModel) -> None:
        super().__init__(model)
        size, loss = self.settings.size, self.settings.loss
        self.perceptual = Perceptual(loss.backbone, size, loss.scales)
        self.discriminator = Discriminator(size, self.settings.network.width) if loss.adversarial else None

    def groups(self) -> dict[str, Group]:
        groups = {"generator": Group(self.model.generator, self.settings.generator)}
        if self.discriminator is not None:
            groups["discriminator"] = Group(self.discriminator, self.settings.discriminator)
        return groups

    def step(self, batch: data.Pair, context: Context) -> Losses:
        generator, loss = self.model.generator, self.settings.loss
        frames = [signed_from_pixels(pixels, self.model.runtime.dtype) for pixels in batch[:2]]
        if self.settings.data.augment and context.training:
            look = 2 * context.rand(8) - 1
            source, target = recoloured(frames[0], look), recoloured(frames[1], look)
            a, b, as_framed = generator.see(*reframed(source, target, 2 * context.rand(REFRAMING_AMOUNTS) - 1), source)
        else:
            a, b = generator.see(*frames)
            as_framed = a
        # Each frame is taken to the other in two moves. Both ways pass through A's pose with B's expression.
        from_a, from_b = a.with_expression(b.motion), b.with_pose(a.motion)
        b_hat, a_hat = from_a.with_pose(b.motion).image, from_b.with_expression(a.motion).image

        distances = [("transfer", 1.0, 2.0, b_hat, b.image), ("transfer", 1.0, 2.0, a_hat, a.image)]
        if loss.halfway:
            distances.append(("halfway", 2 * loss.halfway, loss.halfway, from_a.image, from_b.image))
        if loss.identity:
            for same in (a.with_expression(a.motion), a.with_pose(a.motion)):
                distances.append(("identity", 2 * loss.identity, loss.identity, same.image, a.image))
        terms = self._distance_terms(distances)
        if loss.separation:
            terms["separation"] = loss.separation * self._separation(as_framed, context)
        if isinstance(generator, Warper):
            terms["drift"] = generator.drift(as_framed.motion)
        if self.discriminator is None:
            return {"generator": terms}

        fakes, reals = self.discriminator(b_hat, a_hat), self.discriminator(b.image, a.image)
        terms["adversarial"] = loss.adversarial * _summed_softplus(fakes, -1)
        critic = {"adversarial": _CRITIC_WEIGHT * (_summed_softplus(reals, -1) + _summed_softplus(fakes, 1))}
        if loss.r1 and context.training and context.step % loss.r1_every == 0:
            critic["r1"] = _CRITIC_WEIGHT * loss.r1_every * loss.r1 / 2 * _r1(self.discriminator, a.image, b.image)
        return {"generator": terms, "discriminator": critic}

    def _distance_terms(self, distances: list[tuple[str, float, float, Tensor, Tensor]]) -> dict[str, Tensor]:
        """Sum by name; each row is a name, a perceptual and a pixel weight, an output and its target."""
        loss, terms = self.settings.loss, dict[str, Tensor]()
        errors = self.perceptual([(output, target) for *_, output, target in distances]).sum((1, 2))
        for (name, perceptual, pixel, output, target), error in zip(distances, errors, strict=True):
            terms[name] = terms.get(name, 0) + loss.perceptual * perceptual * error
            terms[f"{name}_l1"] = terms.get(f"{name}_l1", 0) + loss.l1 * pixel * l1_loss(output, target)
        return terms

    def _separation(self, source: Portrait, context: Context) -> Tensor:
        """Driven by itself with head and mouth moved, a frame must take the one as pose, the other as expression."""
        head, mouth = (2 * context.rand(7) - 1).split(4, 1)
        (driver,) = self.model.generator.see(moved(source.image, head=head, mouth=mouth))
        pose = l1_loss(source.with_pose(driver.motion).image, moved(source.image, head=head))
        expression = l1_loss(source.with_expression(driver.motion).image, moved(source.image, mouth=mouth))
        return pose + _MOUTH_WEIGHT * expression

    def preview(self, batch: data.Pair) -> Mapping[str, Tensor]:
        source, driver = self.model.generator.see(
            *(signed_from_pixels(pixels, self.model.runtime.dtype) for pixels in batch[:2])
        )
        expression = source.with_expression(driver.motion)
        rows = source, driver, expression, source.with_pose(driver.motion), expression.with_pose(driver.motion)
        return {"source-driver-expression-pose-both": sheet(*(from_signed(row.image) for row in rows))}

    @classmethod
    def training_data(cls, root: Path, settings: ReenactSettings) -> Data:
        return data.training_data(root, settings)

    @classmethod
    def test_data(cls, root: Path, model: ReenactModel) -> Samples:
        return data.test_data(root, model.settings)

    @classmethod
    def demo(cls, folder: Path) -> Demo:
        return make_demo(folder)

    @classmethod
    def convert(cls, original: Path, overrides: Overrides) -> Converted:
        return read_original(original, overrides)


def _summed_softplus(logits: tuple[Tensor, ...], sign: int) -> Tensor:
    return torch.stack([softplus(sign * batch).mean() for batch in logits]).sum()


def _r1(discriminator: Discriminator, *reals: Tensor) -> Tensor:
    """The squared norm of the logits' gradient at real images: a mean over each batch, summed over batches."""
    inputs = [batch.detach().requires_grad_() for batch in reals]
    with full_precision(inputs[0]):  # An unscaled gradient would underflow in float16.
        gradients = torch.autograd.grad(torch.cat(discriminator(*inputs)).sum(), inputs, create_graph=True)
    return torch.cat(gradients).square().sum() / len(inputs[0])
