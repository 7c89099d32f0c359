"""Glyphs as square pictures, black on white, that remember where they stand in a line of text."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from calotype.errors import CalotypeError
from calotype.recipes.font.glyphs.font_file import Face

Grey = NDArray[np.uint8]

# Lengths are shares of the picture's side, from its top left corner.
EM = 102 / 128
BASELINE = 104 / 128
_BEARING = 0.06 * EM
_SMALLEST_DRAWING = 128


class Placement(NamedTuple):
    origin: float
    baseline: float
    advance: float


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def centre(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    @property
    def extent(self) -> float:
        return max(self.right - self.left, self.bottom - self.top)


@dataclass(frozen=True)
class Glyph:
    pixels: Grey
    placement: Placement


class GlyphSource:
    """The glyphs of one font, read when they are asked for."""

    name: str
    path: Path
    characters: list[str]
    """What it claims to have. Some may prove blank or damaged."""

    def __contains__(self, character: str) -> bool:
        return character in self._claimed

    def glyph(self, character: str, size: int) -> Glyph | None:
        """One of `characters`, or None if it has no ink."""
        raise NotImplementedError

    def read(self, characters: Iterable[str], size: int, faults: dict[str, str]) -> dict[str, Glyph]:
        """Those of `characters` that it has. Why each damaged one cannot be read goes into `faults`."""
        glyphs = {}
        for character in characters:
            try:
                if character in self and (glyph := self.glyph(character, size)):
                    glyphs[character] = glyph
            except CalotypeError as error:
                faults[character] = str(error)
        return glyphs

    @cached_property
    def _claimed(self) -> frozenset[str]:
        return frozenset(self.characters)


class FontGlyphs(GlyphSource):
    """Ideographs are centred by their ink. Other glyphs are centred across, and stand on one baseline."""

    def __init__(self, face: Face) -> None:
        self.face, self.name, self.path = face, face.name, face.path
        self.characters = sorted(each for each in face.characters if is_visible(each))

    def glyph(self, character: str, size: int) -> Glyph | None:
        if not self.face.draws(character):
            return None
        side = max(size, _SMALLEST_DRAWING)
        font = self.face.pillow(EM * side)
        x, y, right, bottom = map(int, font.getbbox(character, anchor="ls"))
        if max(right - x, bottom - y) > 4 * side:
            return None
        drawn = Image.new("L", (right - x, bottom - y))
        ImageDraw.Draw(drawn).text((-x, -y), character, 255, font, "ls")
        if not (box := drawn.getbbox()):
            return None
        ink = drawn.crop(box)
        if max(ink.size) > side:
            return None
        x, y = x + box[0], y + box[1]
        left, top = (side - ink.width) // 2, (side - ink.height) // 2
        if not is_ideograph(character):
            top = min(max(round(BASELINE * side) + y, 0), side - ink.height)
        page = Image.new("L", (side, side), 255)
        page.paste(0, (left, top), ink)
        units, _ = self.face.tables["hmtx"][self.face.glyph_names[character]]
        placement = Placement((left - x) / side, (top - y) / side, EM * units / self.face.tables["head"].unitsPerEm)
        return Glyph(resized(np.asarray(page), size), placement)


def is_visible(character: str) -> bool:
    return not character.isspace() and unicodedata.category(character) not in ("Cc", "Cf", "Cs")


def is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) in "WF"


def is_ideograph(character: str) -> bool:
    """Han characters and Hangul syllables, which fill a square instead of standing on a line."""
    return unicodedata.name(character, "").startswith(("CJK UNIFIED", "CJK COMPATIBILITY", "HANGUL SYLLABLE"))


def resized(pixels: Grey, size: int) -> Grey:
    if pixels.shape == (size, size):
        return pixels
    return np.array(Image.fromarray(pixels).resize((size, size), Image.Resampling.BILINEAR))


def ink_box(pixels: Grey) -> Box | None:
    """The box around what is at least a quarter black, in shares of the longer side."""
    ink, side = pixels < 192, max(pixels.shape)
    columns, rows = np.flatnonzero(ink.any(0)).tolist(), np.flatnonzero(ink.any(1)).tolist()
    if not rows:
        return None
    return Box(columns[0] / side, rows[0] / side, (columns[-1] + 1) / side, (rows[-1] + 1) / side)


def guess_placement(character: str, box: Box) -> Placement:
    """For a picture that came without metrics."""
    if is_wide(character):
        return Placement(0.5 - EM / 2, BASELINE, EM)
    return Placement(box.left - _BEARING, BASELINE, box.right - box.left + 2 * _BEARING)
