"""LittleGAN's training step, and the recipe's entry point."""

import logging
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from calotype.engine.config.settings import GroupSettings, Overrides
from calotype.engine.contract.context import Context
from calotype.engine.contract.model import Facts
from calotype.engine.contract.recipe import Converted, Demo, Group, Losses, Parts, Recipe, Stages
from calotype.engine.contract.samples import Data, Samples
from calotype.engine.contract.splits import hold_out
from calotype.errors import CalotypeError
from calotype.media.files.finding import warn_of
from calotype.nn.adaptive_augmentation import AdaptiveAugmentation
from calotype.nn.adversarial import bce_with_logits, gradient_penalty, r1_penalty
from calotype.nn.augmentation import mirror, recolour, shift, where_samples
from calotype.nn.pictures import from_signed, signed_from_pixels
from calotype.recipes.face.collection import TEST, TRAIN, VALIDATION, Collection
from calotype.recipes.face.convert import read_original
from calotype.recipes.face.data import CodedPair, Faces, Pair
from calotype.recipes.face.demo import make_demo
from calotype.recipes.face.fitting import fit_to_meshes, lasting_facts
from calotype.recipes.face.networks import ADJUSTERS, KINDS, shapes
from calotype.recipes.face.networks.base import Network, StepImages, Terms
from calotype.recipes.face.networks.feature_critic import FeatureCritic
from calotype.recipes.face.networks.labels import NO, YES, soften
from calotype.recipes.face.networks.losses import image_terms
from calotype.recipes.face.networks.noise_encoder import NoiseEncoder
from calotype.recipes.face.prediction import FaceModel
from calotype.recipes.face.previews import previews
from calotype.recipes.face.scoring import FaceScorer
from calotype.recipes.face.settings import PAPER_ATTRIBUTES, PRESETS, FaceSettings
from calotype.recipes.face.suiting import suit_small

log = logging.getLogger(__name__)

_R1_EVERY = 8
_RAMP_IMAGES = 100_000
# The paper's changes to real images: the ranges of brightness, contrast and hue, and the spread of pixel noise.
_LEAST_COLOUR_CHANGE, _MOST_COLOUR_CHANGE = (-0.02, 0.75, -0.03), (0.02, 1.003, 0.03)
_PIXEL_NOISE = 0.02


class Face(Recipe[FaceSettings, FaceModel]):
    settings_type = FaceSettings
    model_type = FaceModel
    scorer_type = FaceScorer
    presets = PRESETS
    # Each kind of network needs its own losses and rates, so a model brings them.
    inherited = (
        *("network", "size", "edit_strength", "truncation", "loss", "turns", "data.augmentation"),
        *("generator", "discriminator", "adjuster"),
    )

    def __init__(self, model: FaceModel) -> None:
        super().__init__(model)
        network, weights = self.settings.network, self.settings.loss
        count = len(model.attributes)
        self.encoder = NoiseEncoder(network.noise, count) if weights.encoding else None
        self.critic = FeatureCritic(weights.backbone, weights.backbone_size, count) if weights.backbone else None
        self.adjuster_learns = model.adjuster is not None and not model.adjuster.needs_meshes
        is_adaptive = self.settings.data.augmentation == "adaptive"
        self.adaptive = AdaptiveAugmentation(ramp_images=_RAMP_IMAGES) if is_adaptive else None

    def groups(self) -> dict[str, Group]:
        model, settings = self.model, self.settings
        groups = {
            "discriminator": self._group(
                model.discriminator, settings.discriminator, self.critic and self.critic.heads
            ),
            "generator": self._group(model.generator, settings.generator, self.encoder),
        }
        if model.adjuster and self.adjuster_learns:
            groups["adjuster"] = self._group(model.adjuster, settings.adjuster)
        return groups

    def step(self, batch: Pair | CodedPair, context: Context) -> Losses | Stages:
        model, weights, turns = self.model, self.settings.loss, self.settings.turns
        labels, other_labels = batch.labels, batch.other_labels
        real = signed_from_pixels(batch.image, labels.dtype)
        other = signed_from_pixels(batch.other_image, labels.dtype)
        noise, tied, drawing_terms = self._noise(batch, other, context)
        drawn = model.generate(noise, other_labels)

        augmented = self.augment(real, context)
        on_real = model.discriminator(augmented)
        on_drawn = model.discriminator(self._augment_alike(drawn, context))
        examples = where_samples(tied, other, drawn.detach())
        losses = {
            "discriminator": {
                "reading": weights.reading * bce_with_logits(on_real.attributes, soften(labels)),
                "real": bce_with_logits(on_real.real_given(labels), YES),
                "drawn": bce_with_logits(on_drawn.real_given(other_labels), NO),
            },
            "generator": image_terms(drawn, on_drawn, examples, other_labels, weights) | drawing_terms,
        }
        if self.critic:
            both = self._augment_alike(self._mirror(torch.cat([other, drawn], 1), context), context)
            verdict = self.critic(*both.chunk(2, 1), other_labels)
            losses["discriminator"]["critic"] = verdict.discriminator
            losses["generator"]["critic"] = weights.critic * verdict.generator
            if weights.perceptual:
                losses["generator"]["perceptual"] = weights.perceptual * (tied * verdict.distances).mean()
        if weights.r1 and context.training and context.step % _R1_EVERY == 0:
            r1 = r1_penalty(lambda images: model.discriminator(images).real_given(labels), augmented)
            losses["discriminator"]["r1"] = _R1_EVERY * weights.r1 / 2 * r1
        if weights.gradient_penalty and context.training:
            penalty = self._gradient_penalty(augmented, drawn, context)
            losses["discriminator"]["gradient_penalty"] = weights.gradient_penalty * penalty

        adjuster_is_due = context.step > turns.adjuster_delay and context.step % turns.adjuster_every == 0
        if model.adjuster and self.adjuster_learns and adjuster_is_due:
            images = StepImages(real, labels, other, other_labels, noise, drawn, on_drawn)
            losses["adjuster"] = model.adjuster.loss_terms(model, images, weights, context)
        if self.adaptive:
            return _then_adapt(losses, self.adaptive, on_real.real_given(labels), context)
        return losses

    def augment(self, images: Tensor, context: Context) -> Tensor:
        """Real images as the discriminator sees them."""
        images = self._mirror(images, context)
        if self.settings.data.augmentation != "colour":
            return self._augment_alike(images, context)
        brightness, contrast, hue = context.random.uniform(_LEAST_COLOUR_CHANGE, _MOST_COLOUR_CHANGE).tolist()
        noise = context.randn(*images.shape[2:], 3).permute(0, 3, 1, 2)
        return recolour(images, brightness, contrast, hue) + _PIXEL_NOISE * noise

    def preview(self, batch: Pair) -> Mapping[str, Tensor | dict[str, Any]]:
        return previews(self.model, signed_from_pixels(batch.image, batch.labels.dtype), batch.labels)

    def _noise(self, batch: Pair | CodedPair, other: Tensor, context: Context) -> tuple[Tensor, Tensor, Terms]:
        """The generator's noise, which of its rows should redraw the `other` images, and what encoding those costs."""
        weights, labels = self.settings.loss, batch.other_labels
        noise = context.randn(self.settings.network.noise)
        tied = (context.rand() if weights.redrawn < 1 else torch.zeros_like(labels[:, 0])) < weights.redrawn
        encoded, terms = noise, {}
        if isinstance(batch, CodedPair):
            encoded = torch.cat([batch.other_code, noise[:, batch.other_code.shape[1] :]], 1)
        elif self.encoder:
            encoded, divergences = self.encoder(other, labels, noise)
            terms["encoding"] = weights.encoding * (tied * divergences).mean()
        return torch.where(tied[:, None], encoded, noise), tied, terms

    def _mirror(self, images: Tensor, context: Context) -> Tensor:
        return mirror(images, context.rand()) if self.settings.data.mirror else images

    def _augment_alike(self, images: Tensor, context: Context) -> Tensor:
        """The changes that would give drawn images away, unless those get them too."""
        if self.adaptive:
            changed: Tensor = self.adaptive(from_signed(images), context)
            return 2 * changed - 1
        return shift(images, context.rand(2)) if self.settings.data.augmentation == "shift" else images

    def _gradient_penalty(self, real: Tensor, drawn: Tensor, context: Context) -> Tensor:
        """WGAN-GP's: between real and drawn images, the discriminator's gradient should have a norm of 1."""
        between = torch.lerp(real, drawn, context.rand(1, 1, 1))
        return gradient_penalty(lambda images: self.model.discriminator(images).real, between)

    def _group(self, network: Network, settings: GroupSettings, helper: nn.Module | None = None) -> Group:
        parts = nn.ModuleList([network, helper]) if helper else network
        optimizer = KINDS[self.settings.network.kind].optimizer(settings)
        return Group(parts, settings, self._active_parts(network), optimizer)

    def _active_parts(self, network: Network) -> Callable[[int], Parts | None] | None:
        """Partition training: one step of each period updates a single part of the network, each in its turn."""
        period, parts = self.settings.turns.partition_interval + 1, network.partition()
        if period == 1 or not parts:
            return None

        def active(step: int) -> Parts | None:
            turn, steps_since = divmod(step, period)
            return None if steps_since else parts[turn % len(parts)]

        return active

    @classmethod
    def suit_preset(cls, preset: str, root: Path) -> Overrides:
        return suit_small(root) if preset == "small" else {}

    @classmethod
    def training_data(cls, root: Path, settings: FaceSettings) -> Data:
        collection = Collection(root, settings.data.attributes, settings.data.images)
        train, validation = collection.split(TRAIN), collection.split(VALIDATION)
        if not validation:
            train, validation = hold_out(train, settings.validation_share)
        faces, held_out = Faces(train, settings), Faces(validation, settings)
        fitted = fit_to_meshes(faces, held_out, settings.network, collection.skipped)
        log.info(
            "Attributes: %s. %d images are kept for the test.", ", ".join(collection.attributes), collection.count(TEST)
        )
        adjuster = ADJUSTERS[settings.network.adjuster]
        if adjuster and not adjuster.needs_meshes and (settings.steps or math.inf) <= settings.turns.adjuster_delay:
            log.warning("The run ends before the adjuster starts to learn. To edit photos, lower turns.adjuster_delay.")
        facts = faces.facts(collection.attributes) | fitted if faces.items else {}
        if collection.model_labelled:
            facts["model_labelled"] = collection.model_labelled
        return Data(faces, held_out, facts, collection.skipped)

    @classmethod
    def test_data(cls, root: Path, model: FaceModel) -> Samples:
        collection = Collection(root, model.attributes, model.settings.data.images)
        faces = Faces(collection.split(TEST), model.settings, training=collection.split(TRAIN))
        warn_of(collection.skipped)
        log.info("Scoring on the %d test images; the other %d are training images.", len(faces), len(faces.training))
        if not faces.training:
            log.warning("The probe learns from training images, so `accuracy` and `flip_rate` are left out.")
        return faces

    @classmethod
    def inherit_facts(cls, stored: Facts, found: Facts) -> Facts:
        if stored["attributes"] != found["attributes"]:
            raise CalotypeError(
                f"The model has the attributes {', '.join(stored['attributes'])}, but the data's table gives "
                f"{', '.join(found['attributes'])}. Put the table's columns in that order or, in a new run, "
                f"choose them with --set data.attributes=[{','.join(stored['attributes'])}]."
            )
        return lasting_facts(stored, found)

    @classmethod
    def demo(cls, folder: Path) -> Demo:
        return make_demo(folder)

    @classmethod
    def made_up_data(cls, settings: FaceSettings) -> Data:
        random = np.random.default_rng(0)
        images = random.integers(256, size=(8, 2, settings.size, settings.size, 3), dtype=np.uint8)
        labels = random.integers(2, size=(8, 2, len(PAPER_ATTRIBUTES))).astype(np.float32)
        pairs = [Pair(both[0], own[0], both[1], own[1]) for both, own in zip(images, labels, strict=True)]
        facts: Facts = {"attributes": list(PAPER_ATTRIBUTES)}
        if KINDS[settings.network.kind].needs_meshes:
            rows = 2 + len(PAPER_ATTRIBUTES) + shapes.SHAPE_MODES
            facts[shapes.FACT] = random.uniform(-0.1, 0.1, (rows, 2 * len(shapes.GUIDES))).tolist()
        return Data(pairs, facts=facts)

    @classmethod
    def convert(cls, original: Path, overrides: Overrides) -> Converted:
        return read_original(original, overrides)


def _then_adapt(losses: Losses, augmentation: AdaptiveAugmentation, real_logits: Tensor, context: Context) -> Stages:
    yield losses
    yield from augmentation.adapt(real_logits, context)
    return None
