"""The PDF of sheets to write on."""

import io
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import zxingcpp
from PIL import Image
from reportlab.lib.pagesizes import A4
from reportlab.lib.units import mm
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from calotype.recipes.font.glyphs.rendering import Glyph, is_ideograph, is_wide
from calotype.recipes.font.mapping import choose_by_likeness
from calotype.recipes.font.sheets import layout
from calotype.recipes.font.sheets.layout import BASELINE_Y, CELL_HEIGHT, CELL_WIDTH, EM_LEFT, EM_SIZE, EM_TOP

_GUIDE_GREY, _LABEL_GREY = 0.72, 0.55
_LINE, _STRONG_LINE = 0.12, 0.22
_LATIN_LINES = (0.72, 0.48, -0.24)  # Capitals, small letters and descenders, in ems above the baseline.
_LABEL_LEFT = EM_LEFT + 0.2
_NAME_SIZE, _LONGEST_NAME = 1.6, 14
_COMMON = 2500  # A long list starts with its commoner characters.
_ADVICE = (
    "Write each character in its cell with a dark pen; a felt tip of 0.5 to 1 mm is best.",
    "Stand letters on the strong line, and fill the squares. Any cell may stay empty.",
    "Then photograph or scan the whole page, with all four codes in the picture.",
)


def most_telling_first(labels: Mapping[str, Glyph]) -> list[str]:
    """Where ideographs fill many pages, bring forward a page of those that show most of the others' parts."""
    ideographs = {character: glyph.pixels for character, glyph in labels.items() if is_ideograph(character)}
    count = layout.COLUMNS * layout.ROWS
    if len(ideographs) <= 3 * count:
        return list(labels)
    first = choose_by_likeness(ideographs, list(ideographs)[:_COMMON], count)
    return list(dict.fromkeys([*first, *labels]))


def sheets_pdf(pages: Sequence[str], labels: Mapping[str, Glyph]) -> bytes:
    """On A4, within what US Letter can print too."""
    stream = io.BytesIO()
    canvas = Canvas(stream, A4, invariant=True)
    canvas.setTitle("calotype sheets")
    for number, page in enumerate(pages, 1):
        # From here lengths are the layout's, but y runs upward.
        canvas.translate((A4[0] - layout.WIDTH * mm) / 2, (A4[1] + layout.HEIGHT * mm) / 2)
        canvas.scale(mm, mm)
        for index, character in enumerate(page):
            if character != layout.UNUSED:
                _draw_label(canvas, index, character, labels[character])
        for row in range(layout.ROWS):
            _draw_guides(canvas, row, page[row * layout.COLUMNS])
        _draw_marks(canvas, page)
        _draw_advice(canvas, f"Page {number} of {len(pages)}")
        canvas.showPage()
    canvas.save()
    return stream.getvalue()


def _draw_label(canvas: Any, index: int, character: str, glyph: Glyph) -> None:
    x, y = layout.cell_corner(index)
    side = layout.LABEL_HEIGHT
    faint = Image.fromarray(glyph.pixels).point(lambda level: round(255 - (255 - level) * (1 - _LABEL_GREY)))
    canvas.drawImage(ImageReader(faint), x + _LABEL_LEFT, -y - side, side, side)
    canvas.setFillGray(_LABEL_GREY)
    canvas.setFont("Helvetica", _NAME_SIZE)
    canvas.drawString(x + _LABEL_LEFT + side, -y - 0.7 * side, _hint(character))


def _hint(character: str) -> str:
    """What a small picture leaves in doubt."""
    name = unicodedata.name(character, "").lower()
    if character.isupper():
        return "capital"
    if unicodedata.category(character) == "Lo":
        return "small" if "small" in name else ""
    if character.islower():
        return ""
    name = re.sub("modifier letter |fullwidth |digit .*| mark| sign", "", name).replace("quotation", "quote")
    return name if len(name) <= _LONGEST_NAME else ""


def _draw_guides(canvas: Any, row: int, first: str) -> None:
    """Every line is longer than any stroke, which is how the reader tells them apart."""
    if first == layout.UNUSED:
        return
    top = row * CELL_HEIGHT
    if is_wide(first):
        across = dict.fromkeys((EM_TOP, EM_TOP + EM_SIZE), _LINE)
        down = [column * CELL_WIDTH + x for column in range(layout.COLUMNS) for x in (EM_LEFT, EM_LEFT + EM_SIZE)]
    else:
        across = {BASELINE_Y - height * EM_SIZE: _LINE for height in _LATIN_LINES} | {BASELINE_Y: _STRONG_LINE}
        down = list(range(0, layout.WIDTH + 1, CELL_WIDTH))
    canvas.setStrokeGray(_GUIDE_GREY)
    for y, width in across.items():
        canvas.setLineWidth(width)
        canvas.line(0, -top - y, layout.WIDTH, -top - y)
    canvas.setLineWidth(_LINE)
    for x in down:
        canvas.line(x, -top, x, -top - CELL_HEIGHT)


def _draw_marks(canvas: Any, page: str) -> None:
    canvas.setFillGray(0)
    for row, column in np.ndindex(layout.ROWS + 1, layout.COLUMNS + 1):
        canvas.circle(column * CELL_WIDTH, -row * CELL_HEIGHT, layout.DOT_RADIUS, stroke=0, fill=1)
    for code, (x, y) in zip(layout.codes_of(page), layout.CODE_CORNERS, strict=True):
        barcode = zxingcpp.create_barcode(code.encode(), zxingcpp.BarcodeFormat.QRCode, ec_level="L")
        modules = np.asarray(barcode.to_image(add_quiet_zones=False))
        side, path = layout.CODE_SIDE / len(modules), canvas.beginPath()
        for row, column in np.argwhere(modules == 0).tolist():
            path.rect(x + column * side, -y - (row + 1) * side, side, side)
        canvas.drawPath(path, stroke=0, fill=1)


def _draw_advice(canvas: Any, footer: str) -> None:
    canvas.setFillGray(0.25)
    canvas.setFont("Helvetica", 3.2)
    for number, line in enumerate(_ADVICE):
        canvas.drawCentredString(layout.WIDTH / 2, 19 - 5 * number, line)
    canvas.drawCentredString(layout.WIDTH / 2, -layout.HEIGHT - 15, footer)
