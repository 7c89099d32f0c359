"""FsFont's training step."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from calotype.engine.config.settings import Overrides
from calotype.engine.contract.context import Context
from calotype.engine.contract.recipe import Converted, Demo, Group, Recipe, Stages, Terms
from calotype.engine.contract.samples import Data, Samples
from calotype.nn.adversarial import hinge_loss
from calotype.nn.pictures import sheet
from calotype.nn.precision import full_precision
from calotype.recipes.font import data
from calotype.recipes.font.augmentation import distort, restyle
from calotype.recipes.font.losses import likeness_terms
from calotype.recipes.font.networks.base import Drawing
from calotype.recipes.font.networks.discriminator import Discriminator
from calotype.recipes.font.painting.alignment import aligned
from calotype.recipes.font.painting.distances import inked, signed_distances
from calotype.recipes.font.painting.losses import cropped, goal_for, painting_terms
from calotype.recipes.font.prediction import FontModel
from calotype.recipes.font.scoring import FontScorer
from calotype.recipes.font.settings import PRESETS, REFERENCES_PER_CHARACTER, FontSettings

_PAINTED_SHARE = 0.75


class Font(Recipe[FontSettings, FontModel]):
    settings_type = FontSettings
    model_type = FontModel
    scorer_type = FontScorer
    presets = PRESETS
    inherited = ("network", "size")

    def __init__(self, model: FontModel) -> None:
        super().__init__(model)
        settings, facts = self.settings, model.facts
        self.is_adversarial = settings.loss.adversarial > 0 and not model.generator.is_fitted
        if self.is_adversarial:
            self.discriminator = Discriminator(
                settings.discriminator, len(facts["fonts"]), facts["characters"], signed=settings.network.signed
            )

    def groups(self) -> dict[str, Group]:
        groups = {"generator": Group(self.model.generator, self.settings.generator)}
        if self.is_adversarial:
            groups["discriminator"] = Group(self.discriminator, self.settings.discriminator)
        return groups

    def step(self, batch: data.Batch, context: Context) -> Stages:
        content, references, target = self.glyphs(batch, context)
        if self.model.generator.is_fitted:
            return {"generator": self.painting_terms(content, references, target, context)}
        drawings = context.keep(self.draw, content, references, target)
        terms: dict[str, Tensor] = {}
        for prefix, drawing in drawings.items():
            terms |= {prefix + name: term for name, term in likeness_terms(drawing, target, self.settings).items()}

        if weight := self.settings.loss.adversarial:
            fakes = [drawing.glyphs for drawing in drawings.values()]
            real = self.discriminate([target], batch)
            fake = self.discriminate([each.detach() for each in fakes], batch)
            yield {"discriminator": {"hinge": weight * hinge_loss(real, fake).sum(1).mean()}}
            terms["adversarial"] = -weight * self.discriminate(fakes, batch).sum(1).mean()
        return {"generator": terms}

    def painting_terms(self, content: Tensor, references: Tensor, target: Tensor, context: Context) -> Terms:
        """The painter learns from content that is aligned with its target, since it is not to move strokes."""
        with torch.no_grad(), full_precision(content):
            real = signed_distances(1 - target)
            start = signed_distances(inked(aligned(signed_distances(1 - content), real)))
            start, goal = cropped(start, goal_for(start, real), _PAINTED_SHARE, context.random)
        drawn = self.model.generator.draw(start, self.model.styles(references)).distances
        assert drawn is not None
        with full_precision(drawn):
            return painting_terms(drawn, goal)

    def glyphs(self, batch: data.Batch, context: Context) -> tuple[Tensor, Tensor, Tensor]:
        """The content, the references and the target, in 0..1 and augmented."""
        content = self.model.levels(batch.content[:, None])
        references = self.model.levels(batch.references)
        target = self.model.levels(batch.target[:, None])
        strengths = self.settings.data
        with full_precision(content):
            if context.training and strengths.distort:
                content, target = distort(torch.cat([content, target], 1), strengths.distort, context).split(1, 1)
            if context.training and strengths.restyle:
                font = restyle(torch.cat([target, references], 1), strengths.restyle, context)
                target, references = font[:, :1], font[:, 1:]
        return content, references, target

    def draw(self, content: Tensor, references: Tensor, target: Tensor) -> dict[str, Drawing]:
        """Each branch's drawing, by the prefix of its loss terms."""
        generator = self.model.generator
        features = generator.encode_content(content)
        branches = {"": references}
        if self.settings.loss.self_reconstruction:
            branches["self_"] = target
        return {prefix: generator.draw(features, self.model.styles(each)) for prefix, each in branches.items()}

    def discriminate(self, glyphs: list[Tensor], batch: data.Batch) -> Tensor:
        """The two scores of each sample. As published, the branches' scores are added inside the hinge."""
        return torch.stack([self.discriminator(each, batch.font, batch.character) for each in glyphs]).sum(0)

    def preview(self, batch: data.Example[Tensor]) -> dict[str, Tensor]:
        """A picture for each split. Each font has rows of references, then of targets, then of drawings."""
        sample, levels = batch.sample, self.model.levels
        references = levels(sample.references)
        target = levels(sample.target[:, None])
        drawn = self.model(self.model.laid_over(levels(sample.content[:, None]), target), references)
        columns = torch.cat([references, target, drawn], 1)
        pictures = {}
        for split in sorted(set(batch.split.tolist())):
            own, fonts = columns[batch.split == split], sample.font[batch.split == split]
            rows: list[Tensor] = []
            for font in sorted(set(fonts.tolist())):
                rows += own[fonts == font].split(1, 1)
            pictures[data.SPLITS[split]] = sheet(*rows)
        return pictures

    @classmethod
    def training_data(cls, root: Path, settings: FontSettings) -> Data:
        return data.training_data(root, settings)

    @classmethod
    def test_data(cls, root: Path, model: FontModel) -> Samples:
        return data.test_data(root, model.settings)

    @classmethod
    def demo(cls, folder: Path) -> Demo:
        from calotype.recipes.font.demo import make_demo

        return make_demo(folder)

    @classmethod
    def made_up_data(cls, settings: FontSettings) -> Data:
        shape = 8, 2 + REFERENCES_PER_CHARACTER, settings.size, settings.size
        glyphs = enumerate(np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8))
        samples = [data.Sample(own[0], own[2:], own[1], np.array(n % 2), np.array(n)) for n, own in glyphs]
        return Data(samples, facts={"fonts": ["first", "second"], "characters": len(samples)})

    @classmethod
    def convert(cls, original: Path, overrides: Overrides) -> Converted:
        from calotype.recipes.font.convert import convert

        return convert(original, overrides)
