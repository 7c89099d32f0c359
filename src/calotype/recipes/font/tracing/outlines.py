"""From a grey glyph to TrueType outlines with corners, straight lines and few points."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from calotype.recipes.font.tracing.edges import Flags, Floats, Points, find_edges
from calotype.recipes.font.tracing.fitting import fit_outline
from calotype.recipes.font.tracing.segments import Outline, find_segments, following

_MARGIN = 4
# Tolerances are in pixels at this many to the em. A larger picture is followed no more closely for its size.
_FINEST_EM = 102
_SMALLEST_AREA = 1.5
_NEARLY_LEVEL = 0.2
_LEAST_BOW = 0.1
_LEAST_CORNER = np.radians(6)
_DOUBT = 0.4  # How far to the side a control point may be off.


def trace(pixels: NDArray[np.uint8], pen: Any, em: float) -> None:
    """Draw a black-on-white picture's edges with a fontTools pen, in pixels from its top left corner.

    `em` is the pixels to an em. Ink lies to the right of each contour as the picture is seen, as TrueType wants.
    """
    ink = np.pad(1 - pixels / 255, _MARGIN)
    scale = em / _FINEST_EM
    edges = find_edges(ink, _SMALLEST_AREA * scale**2)
    if not edges:
        return
    unit = max(scale, 1)
    starts, controls, contour = find_segments([edge / unit for edge in edges])
    outline = Outline(starts * unit, controls * unit, contour)
    # Edges cannot tell a small round end from a square one. The greys can, once every segment is free to bend.
    everywhere = np.ones(len(contour), bool)
    outline = fit_outline(outline, ink, is_curve=everywhere, is_smooth=~everywhere)
    is_curve = _heights(outline) > _LEAST_BOW * unit
    is_smooth = _smooth_joins(outline, is_curve, unit)
    outline = fit_outline(outline, ink, is_curve, is_smooth)
    # Some have only now flattened out. Those between two corners can become lines without making a kink.
    is_curve &= (_heights(outline) > _LEAST_BOW * unit) | is_smooth | is_smooth[following(contour)]
    _level(outline, is_curve, _NEARLY_LEVEL * unit)
    _draw(outline, is_curve, pen)


def _heights(outline: Outline) -> Floats:
    """How far each segment bows from its chord."""
    direction = np.exp(1j * np.angle(outline.ends - outline.starts))
    heights: Floats = np.abs(((outline.controls - outline.starts) / direction).imag) / 2
    return heights


def _smooth_joins(outline: Outline, is_curve: Flags, unit: float) -> Flags:
    """Where a curve and its neighbour turn too little for a corner. A short segment's direction is less sure."""
    preceding = following(outline.contour).argsort()
    controls = np.where(is_curve, outline.controls, (outline.starts + outline.ends) / 2)
    inward, onward = outline.starts - controls[preceding], controls - outline.starts
    shorter = np.minimum(np.abs(inward), np.abs(onward)) / unit
    doubt = _DOUBT / np.maximum(shorter, 1)
    is_gentle = np.abs(np.angle(onward * inward.conj())) < _LEAST_CORNER + doubt
    is_smooth: Flags = is_gentle & (is_curve | is_curve[preceding])
    return is_smooth


def _level(outline: Outline, is_curve: Flags, tolerance: float) -> None:
    """Make the lines that are nearly level or upright exactly so."""
    lines = np.flatnonzero(~is_curve)
    ends = following(outline.contour)[lines]
    for axis in (outline.starts.real, outline.starts.imag):
        is_near = np.abs(axis[lines] - axis[ends]) < tolerance
        first, last = lines[is_near], ends[is_near]
        axis[first] = axis[last] = (axis[first] + axis[last]) / 2


def _draw(outline: Outline, is_curve: Flags, pen: Any) -> None:
    starts, controls = _pairs(outline.starts), _pairs(outline.controls)
    is_open = False
    for index, end in enumerate(following(outline.contour)):
        if not is_open:
            pen.moveTo(starts[index])
        if is_curve[index]:
            pen.qCurveTo(controls[index], starts[end])
        else:
            pen.lineTo(starts[end])
        is_open = end > index
        if not is_open:
            pen.closePath()


def _pairs(points: Points) -> list[tuple[float, float]]:
    return [(point.real - _MARGIN, point.imag - _MARGIN) for point in points.tolist()]
