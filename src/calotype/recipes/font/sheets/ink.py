"""Telling the writing on a flat page from its paper, shadows and printing, and giving each stroke to its cell."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from scipy.spatial import KDTree

from calotype.recipes.font.glyphs.rendering import Grey
from calotype.recipes.font.sheets import layout
from calotype.recipes.font.sheets.finding import Page
from calotype.recipes.font.sheets.layout import MARGIN, PER_MM

Levels = NDArray[np.float32]
Numbers = NDArray[np.int32]
Mask = NDArray[np.bool_]

# In millimetres:
_WIDEST_BLOT = 7.0  # Anything dark that is wider is a shadow.
_LONGEST_STROKE = 19.0
_GUIDE_WIDTH = 0.6
_DOT_COVER = 0.9
_SMALLEST_AREA = 0.09
_CORE_WIDTH, _CORE_BOTTOM = 10.0, 19.0  # Ink in this part of a cell is surely the cell's own.
_LABEL_REACH = 7
_STRAY_REACH = 3.0

_FAINTEST_INK = 0.2
_SHARPENING = 2.5
_LABEL_MARGIN, _LABEL_SHARE = 0.2, 0.9
_TOUCHING_SHARE = 0.15


@dataclass(frozen=True)
class Writing:
    ink: Levels
    """1 for the pen, 0 for paper."""
    cells: Numbers
    """At each pixel of ink and around it, 1 + the index of the cell that it was written for."""
    touching: list[int]
    """Cells whose writing ran into a neighbour's, and was cut at their border."""


def find_writing(page: Page) -> Writing:
    darkness = _without_guides(_darkness(page.pixels))
    x, y = _within_cell(darkness.shape)
    to_dot = np.hypot(np.minimum(x, layout.CELL_WIDTH - x), np.minimum(y, layout.CELL_HEIGHT - y))
    darkness[to_dot < _DOT_COVER] = 0
    is_core = np.abs(x - layout.CELL_WIDTH / 2) < _CORE_WIDTH / 2
    is_core = is_core & (y > layout.EM_TOP) & (y < _CORE_BOTTOM)
    is_core[: MARGIN * PER_MM] = False  # The codes reach into the margin.
    written = darkness[is_core & (darkness > _FAINTEST_INK)]
    pen = max(float(np.percentile(written, 75)) if len(written) else 0, 2 * _FAINTEST_INK)
    ink = ((darkness / pen - 0.5) * _SHARPENING + 0.5).clip(0, 1)
    # Labels are told by their place and their grey, since the dot of a tall letter may lie among them.
    is_printed = (y < layout.EM_TOP) & (darkness < _label_darkness(darkness, page) + _LABEL_MARGIN)
    cells, touching = _owners(_strokes(ink > 0.5, is_printed), is_core)
    return Writing(ink, np.where(cells, cells, ndimage.maximum_filter(cells, 5)), touching)


def _label_darkness(darkness: Levels, page: Page) -> float:
    peaks = []
    for index, character in enumerate(page.characters):
        if character != layout.UNUSED:
            x, y = (round((MARGIN + each) * PER_MM) for each in layout.cell_corner(index))
            peaks.append(darkness[y : y + round(layout.LABEL_HEIGHT * PER_MM), x : x + _LABEL_REACH * PER_MM].max())
    return float(np.median(peaks or [0]))


def _darkness(pixels: Grey) -> Levels:
    """Against the paper nearby, which is found by closing, since that keeps the edge of a shadow in its place."""
    step, image = 3, Image.fromarray(pixels)
    coarse = ndimage.uniform_filter(np.asarray(image.reduce(step), np.float32), 3)
    closed = ndimage.grey_closing(coarse, round(_WIDEST_BLOT * PER_MM / step) + 1)
    paper = np.asarray(Image.fromarray(closed).resize(image.size, Image.Resampling.BILINEAR))
    darkness: Levels = 1 - ndimage.gaussian_filter(pixels, 0.7, output=np.float32) / np.maximum(paper, 1)
    return darkness.clip(0, 1)


def _without_guides(darkness: Levels) -> Levels:
    """Take out what runs on for longer than a stroke, however dark it is, and mend the strokes that crossed it."""
    guides = np.zeros_like(darkness)
    for along in (0, 1):
        # A printer makes grey lines of dots, and a line strays by a pixel.
        evened = ndimage.uniform_filter1d(darkness, PER_MM // 2 + 1, along)
        widened = ndimage.maximum_filter1d(evened, 3, 1 - along)
        lines = ndimage.grey_opening(widened, round(_LONGEST_STROKE * PER_MM) + 1, axes=(along,))
        np.maximum(guides, lines, out=guides)
    # A faint line only shades what is under it, and is divided out. A black one leaves a gap in each stroke.
    rest = (darkness - guides) / np.maximum(1 - guides, 0.7)
    mended = ndimage.grey_closing(rest, round(_GUIDE_WIDTH * PER_MM))
    result: Levels = np.minimum(darkness, mended).clip(0, 1)
    return result


def _within_cell(shape: tuple[int, ...]) -> tuple[Levels, Levels]:
    """Each column's x and each row's y, from the corner of its cell."""
    y, x = (_on_grid(length) for length in shape)
    return x[None] % layout.CELL_WIDTH, y[:, None] % layout.CELL_HEIGHT


def _on_grid(length: int) -> Levels:
    return (np.arange(length, dtype=np.float32) + 0.5) / PER_MM - MARGIN


def _strokes(is_ink: Mask, is_printed: Mask) -> Numbers:
    """A number for each connected piece of ink that is neither dust nor a label."""
    pieces, _ = ndimage.label(is_ink, np.ones((3, 3)))
    areas = np.bincount(pieces[is_ink], minlength=1)
    printed = np.bincount(pieces[is_ink & is_printed], minlength=len(areas))
    is_stroke = (areas >= _SMALLEST_AREA * PER_MM**2) & (printed < _LABEL_SHARE * areas)
    strokes: Numbers = pieces * is_stroke[pieces]
    return strokes


def _owners(strokes: Numbers, is_core: Mask) -> tuple[Numbers, list[int]]:
    """A stroke belongs whole to the cell in whose core it lies, however far it spills."""
    rows, columns = np.nonzero(strokes)
    stroke = strokes[rows, columns]
    row = (_on_grid(strokes.shape[0])[rows] // layout.CELL_HEIGHT).clip(0, layout.ROWS - 1)
    column = (_on_grid(strokes.shape[1])[columns] // layout.CELL_WIDTH).clip(0, layout.COLUMNS - 1)
    cell = (row * layout.COLUMNS + column).astype(np.int32)

    in_core = is_core[rows, columns]
    votes = np.zeros((strokes.max() + 1, layout.ROWS * layout.COLUMNS), np.int32)
    np.add.at(votes, (stroke[in_core], cell[in_core]), 1)
    claims = votes > _TOUCHING_SHARE * votes.sum(1, keepdims=True)
    is_shared = claims.sum(1) > 1
    owner = np.where(is_shared[stroke], cell, votes.argmax(1)[stroke]) + 1
    owner[~claims.any(1)[stroke]] = 0
    _adopt_strays(owner, stroke, np.stack([rows, columns], 1))

    cells = np.zeros_like(strokes)
    cells[rows, columns] = owner
    return cells, np.flatnonzero(claims[is_shared].any(0)).tolist()


def _adopt_strays(owner: Numbers, stroke: Numbers, places: NDArray[np.intp]) -> None:
    """A dot or a short stroke between the cores goes with the nearest writing. Each array has a row per pixel."""
    owned = np.flatnonzero(owner)[::8]
    writing = KDTree(places[owned])
    for stray in np.unique(stroke[owner == 0]):
        own = stroke == stray
        distances, nearest = writing.query(places[own], distance_upper_bound=_STRAY_REACH * PER_MM)
        if np.isfinite(distances.min()):
            owner[own] = owner[owned[nearest[distances.argmin()]]]
