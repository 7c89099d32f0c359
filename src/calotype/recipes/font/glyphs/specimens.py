"""Sheets that show a font's glyphs."""

import io
from collections.abc import Container, Sequence

import numpy as np
from fontTools.ttLib import TTFont
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from calotype.recipes.font.glyphs.rendering import Grey, resized

_CELL, _COLUMNS, _MARGIN = 64, 20, 24
_MOST_GLYPHS = 400
_TEXT_SIZES = (96, 48, 32, 24, 16)
_OWN_COLOUR = (30, 90, 190)


def specimen(font: bytes, characters: Sequence[str], own: Container[str]) -> NDArray[np.uint8]:
    """Lines of text at several sizes above a table of glyphs, set in `font`. Those in `own` are blue."""

    def sized(size: float) -> ImageFont.FreeTypeFont:
        return ImageFont.FreeTypeFont(io.BytesIO(font), size, layout_engine=ImageFont.Layout.BASIC)

    present = set(map(chr, TTFont(io.BytesIO(font)).getBestCmap()))
    shown = [character for character in dict.fromkeys(characters) if character in present][:_MOST_GLYPHS]
    width = _CELL * _COLUMNS
    height = round(1.4 * sum(_TEXT_SIZES)) + _MARGIN + -(-len(shown) // _COLUMNS) * _CELL
    page = Image.new("RGB", (width + 2 * _MARGIN, height + 2 * _MARGIN), "white")
    draw, top = ImageDraw.Draw(page), float(_MARGIN)
    for size in _TEXT_SIZES:
        left, face = 0.0, sized(size)
        for character in shown:
            if left + (advance := face.getlength(character)) > width:
                break
            draw.text((_MARGIN + round(left), round(top + size)), character, "black", face, "ls")
            left += advance
        top += 1.4 * size
    face = sized(0.75 * _CELL)
    for index, character in enumerate(shown):
        row, column = divmod(index, _COLUMNS)
        place = (_MARGIN + (column + 0.5) * _CELL, round(top) + _MARGIN + (row + 0.75) * _CELL)
        draw.text(place, character, _OWN_COLOUR if character in own else "black", face, "ms")
    return np.asarray(page)


def glyph_table(glyphs: Sequence[Grey], columns: int = 10) -> Grey:
    """The glyphs in ruled cells, row by row."""
    cells = np.full((-(-len(glyphs) // columns) * columns, 2 * _CELL, 2 * _CELL), 255, np.uint8)
    cells[: len(glyphs)] = [resized(glyph, 2 * _CELL) for glyph in glyphs]
    cells[:, 0] = cells[:, :, 0] = 200
    return np.vstack([np.hstack(list(row)) for row in np.split(cells, len(cells) // columns)])
