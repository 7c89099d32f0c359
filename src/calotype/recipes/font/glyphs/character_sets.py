"""Sets of characters that go by name. This module is light enough for `--help`."""

from collections.abc import Callable
from contextlib import suppress
from string import ascii_lowercase, ascii_uppercase, digits, punctuation

# Accents to write by themselves, and the letters of European languages that are no letter with an accent.
_ACCENTS = "\u00b4\u00a8\u02c6\u02dc\u00b8\u02da\u02c7\u00af\u02d8\u02db"
_UNCOMPOSED = "ßÆæŒœØøÐðÞþŁłĐđ\u0131ďľĽť"
_TYPOGRAPHIC = "\u2018\u2019“”„«»\u2013—…¡¿€£¥°·•§©"


def double_byte(codec: str, first: int, last: int) -> str:
    """The characters that have the two-byte codes from `first` to `last`."""
    characters = []
    for code in range(first, last + 1):
        with suppress(UnicodeDecodeError):
            characters.append(code.to_bytes(2).decode(codec))
    return "".join(character for character in characters if len(character) == 1)


def _ascii() -> str:
    return ascii_uppercase + ascii_lowercase + digits + punctuation


def _kana() -> str:
    return double_byte("euc_jp", 0xA4A1, 0xA5FE) + "ー"


def _chinese_symbols() -> str:
    """With the middle dot and the dash that Chinese is typed with. Python's codec gives Japanese ones."""
    return double_byte("gb2312", 0xA1A1, 0xA9FE).translate({0x30FB: "·", 0x2015: "—"})


def _punctuation() -> str:
    wide = "、。・「」『』《》〈〉【】\uff0c\uff0e\uff1a\uff1b\uff1f\uff01\uff08\uff09\uff5e々"
    return punctuation + _TYPOGRAPHIC + wide


SETS: dict[str, Callable[[], str]] = {
    "ascii": _ascii,
    "latin": lambda: _ascii() + _ACCENTS + _UNCOMPOSED + _TYPOGRAPHIC,
    "latin-1": lambda: _ascii() + bytes(range(0xA1, 0x100)).decode("latin-1"),
    "punctuation": _punctuation,
    "gb2312": lambda: double_byte("gb2312", 0xB0A1, 0xF7FE) + _chinese_symbols(),
    "gb2312-1": lambda: double_byte("gb2312", 0xB0A1, 0xD7FE),
    "kana": _kana,
    "jis-1": lambda: _kana() + double_byte("euc_jp", 0xB0A1, 0xCFFE),
    "hangul": lambda: double_byte("euc_kr", 0xB0A1, 0xC8FE),
}
"""Where a standard has levels, the commoner characters come first."""
