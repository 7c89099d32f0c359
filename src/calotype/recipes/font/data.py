"""Training samples, and the four splits of seen or unseen fonts with seen or unseen characters."""

import logging
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from torch import Tensor

from calotype.engine.contract.model import Facts
from calotype.engine.contract.samples import Data, Samples
from calotype.engine.contract.splits import hold_out
from calotype.errors import CalotypeError
from calotype.media.files.cache import DecodedCache
from calotype.media.files.finding import Skipped, warn_of
from calotype.recipes.font.content import pack_content
from calotype.recipes.font.corpus import Corpus, open_corpus
from calotype.recipes.font.glyphs.rendering import Grey, pixels_of
from calotype.recipes.font.mapping import code_point
from calotype.recipes.font.networks import KINDS
from calotype.recipes.font.painting.faces import ContentFace, nearest_face
from calotype.recipes.font.settings import FontSettings

log = logging.getLogger(__name__)

SPLITS = ("sfsu", "sfuu", "ufsu", "ufuu")
"""Seen or unseen fonts (sf, uf) with seen or unseen characters (su, uu), the hardest last."""

_PREVIEWED_FONTS, _PREVIEWED_CHARACTERS = 3, 12
_COMPARED_CHARACTERS = 4

T = TypeVar("T")
A = TypeVar("A", Grey, Tensor)


class Sample(NamedTuple, Generic[A]):
    content: A
    references: A
    target: A
    font: A
    character: A


class Example(NamedTuple, Generic[A]):
    sample: Sample[A]
    wrong_references: A
    split: A


Batch = Sample[Tensor]


class Glyphs:
    """Turns a font and a character into a sample."""

    def __init__(self, corpus: Corpus, settings: FontSettings) -> None:
        self.corpus, self.size = corpus, settings.size
        self.has_own_content = KINDS[settings.network.kind].is_fitted
        self.nearest_faces: dict[str, ContentFace] = {}
        self.cache = DecodedCache(settings.cache_megabytes)
        self.font_names = list(dict.fromkeys([*corpus.training, *corpus.fonts]))
        self.font_numbers = {name: number for number, name in enumerate(self.font_names)}
        self.character_numbers = {key: n for n, key in enumerate(sorted(corpus.mapping, key=code_point))}

    def has_references(self, font: str, character: str) -> bool:
        return all(reference in self.corpus.fonts[font] for reference in self.corpus.mapping[character])

    def is_usable(self, font: str, character: str) -> bool:
        corpus = self.corpus
        drawn = character in corpus.fonts[font] and character in corpus.fonts[corpus.content]
        return drawn and character in corpus.mapping and self.has_references(font, character)

    def references(self, font: str, character: str) -> Grey:
        return np.stack([self.pixels(font, reference, self.size) for reference in self.corpus.mapping[character]])

    def sample(self, font: str, character: str) -> Sample[Grey]:
        return Sample(
            self.content(font, character).copy(),
            self.references(font, character),
            self.pixels(font, character, self.size).copy(),
            np.array(self.font_numbers[font]),
            np.array(self.character_numbers[character]),
        )

    def content(self, font: str, character: str) -> Grey:
        """A fitted generator starts from the packaged face that is nearest to the font."""
        if not self.has_own_content:
            return self.pixels(self.corpus.content, character, self.size)
        if font not in self.nearest_faces:
            source = self.corpus.fonts[font]
            compared = source.read(evenly(source.characters, _COMPARED_CHARACTERS), self.size, {})
            self.nearest_faces[font] = nearest_face(pixels_of(compared))
        return self.content_in(self.nearest_faces[font], character)

    def content_in(self, face: ContentFace, character: str) -> Grey:
        """The data's own content font stands in for what `face` lacks."""
        found = face.read([character], self.size, {})
        return found[character].pixels if found else self.pixels(self.corpus.content, character, self.size)

    def pixels(self, font: str, character: str, size: int) -> Grey:
        def load() -> Grey:
            source = self.corpus.fonts[font]
            if not (glyph := source.glyph(character, size)):
                raise CalotypeError(f"The glyph {character} of {font} in {source.path} is blank. Remove it.")
            return glyph.pixels

        return self.cache.get((font, character, size), load)


class TrainingSamples(Samples):
    """Fonts take turns, whatever their number of glyphs."""

    def __init__(self, glyphs: Glyphs, characters: dict[str, list[str]]) -> None:
        self.glyphs, self.fonts = glyphs, list(characters.items())

    def __len__(self) -> int:
        return sum(len(characters) for _, characters in self.fonts)

    def sample(self, index: int, random: np.random.Generator) -> Sample[Grey]:
        font, characters = self.fonts[index % len(self.fonts)]
        return self.glyphs.sample(font, characters[random.integers(len(characters))])


Split = tuple[str, Sequence[str], Sequence[str]]
"""A split's name, fonts and characters."""


class ScoredSamples(Samples):
    examples_per_batch = 16

    def __init__(self, glyphs: Glyphs, splits: Sequence[Split]) -> None:
        self.glyphs, self.splits = glyphs, splits
        self.pairs = [
            (SPLITS.index(name), font, character)
            for name, fonts, characters in splits
            for font in fonts
            for character in characters
            if glyphs.is_usable(font, character)
        ]

    def __len__(self) -> int:
        return len(self.pairs)

    def sample(self, index: int, random: np.random.Generator) -> Sample[Grey]:
        return self.glyphs.sample(*self.pairs[index][1:])

    def example(self, index: int) -> Example[Grey]:
        split, font, character = self.pairs[index]
        known = {name for _, fonts, _ in self.splits for name in fonts} | self.glyphs.corpus.training.keys()
        others = sorted(name for name in known - {font} if self.glyphs.has_references(name, character))
        wrong = self.glyphs.references(others[index % len(others)] if others else font, character)
        return Example(self.glyphs.sample(font, character), wrong, np.array(split))

    def identify(self, index: int) -> dict[str, str | int]:
        split, font, character = self.pairs[index]
        return {"split": SPLITS[split], "font": font, "character": character}

    def previews(self) -> list[Example[Grey]]:
        few = [
            (name, evenly(fonts, _PREVIEWED_FONTS), evenly(characters, _PREVIEWED_CHARACTERS))
            for name, fonts, characters in self.splits
        ]
        shown = ScoredSamples(self.glyphs, few)
        return [shown.example(index) for index in range(len(shown))]


def evenly(items: Sequence[T], wanted: int) -> list[T]:
    """The original's choice of `wanted` items, spread over the list and centred in it."""
    count = min(wanted, len(items))
    indices = [n * len(items) // count for n in range(count)]
    return [items[index + (len(items) - 1 - indices[-1]) // 2] for index in indices]


def training_data(root: Path, settings: FontSettings) -> Data:
    """Validation has unseen fonts and characters of its own, held out of the seen ones."""
    corpus = open_corpus(root, settings.data)
    glyphs, skipped = Glyphs(corpus, settings), corpus.skipped
    for font, listed in corpus.training.items():
        if lost := [character for character in listed if not glyphs.is_usable(font, character)]:
            reason = f"{len(lost)} characters of {font} lack a mapping, a reference or a content glyph"
            skipped.append(Skipped(corpus.fonts[font].path, f"{reason}: {''.join(lost):.60}"))
    trained, held_fonts, seen, held = _divide(glyphs, settings)
    if not trained:
        raise CalotypeError(
            f"No seen font in {root} has a character together with its references and its content glyph. "
            "Check that the mapping belongs to this data."
        )
    if held_fonts or held:
        log.info("Validation holds out %d seen characters and %s.", len(held), ", ".join(held_fonts) or "no font")
    elif settings.validate_every:
        log.warning("Nothing is held out, so validation scores glyphs that are trained on.")
    validation = ScoredSamples(glyphs, _splits(corpus, settings, (list(trained), held_fonts), (seen, held)))
    facts: Facts = {"fonts": list(corpus.training), "characters": len(corpus.mapping)}
    if not glyphs.has_own_content:
        facts |= _content_facts(corpus, settings.size, skipped)
    return Data(TrainingSamples(glyphs, trained), validation, facts, skipped)


def _content_facts(corpus: Corpus, size: int, skipped: list[Skipped]) -> Facts:
    """What a model must carry to draw without its data. Damaged glyphs are added to `skipped`."""
    faults: dict[str, str] = {}
    content_font = corpus.fonts[corpus.content]
    content = content_font.read(content_font.characters, size, faults)
    skipped += [Skipped(content_font.path, fault) for fault in faults.values()]
    facts: Facts = {
        "content_font": corpus.content,
        "references": "".join(dict.fromkeys(each for listed in corpus.mapping.values() for each in listed)),
        "_mapping": {character: "".join(references) for character, references in corpus.mapping.items()},
        "_content": pack_content(content),
    }
    if corpus.content_notices:
        facts["_content_notices"] = corpus.content_notices
    return facts


def test_data(root: Path, settings: FontSettings) -> ScoredSamples:
    """Every unseen character of every unseen font, and a sample of the three easier splits."""
    corpus = open_corpus(root, settings.data)
    warn_of(corpus.skipped)
    glyphs = Glyphs(corpus, settings)
    trained, _, seen, _ = _divide(glyphs, settings)
    *easier, _ = _splits(corpus, settings, (list(trained), corpus.unseen_fonts), (seen, corpus.unseen))
    if glyphs.has_own_content:  # Each font costs a fit.
        easier = []
    samples = ScoredSamples(glyphs, [*easier, ("ufuu", corpus.unseen_fonts, corpus.unseen)])
    count = sum(SPLITS[split] == "ufuu" for split, _, _ in samples.pairs)
    if not count:
        raise CalotypeError(
            f"{root} has no unseen character in an unseen font to score. Prepare it with --holdout FONT, "
            "and with at least five characters."
        )
    if lost := len(corpus.unseen_fonts) * len(corpus.unseen) - count:
        log.warning("Leaving out %d unseen characters that an unseen font lacks, or lacks references for.", lost)
    return samples


def _divide(glyphs: Glyphs, settings: FontSettings) -> tuple[dict[str, list[str]], list[str], list[str], list[str]]:
    """Each trained font's characters, the fonts held out for validation, all trained characters, and those held out."""
    corpus, share = glyphs.corpus, settings.validation_share
    usable = {}
    for font, listed in corpus.training.items():
        usable[font] = [each for each in listed if glyphs.is_usable(font, each)]
    _, held_fonts = hold_out([font for font in usable if usable[font] and font != corpus.content], share)
    seen, held = hold_out(list(dict.fromkeys(each for own in usable.values() for each in own)), share)
    kept = set(seen)
    trained = {}
    for font, listed in usable.items():
        own = [each for each in listed if each in kept]
        if own and font not in held_fonts:
            trained[font] = own
    return trained, held_fonts, seen, held


def _splits(
    corpus: Corpus, settings: FontSettings, fonts: Sequence[list[str]], characters: Sequence[list[str]]
) -> list[Split]:
    """`fonts` and `characters` each hold the seen and the unseen. Copying the content font proves nothing."""
    most = settings.evaluation
    splits: list[Split] = []
    for split, (names, listed) in zip(SPLITS, product(fonts, characters), strict=True):
        others = [name for name in names if name != corpus.content]
        splits.append((split, evenly(others or names, most.fonts), evenly(listed, most.characters)))
    return splits
