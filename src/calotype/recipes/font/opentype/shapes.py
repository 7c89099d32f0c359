"""The outlines of a font's glyphs: traced from pictures, or copied from another font."""

import multiprocessing
import signal
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from fontTools.pens.cu2quPen import Cu2QuPen
from fontTools.pens.recordingPen import DecomposingRecordingPen
from fontTools.pens.transformPen import TransformPen
from fontTools.pens.ttGlyphPen import TTGlyphPen

from calotype.media.files.progress import with_progress
from calotype.recipes.font.glyphs.rendering import Glyph
from calotype.recipes.font.tracing.outlines import trace

_GLYPHS_PER_PROCESS = 150  # Fewer are traced before a process has started.
_GLYPHS_PER_TASK = 16


class Shape(NamedTuple):
    outline: Any
    """A simple glyph of fontTools' `glyf` table."""
    advance: int


def blank_shape(advance: int) -> Shape:
    return Shape(TTGlyphPen(None).glyph(), advance)


def missing_box(em: int) -> Shape:
    pen = TTGlyphPen(None)
    twentieths = TransformPen(pen, (em / 20, 0, 0, em / 20, 0, 0))
    for corners in ([(2, 0), (2, 14), (10, 14), (10, 0)], [(3, 1), (9, 1), (9, 13), (3, 13)]):
        twentieths.moveTo(corners[0])
        for corner in corners[1:]:
            twentieths.lineTo(corner)
        twentieths.closePath()
    return Shape(pen.glyph(), round(0.6 * em))


def traced_shapes(glyphs: Mapping[str, Glyph], em: int, processes: int) -> dict[str, Shape]:
    shapes = _trace_each(glyphs.values(), em, min(processes, len(glyphs) // _GLYPHS_PER_PROCESS))
    return dict(zip(glyphs, with_progress(shapes, len(glyphs), "Tracing glyphs"), strict=True))


def _trace_each(glyphs: Iterable[Glyph], em: int, processes: int) -> Iterator[Shape]:
    work = partial(_traced, em=em)
    if processes < 2:
        yield from map(work, glyphs)
        return
    # Spawned, since a fork would inherit PyTorch's threads. Ctrl-C is left to this process, which ends the others.
    context = multiprocessing.get_context("spawn")
    with context.Pool(processes, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        yield from pool.imap(work, glyphs, _GLYPHS_PER_TASK)


def _traced(glyph: Glyph, em: int) -> Shape:
    origin, baseline, advance = glyph.placement
    side, pen = em / glyph.em, TTGlyphPen(None)
    pixel = side / len(glyph.pixels)
    trace(glyph.pixels, TransformPen(pen, (pixel, 0, 0, -pixel, -origin * side, baseline * side)), em / pixel)
    return Shape(pen.glyph(dropImpliedOnCurves=True), max(round(advance * side), 0))


def copied_shapes(font: Any, names: list[str]) -> dict[str, Shape]:
    """Glyphs of a fontTools font by their names, with quadratic curves and without components or hints."""
    outlines, shapes = font.getGlyphSet(), {}
    for name in with_progress(names, len(names), "Copying glyphs"):
        recording, pen = DecomposingRecordingPen(outlines, reverseFlipped=True), TTGlyphPen(None)
        outlines[name].draw(recording)
        recording.replay(Cu2QuPen(pen, 0.5, reverse_direction="glyf" not in font))
        shapes[name] = Shape(pen.glyph(), round(outlines[name].width))
    return shapes
