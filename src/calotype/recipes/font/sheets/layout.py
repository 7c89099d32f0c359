"""Where everything is on a sheet, in millimetres from the top left corner of its grid.

Sheets that were printed long ago must still be read, so a change to this layout needs a new `_FORMAT`.
"""

import zlib
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from calotype.recipes.font.glyphs.rendering import is_wide

PDF_SUFFIX = ".pdf"
MOST_PAGES = 500

COLUMNS = ROWS = 10
CELL_WIDTH, CELL_HEIGHT = 18, 21
WIDTH, HEIGHT = COLUMNS * CELL_WIDTH, ROWS * CELL_HEIGHT
DOT_RADIUS = 0.45
"""A dot at each corner of each cell shows how the paper is bent."""

# Within a cell:
EM_SIZE = 12
LABEL_HEIGHT = 4.0
EM_LEFT, EM_TOP = (CELL_WIDTH - EM_SIZE) / 2, 4.5
BASELINE_Y = EM_TOP + 0.88 * EM_SIZE

CODE_SIDE = 22
CODE_CORNERS = [(x, y) for y in (-CODE_SIDE - 3, HEIGHT + 3) for x in (0, WIDTH - CODE_SIDE)]
"""The top left of each QR code. Opposite ones list the same half of the cells, so that any three tell them all."""

# A page that has been found in a photo is laid flat with these pixels to the millimetre, and this much around its grid.
PER_MM, MARGIN = 12, 3
FLAT_SIZE = ((WIDTH + 2 * MARGIN) * PER_MM, (HEIGHT + 2 * MARGIN) * PER_MM)

UNUSED = " "
_FORMAT = b"\xc1"
_HALF = COLUMNS * ROWS // 2


class Code(NamedTuple):
    page: bytes
    """A checksum of the page's characters, which tells pages in one photo apart."""
    corner: int
    characters: str

    @property
    def half(self) -> int:
        return _half(self.corner)

    def encode(self) -> bytes:
        return _FORMAT + self.page + bytes([self.corner]) + self.characters.encode("utf-16-be")


def paginate(characters: Sequence[str]) -> list[str]:
    """Each page's characters, cell by cell. A row holds wide or narrow ones, since their guide lines differ."""
    cells = ""
    for _, alike in groupby(sorted(characters, key=is_wide, reverse=True), is_wide):
        cells += "".join(alike)
        cells += UNUSED * (-len(cells) % COLUMNS)
    count = COLUMNS * ROWS
    return [cells[start : start + count].ljust(count, UNUSED) for start in range(0, len(cells), count)]


def cell_corner(index: int) -> tuple[int, int]:
    row, column = divmod(index, COLUMNS)
    return column * CELL_WIDTH, row * CELL_HEIGHT


def codes_of(page: str) -> list[Code]:
    checksum = zlib.crc32(page.encode()).to_bytes(4)[:2]
    halves = page[:_HALF], page[_HALF:]
    return [Code(checksum, corner, halves[_half(corner)]) for corner in range(len(CODE_CORNERS))]


def decode(content: bytes) -> Code | None:
    """None for a QR code that is not from a sheet."""
    characters = content[4:].decode("utf-16-be", "ignore")
    if content.startswith(_FORMAT) and len(characters) == _HALF and content[3] < len(CODE_CORNERS):
        return Code(content[1:3], content[3], characters)
    return None


def _half(corner: int) -> int:
    return int(corner in (1, 2))
