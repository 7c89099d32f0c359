"""L1, RMSE, SSIM and LPIPS on the four splits, beside three baselines; and in `eval`, style and legibility."""

import logging
from itertools import chain
from statistics import fmean

import torch
from torch import Tensor

from calotype.engine.contract.samples import Samples
from calotype.engine.contract.scorer import Scorer, Scores
from calotype.errors import CalotypeError
from calotype.nn import metrics
from calotype.nn.backbones import load_backbone
from calotype.nn.perceptual import load_lpips
from calotype.recipes.font.data import SPLITS, Example, ScoredSamples, evenly
from calotype.recipes.font.fitting import FittedFont
from calotype.recipes.font.glyphs.rendering import Grey, pixels_of
from calotype.recipes.font.painting.faces import ContentFace, as_ink, every_face, nearest_face
from calotype.recipes.font.prediction import FontModel
from calotype.recipes.font.style import SIDE, StyleJudge, as_installed

log = logging.getLogger(__name__)

_SMALLEST_FOR_BACKBONES = 32
# Style is too easy among fewer faces, and too noisy on fewer characters.
_FEWEST_FACES, _MOST_FACES = 10, 40
_FEWEST_CHARACTERS, _MOST_CHARACTERS = 20, 100


class FontScorer(Scorer[FontModel]):
    main_score = "l1"
    higher_is_better = False

    def __init__(self, model: FontModel, samples: Samples, *, in_training: bool) -> None:
        super().__init__(model, samples, in_training=in_training)
        assert isinstance(samples, ScoredSamples)
        self.glyphs = samples.glyphs
        self.is_fitted = model.generator.is_fitted and not in_training
        self.fits: dict[str, tuple[ContentFace, FittedFont]] = {}
        evaluation, is_large_enough = model.settings.evaluation, model.settings.size >= _SMALLEST_FOR_BACKBONES
        self.style_backbone = evaluation.style_backbone if is_large_enough else None
        self.lpips = None
        if evaluation.backbone and is_large_enough:
            try:
                self.lpips = load_lpips(evaluation.backbone).to(model.runtime.device)
            except CalotypeError as error:
                log.warning("LPIPS is left out. %s", error)

    def measure(self, batch: Example[Tensor]) -> dict[str, Tensor]:
        sample, model = batch.sample, self.model
        content, target = model.levels(sample.content[:, None]), model.levels(sample.target[:, None])
        answers = self._answers(batch, content, target) | {"content/": content, "blank/": torch.ones_like(target)}
        rows = {}
        for prefix, answer in answers.items():
            rows[f"{prefix}l1"] = metrics.l1(answer, target)
            rows[f"{prefix}rmse"] = metrics.mse(answer, target).sqrt()
            rows[f"{prefix}ssim"] = metrics.ssim(answer, target, uniform=True)
            if self.lpips:
                pair = (each.float().expand(-1, 3, -1, -1) for each in (answer, target))
                rows[f"{prefix}lpips"] = self.lpips(*pair, normalize=True).flatten()
        ink = 1 - torch.cat([answers[""], target], 1).mean((2, 3))
        return rows | {"ink": ink, "split": batch.split, "font": sample.font}

    def _answers(self, batch: Example[Tensor], content: Tensor, target: Tensor) -> dict[str, Tensor]:
        """A run's validations cannot wait for a fit to each font, so they score a painter on aligned content."""
        sample, model = batch.sample, self.model
        if self.is_fitted:
            characters = list(self.glyphs.character_numbers)
            drawn: list[Grey] = []
            for font, number in zip(sample.font.tolist(), sample.character.tolist(), strict=True):
                drawn += self._draw(self.glyphs.font_names[font], [characters[number]]).values()
            return {"": 1 - model.runtime.move(as_ink(drawn))}
        with model.inference():
            start = model.laid_over(content, target)
            given = {"": sample.references, "wrong_references/": batch.wrong_references}
            return {prefix: model(start, model.levels(references)) for prefix, references in given.items()}

    def summarise(self, rows: dict[str, Tensor]) -> Scores:
        """The scores are those of the hardest split that there is."""
        rows = dict(rows)
        ink, split, font = rows.pop("ink"), rows.pop("split"), rows.pop("font")
        by_split = {}
        for number in sorted(set(split.tolist())):
            split_rows = {name: row[split == number] for name, row in rows.items()}
            by_split[SPLITS[number]] = Scorer.summarise(self, split_rows)
        *easier, hardest = by_split
        result, shares = by_split[hardest], {}
        for number in sorted(set(font[split == split.max()].tolist())):
            drawn, real = ink[(font == number) & (split == split.max())].mean(0).tolist()
            shares[self.glyphs.font_names[number]] = {"drawn": drawn, "real": real}
        splits = {
            name: {"scores": dict(each.scores), "baselines": each.baselines, "count": each.count}
            for name, each in by_split.items()
        }
        result.details = {"splits": splits, "ink": shares}
        if self.lpips:
            result.details["backbone"] = self.model.settings.evaluation.backbone
        if self.in_training:  # So that every split gets its curves.
            for name in easier:
                result.scores |= {f"{name}_{key}": value for key, value in by_split[name].scores.items()}
        elif self.style_backbone:
            try:
                self._add_style(result, self.style_backbone)
            except CalotypeError as error:
                log.warning("Style and legibility are left out. %s", error)
        return result

    def _add_style(self, result: Scores, backbone: str) -> None:
        characters, faces = self._real_faces()
        network = load_backbone(backbone, features_only=True, out_indices=(1, 2, 3))
        judge = StyleJudge(network.to(self.model.runtime.device), faces)
        corpus, by_font = self.glyphs.corpus, {}
        for font in corpus.unseen_fonts:
            by_font[font] = {
                "drawn": judge.score(font, as_installed(self._draw(font, characters))),
                "real": judge.score(font, faces[font]),
                "content": judge.score(font, faces[corpus.content]),
            }
        for metric in ("style", "legibility"):
            result.scores[metric] = fmean(each["drawn"][metric] for each in by_font.values())
            result.baselines["content"][metric] = fmean(each["content"][metric] for each in by_font.values())
        result.details["style"] = {"backbone": backbone, "faces": len(faces), "fonts": by_font}

    def _real_faces(self) -> tuple[list[str], dict[str, list[Grey]]]:
        """Unseen characters, and their glyphs in the unseen fonts, the content font and other rivals."""
        corpus = self.glyphs.corpus
        references = set(chain.from_iterable(corpus.mapping.values()))
        usable = [each for each in corpus.unseen if each not in references]
        for font in corpus.unseen_fonts:
            usable = [each for each in usable if self.glyphs.is_usable(font, each)]
        characters = evenly(usable, _MOST_CHARACTERS)
        needed = [*corpus.unseen_fonts, corpus.content]
        rivals = [font for font in corpus.fonts if font not in needed]
        for character in characters:
            rivals = [font for font in rivals if character in corpus.fonts[font]]
        if len(needed) + len(rivals) < _FEWEST_FACES or len(characters) < _FEWEST_CHARACTERS:
            raise CalotypeError(f"They need {_FEWEST_FACES} fonts that share {_FEWEST_CHARACTERS} unseen characters.")
        faces = {}
        for font in needed + evenly(rivals, _MOST_FACES):
            faces[font] = [self.glyphs.pixels(font, character, SIDE) for character in characters]
        return characters, faces | self._content_faces(characters)

    def _content_faces(self, characters: list[str]) -> dict[str, list[Grey]]:
        """The faces that the model brings along, if it does and they have the characters."""
        faces = {}
        for face in every_face() if self.is_fitted else ():
            glyphs = pixels_of(face.read(characters, SIDE, {}))
            if len(glyphs) == len(characters):
                faces[f"content face {face.name}"] = list(glyphs.values())
        return faces

    def _draw(self, font: str, characters: list[str]) -> dict[str, Grey]:
        corpus, size = self.glyphs.corpus, self.model.settings.size
        if self.is_fitted:
            face, fitted = self._fitted(font)
            content = {character: self.glyphs.content_in(face, character) for character in characters}
            return dict(fitted.draw(content))
        mapping = {character: corpus.mapping[character] for character in characters}
        content = {character: self.glyphs.pixels(corpus.content, character, size) for character in characters}
        names = dict.fromkeys(chain.from_iterable(mapping.values()))
        references = {name: self.glyphs.pixels(font, name, size) for name in names}
        return dict(self.model.draw(content, references, mapping))

    def _fitted(self, font: str) -> tuple[ContentFace, FittedFont]:
        """As `predict` would make it from the data's references."""
        if font not in self.fits:
            corpus, size = self.glyphs.corpus, self.model.settings.size
            names = sorted(set(chain.from_iterable(corpus.mapping.values())).difference(corpus.unseen))
            references = pixels_of(corpus.fonts[font].read(names, size, {}))
            if not references:
                raise CalotypeError(f"{font} has no reference that is not an unseen character. Check the mapping.")
            face = nearest_face(references)
            content = {character: self.glyphs.content_in(face, character) for character in references}
            self.fits[font] = face, self.model.fitted(content, references)
        return self.fits[font]
