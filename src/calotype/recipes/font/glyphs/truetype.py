"""Writing an installable TrueType font from traced glyphs and another font's own."""

import io
import re
import zlib
from collections.abc import Mapping
from typing import Any

from calotype.errors import CalotypeError
from calotype.recipes.font.glyphs.font_file import Face
from calotype.recipes.font.glyphs.rendering import EM, Glyph
from calotype.recipes.font.tracing.outlines import trace

_UNITS_PER_EM = 1024
_MOST_GLYPHS = 65535
_SPACES = {" ": 0.28, "\u00a0": 0.28, "\u3000": 1.0}
_NOTICES = {"copyright": 0, "licenseDescription": 13, "licenseInfoURL": 14}
# Dropout control, and native ClearType. With less than this, FreeType would move the strokes by autohinting.
_SETUP = "PUSHW[] 511 SCANCTRL[] PUSHB[] 4 SCANTYPE[] PUSHB[] 4 3 INSTCTRL[]"


def build_font(family: str, glyphs: Mapping[str, Glyph], own: Face | None = None) -> bytes:
    """Trace `glyphs` into a font. The characters that `own` has besides keep their outlines and advances."""
    from fontTools.fontBuilder import FontBuilder

    own_em = own.tables["head"].unitsPerEm if own else _UNITS_PER_EM
    scale = max(_UNITS_PER_EM // own_em, 1)  # A pixel font's grid is too coarse for traced curves.
    em = own_em * scale
    shapes = {space: (_pen().glyph(), round(width * em)) for space, width in _SPACES.items()}
    shapes |= _copied(own, glyphs, scale) if own else {}
    shapes |= {character: _traced(glyph, em) for character, glyph in glyphs.items()}
    if len(shapes) >= _MOST_GLYPHS:
        raise CalotypeError(f"A font holds fewer than {_MOST_GLYPHS:,} glyphs. Ask for fewer with --text.")
    names = {code: f"uni{code:04X}" if code < 2**16 else f"u{code:X}" for code in sorted(map(ord, shapes))}
    named = {".notdef": _missing_box(em)} | {name: shapes[chr(code)] for code, name in names.items()}

    builder = FontBuilder(em)
    builder.setupGlyphOrder(list(named))
    builder.setupCharacterMap(names, allowFallback=True)
    builder.setupGlyf({name: outline for name, (outline, _) in named.items()})
    builder.setupHorizontalMetrics({name: (advance, outline.xMin) for name, (outline, advance) in named.items()})
    _name(builder, family, own)
    _set_lines(builder, [outline for outline, _ in named.values()], own)
    builder.setupPost(keepGlyphNames=False, underlinePosition=-em // 8, underlineThickness=em // 20)
    _leave_unhinted(builder.font)
    builder.save(stream := io.BytesIO())
    return stream.getvalue()


def _pen() -> Any:
    from fontTools.pens.ttGlyphPen import TTGlyphPen

    return TTGlyphPen(None)


def _traced(glyph: Glyph, em: int) -> tuple[Any, int]:
    from fontTools.pens.transformPen import TransformPen

    unit, pen, (origin, baseline, advance) = em / EM, _pen(), glyph.placement
    scale = unit / len(glyph.pixels)
    trace(glyph.pixels, TransformPen(pen, (scale, 0, 0, -scale, -origin * unit, baseline * unit)))
    return pen.glyph(dropImpliedOnCurves=True), max(round(advance * unit), 0)


def _copied(face: Face, replaced: Mapping[str, Glyph], scale: int) -> dict[str, tuple[Any, int]]:
    from fontTools.pens.cu2quPen import Cu2QuPen
    from fontTools.pens.recordingPen import DecomposingRecordingPen
    from fontTools.pens.transformPen import TransformPen

    shapes = {}
    try:
        outlines = face.tables.getGlyphSet()
        for character in face.characters.difference(replaced):
            outline, pen = outlines[face.glyph_names[character]], _pen()
            outline.draw(recording := DecomposingRecordingPen(outlines, reverseFlipped=True))
            quadratic = Cu2QuPen(pen, 0.5, reverse_direction="glyf" not in face.tables)
            recording.replay(TransformPen(quadratic, (scale, 0, 0, scale, 0, 0)))
            if recording.value or not character.isprintable() or character.isspace():
                shapes[character] = pen.glyph(), round(outline.width * scale)
    except Exception as error:  # fontTools raises every kind of error on damaged data.
        raise CalotypeError(
            f"The outlines in {face.path} cannot be copied ({error!r}). Give its glyphs as a folder of images."
        ) from error
    return shapes


def _missing_box(em: int) -> tuple[Any, int]:
    pen = _pen()
    for first, *others in ([(2, 0), (2, 14), (10, 14), (10, 0)], [(3, 1), (9, 1), (9, 13), (3, 13)]):
        pen.moveTo((first[0] * em / 20, first[1] * em / 20))
        for x, y in others:
            pen.lineTo((x * em / 20, y * em / 20))
        pen.closePath()
    return pen.glyph(), round(0.6 * em)


def _name(builder: Any, family: str, own: Face | None) -> None:
    plain = re.sub("[^A-Za-z0-9]", "", family)[:40]
    if not (plain and family.isascii()):
        plain += f"Font{zlib.crc32(family.encode()):08X}"
    table = own.tables.get("name") if own else None
    notices = {key: text for key, number in _NOTICES.items() if table and (text := table.getDebugName(number))}
    names = {"familyName": family, "styleName": "Regular", "fullName": family, "psName": f"{plain}-Regular"}
    names |= {"uniqueFontIdentifier": f"1.000;{plain}-Regular", "version": "Version 1.000"}
    builder.setupNameTable(names | notices | {"description": "Drawn in part by calotype."}, mac=False)


def _set_lines(builder: Any, outlines: list[Any], own: Face | None) -> None:
    """One line height on every platform, tall enough that nothing is clipped."""
    em = builder.font["head"].unitsPerEm
    ascent = max(round(0.88 * em), *(outline.yMax for outline in outlines))
    descent = min(round(-0.12 * em), *(outline.yMin for outline in outlines))
    builder.setupHorizontalHeader(ascent=ascent, descent=descent)
    heights = {letter: builder.font["glyf"].get(f"uni{ord(letter):04X}") for letter in "xH"}
    builder.setupOS2(
        version=4,
        sTypoAscender=ascent,
        sTypoDescender=descent,
        usWinAscent=ascent,
        usWinDescent=-descent,
        sxHeight=getattr(heights["x"], "yMax", em // 2),
        sCapHeight=getattr(heights["H"], "yMax", round(0.7 * em)),
        yStrikeoutSize=em // 20,
        yStrikeoutPosition=round(0.3 * em),
        fsSelection=0b1100_0000,  # Regular; use the typographic metrics.
        fsType=getattr(own.tables.get("OS/2"), "fsType", 0) if own else 0,
        achVendID="NONE",
    )
    table = builder.font["OS/2"]
    table.recalcCodePageRanges(builder.font)
    # Word passes over a font for Chinese text unless it claims one of their code pages.
    if table.getUnicodeRanges() & {59} and not table.getCodePageRanges() & {17, 18, 19, 20}:
        table.setCodePageRanges(table.getCodePageRanges() | {17, 18, 20})


def _leave_unhinted(font: Any) -> None:
    from fontTools.ttLib import newTable
    from fontTools.ttLib.tables.ttProgram import Program

    font["gasp"], font["prep"] = newTable("gasp"), newTable("prep")
    font["gasp"].gaspRange = {0xFFFF: 0b1111}
    font["prep"].program = Program()
    font["prep"].program.fromAssembly(_SETUP)
    font["maxp"].maxStackElements = 2
