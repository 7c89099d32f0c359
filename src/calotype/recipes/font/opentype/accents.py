"""Accented Latin letters, put together from the user's own letters and accents."""

import unicodedata
from collections.abc import Container, Iterable, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from fontTools.misc.transform import Offset, Transform
from fontTools.pens.boundsPen import BoundsPen
from fontTools.pens.recordingPen import RecordingPen, replayRecording
from fontTools.pens.reverseContourPen import ReverseContourPen
from fontTools.pens.transformPen import TransformPen
from fontTools.pens.ttGlyphPen import TTGlyphPen

from calotype.recipes.font.opentype.shapes import Shape

Strokes = list[tuple[str, Any]]
"""What a fontTools pen was told."""


class Source(NamedTuple):
    """A character that can serve as an accent."""

    character: str
    flip: tuple[int, int] = (1, 1)
    copies: int = 1


USUAL_ACCENTED = "".join(map(chr, range(0xC0, 0x180)))

_CEDILLA, _OGONEK = "\u0327", "\u0328"
# For each combining mark: its spacing form, and then what can stand in for that.
_SOURCES = {
    "\u0300": [Source("`"), Source("\u00b4", (-1, 1))],
    "\u0301": [Source("\u00b4"), Source("`", (-1, 1))],
    "\u0302": [Source("\u02c6"), Source("^")],
    "\u0303": [Source("\u02dc"), Source("~")],
    "\u0304": [Source("\u00af"), Source("-")],
    "\u0306": [Source("\u02d8")],
    "\u0307": [Source("\u02d9"), Source(".")],
    "\u0308": [Source("\u00a8"), Source(".", copies=2)],
    "\u030a": [Source("\u02da"), Source("\u00b0")],
    "\u030b": [Source("\u02dd"), Source("\u00b4", copies=2), Source("`", (-1, 1), 2)],
    "\u030c": [Source("\u02c7"), Source("\u02c6", (1, -1)), Source("^", (1, -1))],
    _CEDILLA: [Source("\u00b8"), Source(",")],
    _OGONEK: [Source("\u02db"), Source("\u00b8", (-1, 1))],
}
_IRREGULAR = "ďľĽťģĢķĶļĻņŅŗŖ"  # Their marks are written as commas, whatever Unicode calls them.
# In ems:
_GAP = 0.06
_WIDEST, _TALLEST = 0.36, 0.24


def composable(characters: Iterable[str], own: Container[str]) -> list[str]:
    """Those of `characters` that `own` lacks, and has the parts of."""
    found = []
    for character in characters:
        letter, *marks = list(unicodedata.normalize("NFD", character))
        is_regular = letter.isascii() and letter.isalpha() and character not in _IRREGULAR
        has_parts = letter in own and all(_source(mark, own) for mark in marks)
        if marks and is_regular and has_parts and character not in own:
            found.append(character)
    return found


def compose(character: str, own: Mapping[str, Shape], em: int) -> Shape:
    letter, *marks = list(unicodedata.normalize("NFD", character))
    strokes = _strokes(own[letter])
    if letter in "ij" and set(marks) - {_CEDILLA, _OGONEK}:
        strokes = _without_dot(strokes)
    for mark in marks:
        source = _source(mark, own)
        assert source is not None
        accent = _accent(_strokes(own[source.character]), source, em)
        strokes = strokes + _moved(accent, _place(mark, accent, strokes, em))
    pen = TTGlyphPen(None)
    replayRecording(strokes, pen)
    return Shape(pen.glyph(), own[letter].advance)


def _source(mark: str, own: Container[str]) -> Source | None:
    sources = [Source(mark), *_SOURCES[mark]] if mark in _SOURCES else []
    return next((source for source in sources if source.character in own), None)


def _accent(strokes: Strokes, source: Source, em: int) -> Strokes:
    left, bottom, right, top = _bounds(strokes)
    scale = min(1, _WIDEST * em / (right - left + 1), _TALLEST * em / (top - bottom + 1))
    one = _moved(strokes, Transform().scale(scale * source.flip[0], scale * source.flip[1]))
    step = scale * (right - left) + _GAP * em
    accent = []
    for copy in range(source.copies):
        accent += _moved(one, Offset(copy * step, 0))
    return accent


def _place(mark: str, accent: Strokes, letter: Strokes, em: int) -> Transform:
    left, bottom, right, top = _bounds(accent)
    _, foot, _, head = _bounds(letter)
    if mark == _OGONEK:
        x, y = max(_points(letter), key=lambda point: point[0] - point[1])
        return Offset(x - right, y + _GAP * em / 2 - top)
    # By the near half of the letter alone, so that accents follow a slanted hand.
    is_below = mark == _CEDILLA
    points = _points(letter)
    along_x, along_y = np.linspace(points[:-1], points[1:], 8).T
    near = along_x[(along_y <= (foot + head) / 2) == is_below]
    across = float(near.min() + near.max() - left - right) / 2
    return Offset(across, foot + _GAP * em / 3 - top if is_below else head + _GAP * em - bottom)


def _without_dot(strokes: Strokes) -> Strokes:
    ends = [index + 1 for index, (operation, _) in enumerate(strokes) if operation == "closePath"]
    contours = [strokes[start:end] for start, end in pairwise([0, *ends])]
    boxes = [_bounds(contour) for contour in contours]
    _, stem_bottom, _, stem_top = max(boxes, key=lambda box: box[3] - box[1])
    kept = []
    for contour, (_, bottom, _, _) in zip(contours, boxes, strict=True):
        if bottom < stem_top - (stem_top - stem_bottom) / 10:
            kept += contour
    return kept


def _strokes(shape: Shape) -> Strokes:
    pen = RecordingPen()
    shape.outline.draw(pen, None)
    return list(pen.value)


def _moved(strokes: Strokes, transform: Transform) -> Strokes:
    pen = RecordingPen()
    is_mirrored = transform.xx * transform.yy < 0
    replayRecording(strokes, TransformPen(ReverseContourPen(pen) if is_mirrored else pen, transform))
    return list(pen.value)


def _points(strokes: Strokes) -> list[tuple[float, float]]:
    return [point for _, points in strokes for point in points if point]


def _bounds(strokes: Strokes) -> tuple[float, float, float, float]:
    pen = BoundsPen(None)
    replayRecording(strokes, pen)
    left, bottom, right, top = pen.bounds
    return left, bottom, right, top
