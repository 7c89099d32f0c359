"""One face of a font file: which characters it really draws, and a Pillow font that draws them."""

import io
import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from PIL import ImageFont

from calotype.errors import CalotypeError
from calotype.media.files.finding import open_file

log = logging.getLogger(__name__)

Notices = dict[str, str]
"""A font's copyright and licence, under fontTools' names for them."""

_NOTICES = {"copyright": 0, "licenseDescription": 13, "licenseInfoURL": 14}
_REGULAR_WEIGHT = 400
_PROBE_SIZE = 48
_UNMAPPED = chr(sys.maxunicode)
# By platform and encoding. Some older fonts, CJK ones above all, have no other map.
_LEGACY_ENCODINGS = {(1, 0): "mac_roman", (3, 2): "cp932", (3, 3): "gbk", (3, 4): "cp950", (3, 5): "cp949"}
_SYMBOL_MAP, _SYMBOL_BASE = (3, 0), 0xF000


class Face:
    def __init__(self, path: Path, index: int = 0) -> None:
        from fontTools.ttLib import TTFont

        self.path, self.index = path, index
        if not 0 <= index < (faces := count_faces(path)):
            raise CalotypeError(f"{path} has {faces} face(s), numbered from 0, so #{index} is none of them.")
        with open_file(path) as file:
            content = file.read()
        with self.refusing_damage():
            self.tables: Any = TTFont(io.BytesIO(content), fontNumber=index)
            entries = self.tables.reader.tables.values()
            if not self.tables.flavor and any(entry.offset + entry.length > len(content) for entry in entries):
                raise EOFError("it is cut off")
            self.name: str = ("name" in self.tables and self.tables["name"].getBestFullName()) or path.stem
            self.glyph_names = self._best_map()
            """The name in `tables` of each character's glyph."""
            self.characters = frozenset(self.glyph_names)
            self._redrawn = self._with_best_map(content)
            self._location = self._regular_location()
        self._fonts: dict[float, ImageFont.FreeTypeFont] = {}

    def __reduce__(self) -> tuple[type["Face"], tuple[Path, int]]:
        return Face, (self.path, self.index)

    def draws(self, character: str) -> bool:
        """Whether the character has a glyph with ink, other than the fallback box."""
        if character not in self.characters:
            return False
        drawn = self._probe(character)
        return any(drawn) and drawn != self._fallback

    def pillow(self, size: float) -> ImageFont.FreeTypeFont:
        """A font that draws one glyph for each character, by the same map as `characters`."""
        if size not in self._fonts:
            source, index = (io.BytesIO(self._redrawn), 0) if self._redrawn else (self.path, self.index)
            with self.refusing_damage():
                self._fonts[size] = ImageFont.FreeTypeFont(source, size, index, layout_engine=ImageFont.Layout.BASIC)
                if self._location:
                    self._fonts[size].set_variation_by_axes(list(self._location.values()))
        return self._fonts[size]

    def advance(self, character: str) -> float:
        """In ems."""
        em = self.tables["head"].unitsPerEm
        if self._location:
            return float(self.pillow(em).getlength(character) / em)
        units, _ = self.tables["hmtx"][self.glyph_names[character]]
        return float(units / em)

    def notices(self) -> Notices:
        if "name" not in self.tables:
            return {}
        texts = {key: self.tables["name"].getDebugName(number) for key, number in _NOTICES.items()}
        return {key: text for key, text in texts.items() if text}

    def static_font(self) -> Any:
        """A fontTools font of the face as it is drawn here, which the caller may change."""
        from fontTools.ttLib import TTFont
        from fontTools.varLib.instancer import instantiateVariableFont

        with open_file(self.path) as file:
            font = TTFont(io.BytesIO(file.read()), fontNumber=self.index)
        return instantiateVariableFont(font, self._location, inplace=True) if self._location else font

    def _regular_location(self) -> dict[str, float]:
        """Each axis of a variable font. Its default weight is often the thinnest, so the regular one is taken."""
        location = {}
        for axis in self.tables["fvar"].axes if "fvar" in self.tables else ():
            location[axis.axisTag] = axis.defaultValue
            if axis.axisTag == "wght" and axis.minValue <= _REGULAR_WEIGHT <= axis.maxValue:
                location[axis.axisTag] = _REGULAR_WEIGHT
        if "wght" in location:
            log.info("%s is a variable font, and its weight %g is used.", self.path, location["wght"])
        return location

    @cached_property
    def _fallback(self) -> bytes:
        return self._probe(_UNMAPPED)

    def _probe(self, character: str) -> bytes:
        font = self.pillow(_PROBE_SIZE)
        try:
            return bytes(font.getmask(character))
        except OSError:  # One broken outline does not spoil the font.
            return b""

    def _best_map(self) -> dict[str, str]:
        fallback = self.tables.getGlyphName(0)

        def real_glyphs(table: Any) -> dict[str, str]:
            return {text: glyph for text, glyph in _entries(table) if glyph != fallback}

        tables = self.tables["cmap"].tables
        for candidates in (filter(_is_unicode, tables), tables):
            if best := max(map(real_glyphs, candidates), key=len, default={}):
                return best
        raise CalotypeError(f"{self.path} has no character map that can be read. Use another font.")

    def _with_best_map(self, content: bytes) -> bytes | None:
        """The face with only its best map, if FreeType would choose another."""
        from fontTools.fontBuilder import FontBuilder
        from fontTools.ttLib import TTFont

        unicode = [table for table in self.tables["cmap"].tables if _is_unicode(table)]
        full = [table for table in unicode if (table.platformID, table.platEncID) in ((3, 10), (0, 4))]
        best = {ord(character): glyph for character, glyph in self.glyph_names.items()}
        if unicode and best.items() <= (full or unicode)[-1].cmap.items():
            return None
        font = TTFont(io.BytesIO(content), fontNumber=self.index, recalcBBoxes=False)
        font.setGlyphOrder(self.tables.getGlyphOrder())
        FontBuilder(font=font).setupCharacterMap(best, allowFallback=True)
        stream = io.BytesIO()
        font.save(stream)
        return stream.getvalue()

    @contextmanager
    def refusing_damage(self) -> Iterator[None]:
        try:
            yield
        except CalotypeError:
            raise
        except Exception as error:  # fontTools raises every kind of error on damaged data.
            raise CalotypeError(
                f"{self.path} is damaged, or not a TrueType or OpenType font ({error}). Download or copy it again."
            ) from error


def open_face(spec: str | Path) -> Face:
    """Open `font.ttf`, or the third face of a collection as `fonts.ttc#2`."""
    numbered = re.fullmatch(r"(.+)#([0-9]{1,9})", str(spec))
    if numbered and not Path(spec).exists():
        return Face(Path(numbered[1]), int(numbered[2]))
    return Face(Path(spec))


def count_faces(path: Path) -> int:
    with open_file(path) as file:
        header = file.read(12)
    faces = int.from_bytes(header[8:]) if header.startswith(b"ttcf") else 1
    if not 0 < 4 * faces < path.stat().st_size:
        raise CalotypeError(f"{path} is empty or damaged. Download or copy it again.")
    return faces


def _is_unicode(table: Any) -> bool:
    variants_only = table.format == 14
    return table.isUnicode() and not table.isSymbol() and not variants_only


def _entries(table: Any) -> Iterator[tuple[str, str]]:
    kind = (table.platformID, table.platEncID)
    for code, glyph in table.cmap.items():
        text = ""
        if kind == _SYMBOL_MAP:  # Many display fonts are filed as symbols; programs type them as Latin-1.
            text = chr(code - _SYMBOL_BASE if code >> 8 == _SYMBOL_BASE >> 8 else code)
        elif table.isUnicode() and code < sys.maxunicode:
            text = chr(code)
        elif kind in _LEGACY_ENCODINGS:
            with suppress(UnicodeDecodeError):
                text = code.to_bytes(1 + (code > 255)).decode(_LEGACY_ENCODINGS[kind])
        if len(text) == 1:
            yield text, glyph
