"""The glyphs on photos and scans of sheets, at the size and on the baseline that they were written with."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from calotype.errors import CalotypeError
from calotype.media.files.finding import open_file
from calotype.media.images import read_grey
from calotype.recipes.font.glyphs.rendering import BEARING, Glyph, Grey, Placement, is_wide
from calotype.recipes.font.sheets import layout
from calotype.recipes.font.sheets.finding import Page, find_pages
from calotype.recipes.font.sheets.ink import find_writing
from calotype.recipes.font.sheets.layout import MARGIN, PER_MM

log = logging.getLogger(__name__)

_SMALLEST_PHOTO = 900
_PDF_SIDE = 3500
_EM_PIXELS = layout.EM_SIZE * PER_MM


def photos_in(path: Path) -> Iterator[tuple[str, Grey]]:
    """A picture, or each page of a PDF, with what to call it."""
    if path.suffix.lower() != layout.PDF_SUFFIX:
        yield str(path), read_grey(path)
        return
    import pypdfium2

    try:
        with open_file(path) as file, pypdfium2.PdfDocument(file) as document:
            if len(document) > layout.MOST_PAGES:
                raise CalotypeError(f"{path} has {len(document):,} pages, past the limit of {layout.MOST_PAGES}.")
            for number, page in enumerate(document, 1):
                picture = page.render(_PDF_SIDE / max(page.get_size()), grayscale=True).to_pil()
                yield f"{path}, page {number}", np.array(picture.convert("L"))
    except pypdfium2.PdfiumError as error:
        raise CalotypeError(f"{path} is damaged, locked or not a PDF. Scan it again, or give pictures.") from error


def read_sheets(photo: Grey, source: str) -> dict[str, Glyph] | None:
    """The glyphs on the sheets in a photo, or None if it shows no sheet."""
    pages = find_pages(photo, source) if max(photo.shape) >= _SMALLEST_PHOTO else []
    if not pages:
        return None
    glyphs: dict[str, Glyph] = {}
    for page in pages:
        glyphs |= _read_page(page, source)
    return glyphs


def _read_page(page: Page, source: str) -> dict[str, Glyph]:
    def listed(cells: list[int]) -> str:
        return "".join(page.characters[index] for index in cells).replace(layout.UNUSED, "")

    writing = find_writing(page)
    glyphs = {}
    for index, window in enumerate(ndimage.find_objects(writing.cells)):
        character = page.characters[index]
        if window and character != layout.UNUSED and index not in page.cut_off:
            ink = writing.ink[window] * (writing.cells[window] == index + 1)
            glyphs[character] = _placed(ink, window, index, character)
    if cut_off := listed(page.cut_off):
        log.warning("%s cuts off the cells of %s. Take it again to have them.", source, cut_off)
    if touching := listed(writing.touching):
        log.warning("In %s, %s run into each other, and were cut apart. Check them.", source, touching)
    return glyphs


def _placed(ink: np.ndarray, window: tuple[slice, slice], index: int, character: str) -> Glyph:
    side = max(ink.shape)
    pixels = Image.new("L", (side, side), 255)
    pixels.paste(Image.fromarray(np.rint(255 - 255 * ink).astype(np.uint8)))
    x, y = layout.cell_corner(index)
    baseline = (MARGIN + y + layout.BASELINE_Y) * PER_MM - window[0].start
    if is_wide(character):
        origin, advance = (MARGIN + x + layout.EM_LEFT) * PER_MM - window[1].start, float(_EM_PIXELS)
    else:
        origin, advance = _by_ink(ink > 0.5, baseline, character)
    return Glyph(np.asarray(pixels), Placement(origin / side, baseline / side, advance / side), _EM_PIXELS / side)


def _by_ink(is_ink: np.ndarray, baseline: float, character: str) -> tuple[float, float]:
    """The origin and the advance. A letter's tail, as of j or y, may reach under its neighbours."""
    above = is_ink[: max(round(baseline), 0)]
    columns = np.flatnonzero((above if character.isalpha() and above.any() else is_ink).any(0))
    bearing = BEARING * _EM_PIXELS
    return float(columns[0] - bearing), float(columns[-1] + 1 - columns[0] + 2 * bearing)
