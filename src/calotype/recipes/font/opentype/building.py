"""An installable TrueType font, from traced glyphs and the user's own font."""

import io
import logging
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from fontTools.agl import UV2AGL
from fontTools.fontBuilder import FontBuilder
from fontTools.ttLib import newTable
from fontTools.ttLib.scaleUpem import scale_upem
from fontTools.ttLib.tables.ttProgram import Program

from calotype.errors import CalotypeError
from calotype.recipes.font.glyphs.font_file import Face, Notices
from calotype.recipes.font.glyphs.rendering import Glyph
from calotype.recipes.font.opentype.accents import composable, compose
from calotype.recipes.font.opentype.metrics import keep_lines, set_columns, set_lines
from calotype.recipes.font.opentype.shapes import Shape, blank_shape, copied_shapes, missing_box, traced_shapes

log = logging.getLogger(__name__)

_UNITS_PER_EM = 1024
_MOST_GLYPHS, _MOST_NAMED_GLYPHS = 65535, 32000
_SPACES = {" ": 0.28, "\u00a0": 0.28, "\u3000": 1.0}
_LAYOUT_TABLES = ("GDEF", "GPOS", "GSUB", "kern")
_FIRST_FEATURE_NAME = 256
# Dropout control, and native ClearType. With less than this, FreeType would move the strokes by autohinting.
_SETUP = "PUSHW[] 511 SCANCTRL[] PUSHB[] 4 SCANTYPE[] PUSHB[] 4 3 INSTCTRL[]"


@dataclass(frozen=True)
class Contents:
    """What goes into a font. The user's own glyphs win over composed ones, and those over drawn ones."""

    drawn: Mapping[str, Glyph] = field(default_factory=dict)
    own_pictures: Mapping[str, Glyph] = field(default_factory=dict)
    own_font: Face | None = None
    accented: Sequence[str] = ()
    """Letters to compose, where their parts are among the user's own glyphs."""
    notices: Sequence[Notices] = ()


@dataclass
class _Glyphs:
    em: int = _UNITS_PER_EM
    shapes: dict[str, Shape] = field(default_factory=dict)
    """By name, in the font's order."""
    names: dict[str, str] = field(default_factory=dict)
    """By character."""
    source: Any = None
    """The fontTools font that the first shapes came from."""
    layout: dict[str, Any] = field(default_factory=dict)
    """Its tables of kerning and ligatures."""

    def add(self, shapes: Mapping[str, Shape]) -> None:
        for character in sorted(shapes):
            code = ord(character)
            name = UV2AGL.get(code, f"uni{code:04X}" if code < 2**16 else f"u{code:X}")
            while name in self.shapes:  # The user's font may hold an empty glyph of that name.
                name += ".drawn"
            self.names[character], self.shapes[name] = name, shapes[character]

    def inked(self) -> dict[str, Shape]:
        shapes = {character: self.shapes[name] for character, name in self.names.items()}
        return {character: shape for character, shape in shapes.items() if shape.outline.numberOfContours}


def build_font(family: str, contents: Contents, processes: int = 1) -> bytes:
    glyphs = _copied(contents.own_font, contents) if contents.own_font else _Glyphs()
    fallback = next(iter(glyphs.shapes), ".notdef")
    if fallback not in glyphs.shapes or not glyphs.shapes[fallback].outline.numberOfContours:
        glyphs.shapes[fallback] = missing_box(glyphs.em)
    copied = set(glyphs.shapes)
    _add_new(glyphs, contents, processes)

    builder = FontBuilder(glyphs.em)
    builder.setupGlyphOrder(list(glyphs.shapes))
    builder.setupCharacterMap({ord(character): name for character, name in glyphs.names.items()}, allowFallback=True)
    builder.setupGlyf({name: shape.outline for name, shape in glyphs.shapes.items()})
    builder.setupHorizontalMetrics({name: (shape.advance, shape.outline.xMin) for name, shape in glyphs.shapes.items()})
    builder.setupPost(keepGlyphNames=len(glyphs.shapes) <= _MOST_NAMED_GLYPHS)
    _name(builder, family, contents.notices)
    set_lines(builder)
    set_columns(builder, glyphs.source)
    if glyphs.source is not None:
        keep_lines(builder.font, glyphs.source, [name for name in glyphs.shapes if name not in copied])
        _keep_layout(builder.font, glyphs)
    _leave_unhinted(builder.font)
    stream = io.BytesIO()
    builder.save(stream)
    return stream.getvalue()


def _copied(face: Face, contents: Contents) -> _Glyphs:
    """Every glyph of the user's font, in its own order, which its kerning and ligatures go by."""
    kept = {
        character: name
        for character, name in face.glyph_names.items()
        if face.draws(character) or character.isspace() or not character.isprintable()
    }
    room = len(_SPACES) + len({*contents.drawn, *contents.accented}.difference(kept))
    with face.refusing_damage():
        source = face.static_font()
        em = source["head"].unitsPerEm
        if 2 * em <= _UNITS_PER_EM:  # A pixel font's grid is too coarse for traced curves.
            em *= _UNITS_PER_EM // em
            scale_upem(source, em)
        order = source.getGlyphOrder()
        layout = {tag: source[tag] for tag in _LAYOUT_TABLES if tag in source}
        if len(order) + room > _MOST_GLYPHS:
            log.warning("%s is too full to add to, so its kerning, ligatures and alternates are left out.", face.path)
            order, layout = list(dict.fromkeys([order[0], *kept.values()])), {}
        for table in layout.values():
            table.compile(source)  # Tables are read lazily, so this is where damage shows.
        return _Glyphs(em, copied_shapes(source, order), kept, source, layout)


def _add_new(glyphs: _Glyphs, contents: Contents, processes: int) -> None:
    glyphs.add(traced_shapes(contents.own_pictures, glyphs.em, processes))
    own = glyphs.inked()
    glyphs.add({each: compose(each, own, glyphs.em) for each in composable(contents.accented, own)})
    spaces = {space: blank_shape(round(width * glyphs.em)) for space, width in _SPACES.items()}
    glyphs.add({space: shape for space, shape in spaces.items() if space not in glyphs.names})
    drawn = {character: glyph for character, glyph in contents.drawn.items() if character not in glyphs.names}
    if len(glyphs.shapes) + len(drawn) > _MOST_GLYPHS:
        raise CalotypeError(f"A font holds at most {_MOST_GLYPHS:,} glyphs. Ask for fewer with --text.")
    glyphs.add(traced_shapes(drawn, glyphs.em, processes))


def _name(builder: Any, family: str, notices: Sequence[Notices]) -> None:
    plain = re.sub("[^A-Za-z0-9]", "", family)[:40]
    if not (plain and family.isascii()):
        plain += f"Font{zlib.crc32(family.encode()):08X}"
    names = {
        "familyName": family,
        "styleName": "Regular",
        "fullName": family,
        "psName": f"{plain}-Regular",
        "uniqueFontIdentifier": f"1.000;{plain}-Regular",
        "version": "Version 1.000",
        "description": "Drawn in part by calotype.",
    }
    for key in dict.fromkeys(key for each in notices for key in each):
        texts = dict.fromkeys(each[key] for each in notices if key in each)
        names[key] = "\n".join(texts)
    builder.setupNameTable(names, mac=False)


def _keep_layout(font: Any, glyphs: _Glyphs) -> None:
    for tag, table in glyphs.layout.items():
        font[tag] = table
    if glyphs.layout and "name" in glyphs.source:  # Stylistic sets have names.
        font["name"].names += [each for each in glyphs.source["name"].names if each.nameID >= _FIRST_FEATURE_NAME]


def _leave_unhinted(font: Any) -> None:
    font["gasp"], font["prep"] = newTable("gasp"), newTable("prep")
    font["gasp"].gaspRange = {0xFFFF: 0b1111}
    font["prep"].program = Program()
    font["prep"].program.fromAssembly(_SETUP)
    font["maxp"].maxStackElements = 2
