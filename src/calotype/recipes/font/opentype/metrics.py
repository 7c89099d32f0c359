"""The tables that say how lines are set, across and down. Each is added to a fontTools `FontBuilder`."""

from statistics import median
from typing import Any

from calotype.recipes.font.glyphs.rendering import is_ideograph
from calotype.recipes.font.opentype.code_pages import claim_code_pages

_EM_TOP = 0.88
_REGULAR, _USE_TYPO_METRICS = 1 << 6, 1 << 7
_MONOSPACED_SHARE = 0.8
_PANOSE_TEXT, _PANOSE_MONOSPACED = 2, 9
# What is taken over from the user's font.
_KEPT = {
    "hhea": "ascent descent lineGap",
    "OS/2": "sTypoAscender sTypoDescender sTypoLineGap usWinAscent usWinDescent fsType "
    "yStrikeoutSize yStrikeoutPosition",
    "post": "underlinePosition underlineThickness",
}


def set_lines(builder: Any) -> None:
    """One line height on every platform, tall enough that nothing is clipped."""
    font = builder.font
    em = font["head"].unitsPerEm
    outlines = font["glyf"].glyphs.values()
    ascent = max(round(_EM_TOP * em), max(outline.yMax for outline in outlines))
    descent = min(round((_EM_TOP - 1) * em), min(outline.yMin for outline in outlines))
    builder.setupHorizontalHeader(ascent=ascent, descent=descent)
    builder.setupOS2(
        version=4,
        sTypoAscender=ascent,
        sTypoDescender=descent,
        usWinAscent=ascent,
        usWinDescent=-descent,
        sxHeight=_height(font, "x") or em // 2,
        sCapHeight=_height(font, "H") or round(0.7 * em),
        yStrikeoutSize=em // 20,
        yStrikeoutPosition=round(0.3 * em),
        fsSelection=_REGULAR | _USE_TYPO_METRICS,
        fsType=0,
        achVendID="NONE",
    )
    claim_code_pages(font)
    font["post"].underlinePosition, font["post"].underlineThickness = -em // 8, em // 20
    if _is_monospaced(font):
        font["post"].isFixedPitch = 1
        font["OS/2"].panose.bFamilyType, font["OS/2"].panose.bProportion = _PANOSE_TEXT, _PANOSE_MONOSPACED


def keep_lines(font: Any, own: Any, added: list[str]) -> None:
    """Set lines as the font `own` does, so that documents do not reflow."""
    for tag, fields in _KEPT.items():
        for field in fields.split() if tag in own else ():
            setattr(font[tag], field, getattr(own[tag], field))
    if "OS/2" not in own:
        return
    table = font["OS/2"]
    table.fsSelection = _REGULAR | (own["OS/2"].fsSelection & _USE_TYPO_METRICS)
    for name in added:  # Windows cuts off what passes these two.
        table.usWinAscent = max(table.usWinAscent, font["glyf"][name].yMax)
        table.usWinDescent = max(table.usWinDescent, -font["glyf"][name].yMin)


def set_columns(builder: Any, own: Any | None) -> None:
    """In vertical text a glyph takes one em, in which ideographs are centred. Those of `own` keep their metrics."""
    font = builder.font
    em, outlines = font["head"].unitsPerEm, font["glyf"].glyphs
    ideographs = [outlines[name] for code, name in font.getBestCmap().items() if is_ideograph(chr(code))]
    tops = [(outline.yMin + outline.yMax + em) / 2 for outline in ideographs]
    top = round(median(tops or [_EM_TOP * em]))
    metrics = {name: (em, top - outline.yMax) for name, outline in outlines.items()}
    if own is not None and "vmtx" in own:
        metrics |= {name: kept for name, kept in own["vmtx"].metrics.items() if name in outlines}
    builder.setupVerticalMetrics(metrics)
    builder.setupVerticalHeader(ascent=em // 2, descent=-em // 2, caretSlopeRise=0, caretSlopeRun=1)


def _height(font: Any, letter: str) -> int:
    name = font.getBestCmap().get(ord(letter))
    return int(font["glyf"][name].yMax) if name else 0


def _is_monospaced(font: Any) -> bool:
    """Going by ASCII where most of it is there. Otherwise one width may be twice another, as in CJK fonts."""
    advances = {code: font["hmtx"][name][0] for code, name in font.getBestCmap().items()}
    printable = range(0x20, 0x7F)
    narrow = [advances[code] for code in printable if code in advances]
    if len(narrow) > _MONOSPACED_SHARE * len(printable):
        return max(map(narrow.count, narrow)) >= _MONOSPACED_SHARE * len(narrow)
    return len(set(advances.values()) - {0}) <= 2
