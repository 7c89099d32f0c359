"""The content font's glyphs, carried inside a model so that it can draw without that font."""

import base64
import bz2
import logging
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from calotype.errors import CalotypeError
from calotype.recipes.font.glyphs.font_file import Notices
from calotype.recipes.font.glyphs.rendering import Glyph, GlyphSource, Placement, resized

log = logging.getLogger(__name__)

Packed = list[tuple[str, int, str]]
"""Runs of glyphs: their characters, their side, and their placements and pixels compressed as text."""

_RUN = 32
_MOST_BYTES = 32 * 2**20  # A safetensors header may not pass 100 MB.
_LARGEST_SIDE = 1024


def pack_content(glyphs: Mapping[str, Glyph]) -> Packed:
    characters, packed, total = list(glyphs), [], 0
    for start in range(0, len(characters), _RUN):
        run = [glyphs[character] for character in characters[start : start + _RUN]]
        raw = np.array([glyph.placement for glyph in run], "<f8").tobytes()
        raw += b"".join(glyph.pixels.tobytes() for glyph in run)
        text = base64.b64encode(bz2.compress(raw)).decode()
        packed.append(("".join(characters[start : start + _RUN]), len(run[0].pixels), text))
        total += len(text)
        if total > _MOST_BYTES:
            log.info("The content font is too large to go inside the model, so `predict` will need --content.")
            return []
    return packed


class PackedGlyphs(GlyphSource):
    def __init__(self, packed: Packed, notices: Notices) -> None:
        self.name, self.path = "the model's content font", Path("the model's content font")
        self.runs = {character: run for run in packed for character in run[0]}
        self.characters = list(self.runs)
        self.unpacked: dict[str, Glyph] = {}
        self._notices = notices

    @property
    def notices(self) -> Notices:
        return self._notices

    def glyph(self, character: str, size: int) -> Glyph:
        if character not in self.unpacked:
            self._unpack(*self.runs[character])
        glyph = self.unpacked[character]
        return Glyph(resized(glyph.pixels, size), glyph.placement)

    def _unpack(self, characters: str, side: int, text: str) -> None:
        try:
            count, side = min(len(characters), _RUN), min(max(side, 1), _LARGEST_SIDE)
            raw = bz2.BZ2Decompressor().decompress(base64.b64decode(text), count * (24 + side**2))
            placements = np.frombuffer(raw, "<f8", 3 * count).reshape(count, 3).tolist()
            pixels = np.frombuffer(raw, np.uint8, offset=24 * count).reshape(count, side, side)
            for character, own, placement in zip(characters, pixels, placements, strict=True):
                self.unpacked[character] = Glyph(own, Placement(*placement))
        except (OSError, TypeError, ValueError) as error:
            raise CalotypeError("The content glyphs inside the model are damaged. Give --content.") from error
