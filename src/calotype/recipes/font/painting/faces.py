"""The content faces that come in the package, and which of them a font is nearest to."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from calotype.recipes.font.filters import blur
from calotype.recipes.font.glyphs.character_sets import SETS
from calotype.recipes.font.glyphs.characters import visible_characters
from calotype.recipes.font.glyphs.font_file import Face, Notices
from calotype.recipes.font.glyphs.rendering import FontGlyphs, Glyph, GlyphSource, Grey
from calotype.recipes.font.painting.alignment import aligned, directions, equally_heavy
from calotype.recipes.font.painting.distances import inked, signed_distances

FOLDER = Path(__file__).parents[1] / "faces"
STYLES = ("sans", "serif", "kai")

_MOST_COMPARED = 16


class ContentFace(GlyphSource):
    """One style. Where Chinese and Japanese write a character differently, it has the one form or the other."""

    def __init__(self, style: str, *, japanese: bool = False) -> None:
        names = [f"{style}-japanese", style] if japanese else [style]
        self.parts = [_opened(name) for name in names]
        self.name, self.path = names[0], Path("the model's content font")
        self.characters = self.parts[-1].characters

    @property
    def notices(self) -> Notices:
        texts: dict[str, list[str]] = {}
        for part in self.parts:
            for key, text in part.notices.items():
                texts.setdefault(key, []).append(text)
        return {key: "\n".join(dict.fromkeys(listed)) for key, listed in texts.items()}

    def glyph(self, character: str, size: int) -> Glyph | None:
        return next(part for part in self.parts if character in part).glyph(character, size)


def every_face() -> list[ContentFace]:
    return [ContentFace(style, japanese=japanese) for style in STYLES for japanese in (False, True)]


def nearest_face(references: Mapping[str, Grey]) -> ContentFace:
    """The style whose strokes, and then the forms whose shapes, differ least from the references once aligned."""
    style = _nearest([ContentFace(style) for style in STYLES], references).name
    japanese = ContentFace(style, japanese=True)
    telling = {character: pixels for character, pixels in references.items() if character in japanese.parts[0]}
    return _nearest([ContentFace(style), japanese], telling)


def usual_characters(own: Iterable[str]) -> list[str]:
    """What to draw when nobody says: Latin, punctuation, and the sets of the other scripts that the user wrote in."""
    names = ["latin", "latin-1", "punctuation"]
    scripts = {unicodedata.name(character[0], "").partition(" ")[0] for character in own}
    if "HANGUL" in scripts:
        names.append("hangul")
    if scripts & {"CJK", "HIRAGANA", "KATAKANA"}:
        names += ["gb2312", "jis-1"]
    return sorted(visible_characters(" ".join("".join(SETS[name]() for name in names))))


def as_ink(glyphs: Sequence[Grey]) -> Tensor:
    """N x 1 x S x S, with 1 for ink."""
    return 1 - torch.from_numpy(np.stack(glyphs))[:, None] / 255


def _nearest(faces: list[ContentFace], references: Mapping[str, Grey]) -> ContentFace:
    shared = [character for character in references if all(character in face for face in faces)]
    shared = shared[:: len(shared) // _MOST_COMPARED + 1]
    if not shared:
        return faces[0]
    return min(faces, key=lambda face: _unlikeness(face, {character: references[character] for character in shared}))


def _unlikeness(face: ContentFace, references: Mapping[str, Grey]) -> float:
    size = len(next(iter(references.values())))
    glyphs = face.read(references, size, {})
    target = signed_distances(as_ink([references[character] for character in glyphs]))
    content = aligned(signed_distances(as_ink([glyph.pixels for glyph in glyphs.values()])), target)
    ours, theirs = map(inked, equally_heavy(content, target))
    return float((ours - theirs).abs().mean() + blur(directions(ours) - directions(theirs), 1).abs().sum(1).mean())


@cache
def _opened(name: str) -> FontGlyphs:
    return FontGlyphs(Face(FOLDER / f"{name}.woff2"))
