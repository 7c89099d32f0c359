"""LittleGAN's training step, and the recipe's entry point."""

import logging
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.engine.config.settings import GroupSettings, Overrides
from calotype.engine.contract.context import Context
from calotype.engine.contract.model import Facts
from calotype.engine.contract.recipe import Converted, Demo, Group, Losses, Parts, Recipe
from calotype.engine.contract.samples import Data, Samples
from calotype.engine.contract.splits import hold_out
from calotype.errors import CalotypeError
from calotype.media.files.finding import warn_of
from calotype.nn.metrics import mse
from calotype.nn.precision import at_least_fp32
from calotype.recipes.face.augmentation import jitter, mirror, shift
from calotype.recipes.face.convert import read_original
from calotype.recipes.face.data import TEST, TRAIN, VALIDATION, Collection, Faces, Pair
from calotype.recipes.face.demo import make_demo
from calotype.recipes.face.networks.compact import NoiseEncoder
from calotype.recipes.face.networks.littlegan import Discriminator, Generator, Verdict
from calotype.recipes.face.optimizer import SharedCountAdam
from calotype.recipes.face.prediction import NO, YES, FaceModel, signed_images, soften
from calotype.recipes.face.previews import previews
from calotype.recipes.face.scoring import FaceScorer
from calotype.recipes.face.settings import PRESETS, FaceSettings

log = logging.getLogger(__name__)

Terms = dict[str, Tensor]

_R1_EVERY = 8


class Face(Recipe[FaceSettings, FaceModel]):
    settings_type = FaceSettings
    model_type = FaceModel
    scorer_type = FaceScorer
    presets = PRESETS
    # The two kinds of networks need different losses and rates, so a model brings its own.
    inherited = (
        *("network", "size", "edit_strength", "loss", "turns", "data.augmentation"),
        *("generator", "discriminator", "adjuster"),
    )

    def __init__(self, model: FaceModel) -> None:
        super().__init__(model)
        network, weights = self.settings.network, self.settings.loss
        self.encoder = NoiseEncoder(network.noise, len(model.attributes)) if weights.encoding else None

    def groups(self) -> dict[str, Group]:
        model, settings = self.model, self.settings
        groups = {
            "discriminator": self._group(model.discriminator, settings.discriminator),
            "generator": self._group(model.generator, settings.generator, self.encoder),
        }
        if model.adjuster is not None:
            groups["adjuster"] = self._group(model.adjuster, settings.adjuster)
        return groups

    def step(self, batch: Pair, context: Context) -> Losses:
        model, weights, turns = self.model, self.settings.loss, self.settings.turns
        real, other = (signed_images(pixels).to(batch.labels) for pixels in (batch.image, batch.other_image))
        noise = context.randn(self.settings.network.noise)
        if self.encoder:
            noise, divergence = self.encoder(other, batch.other_labels, noise)
        drawn = model.generate(noise, batch.other_labels)
        augmented = self.augment(real, context)
        r1_is_due = weights.r1 > 0 and context.training and context.step % _R1_EVERY == 0
        on_real = model.discriminator(augmented.requires_grad_(r1_is_due))
        # Shifted real images would give the drawn ones away, unless those are shifted too.
        on_drawn = model.discriminator(shift(drawn, context) if self.settings.data.augmentation == "shift" else drawn)
        losses = {
            "discriminator": {
                "reading": weights.reading * cross_entropy(on_real.attributes, soften(batch.labels)),
                "real": cross_entropy(on_real.real_given(batch.labels), YES),
                "drawn": cross_entropy(on_drawn.real_given(batch.other_labels), NO),
            },
            "generator": self.image_terms(drawn, on_drawn, other, batch.other_labels),
        }
        if self.encoder:
            losses["generator"]["encoding"] = weights.encoding * divergence
        if r1_is_due:
            slopes = steepness(on_real.real_given(batch.labels), augmented)
            losses["discriminator"]["r1"] = _R1_EVERY * weights.r1 / 2 * slopes.square().mean()
        if weights.gradient_penalty and context.training:
            between = torch.lerp(augmented, drawn, context.rand(1, 1, 1)).detach().requires_grad_()
            slopes = steepness(model.discriminator(between).real, between)
            losses["discriminator"]["gradient_penalty"] = weights.gradient_penalty * (slopes - 1).square().mean()
        if context.step > turns.adjuster_delay and context.step % turns.adjuster_every == 0:
            if self.settings.network.adjuster == "published":
                losses["adjuster"] = self.published_adjuster_terms(real, other, on_drawn, batch)
            elif self.settings.network.adjuster == "residual":
                losses["adjuster"] = self.residual_adjuster_terms(drawn, noise, batch.other_labels, context)
        return losses

    def augment(self, images: Tensor, context: Context) -> Tensor:
        data = self.settings.data
        images = mirror(images, context) if data.mirror else images
        return jitter(images, context) if data.augmentation == "colour" else shift(images, context)

    def image_terms(self, images: Tensor, verdict: Verdict, examples: Tensor, labels: Tensor) -> Terms:
        """Images should look real, show `labels`, and be near real `examples` that have those labels."""
        weights = self.settings.loss
        terms = {
            "adversarial": cross_entropy(verdict.real_given(labels), YES),
            "attributes": weights.attributes * cross_entropy(verdict.attributes, soften(labels)),
        }
        return terms | ({"l1": weights.l1 * functional.l1_loss(images, examples)} if weights.l1 else {})

    def published_adjuster_terms(self, real: Tensor, other: Tensor, on_drawn: Verdict, batch: Pair) -> Terms:
        """Real images take the drawn ones' labels, and drawn images the real ones'."""
        with torch.no_grad():
            pairs = zip(self.model.discriminator(real).features, on_drawn.features, strict=True)
            features = [torch.cat(pair) for pair in pairs]
        labels = torch.cat([batch.other_labels, batch.labels])
        adjusted = self.model.redraw(features, labels)
        return self.image_terms(adjusted, self.model.discriminator(adjusted), torch.cat([other, real]), labels)

    def residual_adjuster_terms(self, drawn: Tensor, noise: Tensor, labels: Tensor, context: Context) -> Terms:
        """The generator shows the same person with one attribute turned, which no real pair of photos does.

        The two are compared on the discriminator's features: on pixels, an adjuster learns little but lighting.
        """
        model, weights = self.model, self.settings.loss
        assert model.adjuster is not None
        chances = context.rand(labels.shape[1])
        change = (chances == chances.amax(1, keepdim=True)) * (1 - 2 * labels)
        with torch.no_grad():
            turned = model.discriminator(model.generate(noise, labels + change))
        edited = model.adjuster(drawn.detach(), change)
        pairs = zip(model.discriminator(edited).features[1:], turned.features[1:], strict=True)
        errors = [mse(ours, wanted) / (at_least_fp32(wanted).flatten(1).var(1) + 1e-8) for ours, wanted in pairs]
        return {
            "imitation": weights.imitation * torch.stack(errors).sum(0).mean(),
            "keep": weights.keep * functional.mse_loss(edited, drawn.detach()),
        }

    def preview(self, batch: Pair) -> Mapping[str, Tensor | dict[str, Any]]:
        return previews(self.model, signed_images(batch.image).to(batch.labels), batch.labels)

    def _group(self, network: nn.Module, settings: GroupSettings, helper: nn.Module | None = None) -> Group:
        published = self.settings.network.kind == "published" and settings.optimizer == "adam"
        parts = nn.ModuleList([network, helper]) if helper else network
        return Group(parts, settings, self._partition(network), SharedCountAdam if published else None)

    def _partition(self, network: nn.Module) -> Callable[[int], Parts | None] | None:
        period = self.settings.turns.partition_interval + 1
        if period == 1 or not isinstance(network, Generator | Discriminator):
            return None
        thirds = network.partition()
        return lambda step: None if step % period else thirds[step // period % 3]

    @classmethod
    def training_data(cls, root: Path, settings: FaceSettings) -> Data:
        collection = Collection(root, settings, settings.data.attributes)
        train, validation = collection.split(TRAIN), collection.split(VALIDATION)
        if not validation:
            train, validation = hold_out(train, settings.validation_share)
        faces = Faces(train, settings)
        log.info(
            "Attributes: %s. %d images are kept for the test.", ", ".join(collection.attributes), collection.count(TEST)
        )
        if settings.network.adjuster != "none" and (settings.steps or math.inf) <= settings.turns.adjuster_delay:
            log.warning("The run ends before the adjuster starts to learn. To edit photos, lower turns.adjuster_delay.")
        facts = faces.facts(collection.attributes) if train else {}
        return Data(faces, Faces(validation, settings), facts, collection.skipped)

    @classmethod
    def test_data(cls, root: Path, model: FaceModel) -> Samples:
        collection = Collection(root, model.settings, model.attributes)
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
                f"The model given to --init has the attributes {', '.join(stored['attributes'])}, but the data gives "
                f"{', '.join(found['attributes'])}. Choose the same, in order, with --set data.attributes=[Name,...]."
            )
        return found

    @classmethod
    def demo(cls, folder: Path) -> Demo:
        return make_demo(folder)

    @classmethod
    def convert(cls, original: Path, overrides: Overrides) -> Converted:
        return read_original(original, overrides)


def cross_entropy(logits: Tensor, target: Tensor | float) -> Tensor:
    """Taken on logits, so that a confident mistake keeps its gradient."""
    return (functional.softplus(logits) - target * logits).mean()


def steepness(logits: Tensor, images: Tensor) -> Tensor:
    """The length of each logit's gradient with respect to its image, itself differentiable."""
    (gradients,) = torch.autograd.grad(logits.sum(), images, create_graph=True)
    lengths: Tensor = gradients.flatten(1).norm(dim=1)
    return lengths
