"""DPE's training step."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import l1_loss

from calotype.engine.config.settings import Overrides
from calotype.engine.contract.context import Context
from calotype.engine.contract.recipe import Converted, Demo, Group, Losses, Recipe
from calotype.engine.contract.samples import Data, Samples
from calotype.errors import UsageError
from calotype.nn.adversarial import logistic_loss, r1_penalty
from calotype.nn.perceptual import Perceptual
from calotype.nn.pictures import from_signed, sheet, signed_from_pixels
from calotype.recipes.reenact import data
from calotype.recipes.reenact.convert import read_original
from calotype.recipes.reenact.demo import make_demo
from calotype.recipes.reenact.moves import REFRAMING_AMOUNTS, moved, recoloured, reframed
from calotype.recipes.reenact.networks import KINDS
from calotype.recipes.reenact.networks.base import Portrait
from calotype.recipes.reenact.networks.discriminator import Discriminator
from calotype.recipes.reenact.prediction import ReenactModel
from calotype.recipes.reenact.scoring import ReenactScorer
from calotype.recipes.reenact.settings import PRESETS, ReenactSettings

_CRITIC_WEIGHT = 10.0
_MOUTH_WEIGHT = 5.0
"""A mouth is a small part of a picture."""


class _Comparison(NamedTuple):
    """An output and its target, with the weights of their perceptual and pixel distances."""

    name: str
    perceptual: float
    pixel: float
    output: Tensor
    target: Tensor


class Reenact(Recipe[ReenactSettings, ReenactModel]):
    settings_type = ReenactSettings
    model_type = ReenactModel
    scorer_type = ReenactScorer
    presets = PRESETS
    offline: ClassVar[Overrides] = {"loss.backbone": None}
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
        loss = self.settings.loss
        a, b, as_framed = self._encode(batch, context)
        # Each frame is taken to the other in two moves. Both ways pass through A's pose with B's expression.
        from_a, from_b = a.with_expression(b.motion), b.with_pose(a.motion)
        b_hat, a_hat = from_a.with_pose(b.motion).image, from_b.with_expression(a.motion).image

        comparisons = [
            _Comparison("transfer", 1.0, 2.0, b_hat, b.image),
            _Comparison("transfer", 1.0, 2.0, a_hat, a.image),
        ]
        if loss.halfway:
            comparisons.append(_Comparison("halfway", 2 * loss.halfway, loss.halfway, from_a.image, from_b.image))
        if loss.identity:
            for same in (a.with_expression(a.motion), a.with_pose(a.motion)):
                comparisons.append(_Comparison("identity", 2 * loss.identity, loss.identity, same.image, a.image))
        terms = self._distance_terms(comparisons)
        if loss.separation:
            terms["separation"] = loss.separation * self._separation(as_framed, context)
        terms |= self.model.generator.extra_losses(as_framed)
        if self.discriminator is None:
            return {"generator": terms}

        fakes, reals = self.discriminator(b_hat, a_hat), self.discriminator(b.image, a.image)
        terms["adversarial"] = loss.adversarial * _summed_logistic(fakes, real=True)
        mistakes = _summed_logistic(reals, real=True) + _summed_logistic(fakes, real=False)
        critic = {"adversarial": _CRITIC_WEIGHT * mistakes}
        if loss.r1 and context.training and context.step % loss.r1_every == 0:
            penalty = _summed_r1(self.discriminator, a.image, b.image)
            critic["r1"] = _CRITIC_WEIGHT * loss.r1_every * loss.r1 / 2 * penalty
        return {"generator": terms, "discriminator": critic}

    def _encode(self, batch: data.Pair, context: Context) -> list[Portrait]:
        """Return both frames, augmented, and the first as its clip frames it."""
        first, second = self._images(batch)
        if not (self.settings.data.augment and context.training):
            a, b = self.model.generator.encode(first, second)
            return [a, b, a]
        look = 2 * context.rand(8) - 1
        first, second = recoloured(first, look), recoloured(second, look)
        source, target = reframed(first, second, 2 * context.rand(REFRAMING_AMOUNTS) - 1)
        return self.model.generator.encode(source, target, first)

    def _images(self, batch: data.Pair) -> tuple[Tensor, Tensor]:
        dtype = self.model.runtime.dtype
        return signed_from_pixels(batch.source, dtype), signed_from_pixels(batch.target, dtype)

    def _distance_terms(self, comparisons: list[_Comparison]) -> dict[str, Tensor]:
        """Sum the weighted distances by name."""
        loss, terms = self.settings.loss, dict[str, Tensor]()
        errors = self.perceptual([(each.output, each.target) for each in comparisons]).sum((1, 2))
        for (name, perceptual, pixel, output, target), error in zip(comparisons, errors, strict=True):
            terms[name] = terms.get(name, 0) + loss.perceptual * perceptual * error
            terms[f"{name}_l1"] = terms.get(f"{name}_l1", 0) + loss.l1 * pixel * l1_loss(output, target)
        return terms

    def _separation(self, source: Portrait, context: Context) -> Tensor:
        """Driven by itself with head and mouth moved, a frame must take the one as pose, the other as expression."""
        head, mouth = (2 * context.rand(7) - 1).split(4, 1)
        (driver,) = self.model.generator.encode(moved(source.image, head=head, mouth=mouth))
        pose = l1_loss(source.with_pose(driver.motion).image, moved(source.image, head=head))
        expression = l1_loss(source.with_expression(driver.motion).image, moved(source.image, mouth=mouth))
        return pose + _MOUTH_WEIGHT * expression

    def preview(self, batch: data.Pair) -> Mapping[str, Tensor]:
        first, second = self._images(batch)
        source, driver = self.model.generator.encode(first, second)
        expression = source.with_expression(driver.motion)
        rows = source, driver, expression, source.with_pose(driver.motion), expression.with_pose(driver.motion)
        images = [from_signed(row.image) for row in rows]
        return {"source-driver-expression-pose-both": sheet(*images)}

    @classmethod
    def training_data(cls, root: Path, settings: ReenactSettings) -> Data:
        if not KINDS[settings.network.kind].learns:
            raise UsageError(
                f"A {settings.network.kind} model, such as the default one, has no weights to train. "
                "Leave out --init and network.kind, and choose a --preset."
            )
        return data.training_data(root, settings)

    @classmethod
    def test_data(cls, root: Path, model: ReenactModel) -> Samples:
        return data.test_data(root, model.settings)

    @classmethod
    def demo(cls, folder: Path) -> Demo:
        return make_demo(folder)

    @classmethod
    def made_up_data(cls, settings: ReenactSettings) -> Data:
        pairs = np.random.default_rng(0).integers(256, size=(8, 2, settings.size, settings.size, 3), dtype=np.uint8)
        return Data([data.Pair(*pair) for pair in pairs])

    @classmethod
    def convert(cls, original: Path, overrides: Overrides) -> Converted:
        return read_original(original, overrides)


def _summed_logistic(logits: tuple[Tensor, ...], *, real: bool) -> Tensor:
    return torch.stack([logistic_loss(batch, real=real) for batch in logits]).sum()


def _summed_r1(discriminator: Discriminator, *reals: Tensor) -> Tensor:
    """The sum of the R1 penalties of equal batches, from one pass."""

    def logits(images: Tensor) -> Tensor:
        return torch.cat(discriminator(*images.chunk(len(reals))))

    return len(reals) * r1_penalty(logits, torch.cat(reals))
