"""The code pages that a font claims. Word passes over a font for text in a script that it does not claim."""

import unicodedata
from typing import Any

from calotype.recipes.font.glyphs.character_sets import double_byte

_LATIN_1, _JAPANESE, _SIMPLIFIED, _KOREAN, _TRADITIONAL, _JOHAB = 0, 17, 18, 19, 20, 21
_MOST = 0.9
# Each page's codec, and the codes of the ideographs that are in everyday use.
_HAN_PAGES = {
    _SIMPLIFIED: ("gb2312", 0xB0A1, 0xD7FE),
    _TRADITIONAL: ("big5", 0xA440, 0xC67E),
    _JAPANESE: ("euc_jp", 0xB0A1, 0xCFFE),
}


def claim_code_pages(font: Any) -> None:
    """fontTools tells each East Asian page by one character, which a font for another may have, or this one lack."""
    table = font["OS/2"]
    table.recalcCodePageRanges(font)
    characters = set(map(chr, font.getBestCmap()))
    pages = table.getCodePageRanges() - {_LATIN_1, _KOREAN, _JOHAB, *_HAN_PAGES}
    pages |= _han_pages(characters)
    if _named(characters, "HANGUL"):
        pages.add(_KOREAN)
    if _named(characters, "LATIN") or not pages:
        pages.add(_LATIN_1)
    table.setCodePageRanges(pages)


def _han_pages(characters: set[str]) -> set[int]:
    """Those that hold most of the font's ideographs, and those whose everyday ones it mostly has."""
    han = _named(characters, "CJK UNIFIED")
    if not han:
        return {_JAPANESE} if _named(characters, "HIRAGANA", "KATAKANA") else set()
    pages, held = set(), {}
    for page, (codec, first, last) in _HAN_PAGES.items():
        held[page] = sum(bool(character.encode(codec, "ignore")) for character in han)
        everyday = double_byte(codec, first, last)
        if held[page] >= _MOST * len(han) or len(han.intersection(everyday)) >= _MOST * len(everyday):
            pages.add(page)
    return pages or {max(held, key=held.__getitem__)}


def _named(characters: set[str], *prefixes: str) -> set[str]:
    return {character for character in characters if unicodedata.name(character, "").startswith(prefixes)}
