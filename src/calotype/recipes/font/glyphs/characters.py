"""Lists of characters, as people type and save them."""

import json
import logging
import re
import sys
import unicodedata
from itertools import groupby
from pathlib import Path

from calotype.errors import CalotypeError
from calotype.media.files.limits import MAX_CHARACTER_LIST_BYTES
from calotype.media.files.typed_paths import typed_path
from calotype.media.text.reading import read_text
from calotype.recipes.font.glyphs.character_sets import SETS

log = logging.getLogger(__name__)

_CODE_POINT = re.compile(r"(?:U\+|0x|uni|\\u)?([0-9a-f]{2,8})", re.IGNORECASE)
_FENCE = re.compile(r"^[ \t]*(?:`{3,}|~{3,})[A-Za-z]*[ \t]*$|```", re.MULTILINE)


def choose_characters(choice: str) -> list[str]:
    """The characters of a file, or of sets whose names are joined by commas."""
    sets = {_plain(name): characters_of for name, characters_of in SETS.items()}
    names = [_plain(name) for name in choice.split(",")]
    if all(name in sets for name in names) and not Path(choice).is_file():
        text = "".join(sets[name]() for name in names)
        return list(dict.fromkeys(filter(_is_visible, text)))
    if not typed_path(choice).exists():
        raise CalotypeError(f"--characters {choice} is neither a file nor among the sets: {', '.join(SETS)}.")
    return read_characters(typed_path(choice))


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower())


def read_characters(path: Path) -> list[str]:
    """The distinct visible characters of a text file, or of a JSON list of characters or code points."""
    text = read_text(path, MAX_CHARACTER_LIST_BYTES)
    if fence := _FENCE.search(text):
        log.warning("%s holds a Markdown fence, %.40s, which is left out of its characters.", path, fence[0].strip())
    text = _FENCE.sub("", text).rstrip()
    if path.suffix.lower() == ".json" or re.match(r'\s*\[\s*("[^"]+"|\d+)\s*(,|\]$)', text):
        text = " ".join(_listed_characters(text, path))
    elif re.fullmatch(r"\s*(U\+[0-9A-F]{4,6}[\s,;]*)+", text, re.IGNORECASE):
        text = " ".join(_character(item, path) for item in re.findall(r"[0-9A-Fa-f]+", text))
    if characters := visible_characters(text):
        return characters
    raise CalotypeError(f"{path} lists no characters. Write them in it as plain text.")


def visible_characters(text: str) -> list[str]:
    """Each character once, in order, with accents joined to their letters and no spaces or controls."""
    return [character for character in dict.fromkeys(_composed(text)) if _is_visible(character)]


def _listed_characters(text: str, path: Path) -> list[str]:
    try:
        items = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise CalotypeError(f"{path} is not valid JSON: {error}. Mend it, or save plain text.") from None
    if not isinstance(items, list):
        raise CalotypeError(f'{path} must hold a JSON list of characters or code points, as in ["6E56"].')
    return [_character(item, path) for item in items]


def _character(item: object, path: Path) -> str:
    code = item if type(item) is int else -1
    if isinstance(item, str):
        if len(text := _composed(item.strip() or " ")) == 1:
            code = ord(text)
        elif match := _CODE_POINT.fullmatch(text):
            code = int(match[1], 16)
    if not 0 <= code <= sys.maxunicode or unicodedata.category(chr(code)) == "Cs":
        raise CalotypeError(
            f'{path}: {item!r:.60} is neither one character nor a code point. Write "湖", "6E56" or 28246.'
        )
    return chr(code)


def _composed(text: str) -> str:
    """Join letters with their accents, but keep compatibility ideographs, which have glyphs of their own."""
    runs = groupby(text, key=lambda character: unicodedata.is_normalized("NFC", character))
    return "".join(unicodedata.normalize("NFC", "".join(run)) if plain else "".join(run) for plain, run in runs)


def _is_visible(character: str) -> bool:
    selects_variant = unicodedata.name(character, "").startswith("VARIATION SELECTOR")
    return not (character.isspace() or unicodedata.category(character) in ("Cc", "Cf") or selects_variant)
