"""Glyphs as square pictures, black on white, that remember where they stand in a line of text."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from calotype.errors import CalotypeError
from calotype.recipes.font.glyphs.font_file import Face, Notices

Grey = NDArray[np.uint8]

# Lengths are shares of the picture's side, from its top left corner.
EM = 102 / 128
BASELINE = 104 / 128
BEARING = 0.06
"""In ems: the room on each side of a glyph that came without metrics."""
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
    em: float = EM


class GlyphSource:
    """The glyphs of one font, read when they are asked for."""

    name: str
    path: Path
    characters: list[str]
    """What it claims to have. Some may prove blank or damaged."""

    @property
    def files(self) -> list[Path]:
        return [self.path] if self.path.is_file() else []

    @property
    def notices(self) -> Notices:
        return {}

    def __contains__(self, character: object) -> bool:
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

    @property
    def notices(self) -> Notices:
        return self.face.notices()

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
        placement = Placement((left - x) / side, (top - y) / side, EM * self.face.advance(character))
        return Glyph(resized(np.asarray(page), size), placement)


def bundled_glyphs() -> FontGlyphs:
    """DejaVu Sans, which comes with matplotlib and so is always there."""
    from matplotlib import get_data_path

    return FontGlyphs(Face(Path(get_data_path()) / "fonts" / "ttf" / "DejaVuSans.ttf"))


def framed(character: str, glyph: Glyph, size: int) -> Glyph:
    """A closely cropped glyph, framed as `FontGlyphs` frames its own. One that would not fit is made smaller."""
    ink, crop = Image.fromarray(255 - glyph.pixels), len(glyph.pixels)
    origin, baseline, advance = (length * crop for length in glyph.placement)
    left, top, right, bottom = ink.getbbox() or (0, 0, crop, crop)
    side = max(round(crop * glyph.em / EM), right - left, bottom - top)
    x, y = (left + right - side) // 2, (top + bottom - side) // 2
    if not is_ideograph(character):
        y = max(min(round(baseline - BASELINE * side), top), bottom - side)
    pixels = 255 - np.asarray(ink.crop((x, y, x + side, y + side)))
    placement = Placement((origin - x) / side, (baseline - y) / side, advance / side)
    return Glyph(resized(pixels, size), placement, crop * glyph.em / side)


def pixels_of(glyphs: Mapping[str, Glyph]) -> dict[str, Grey]:
    return {name: glyph.pixels for name, glyph in glyphs.items()}


def listed(characters: Sequence[str]) -> str:
    return "".join(characters[:200]) + "..." * (len(characters) > 200)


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
    return Placement(box.left - BEARING * EM, BASELINE, box.right - box.left + 2 * BEARING * EM)
