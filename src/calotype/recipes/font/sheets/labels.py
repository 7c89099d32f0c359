"""Pictures of characters from whatever font has them, since no one font that can be relied on has them all."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from calotype.errors import CalotypeError
from calotype.media.files.progress import with_progress
from calotype.recipes.font.glyphs.character_sets import SETS
from calotype.recipes.font.glyphs.folders import open_glyphs
from calotype.recipes.font.glyphs.rendering import Glyph, GlyphSource, bundled_glyphs, is_ideograph
from calotype.recipes.font.painting.faces import ContentFace

_SIDE = 64
_NOT_REGULAR = ("bold", "black", "heavy", "light", "thin", "italic", "oblique")


def find_labels(characters: Sequence[str], preferred: GlyphSource | None) -> dict[str, Glyph]:
    """Those that can be found: in `preferred`, in the fonts of matplotlib and calotype, or in installed fonts."""
    labels: dict[str, Glyph] = {}
    lacking = list(characters)
    for source in _sources(lacking, preferred):
        labels |= source.read(with_progress(lacking, len(lacking), "Drawing labels"), _SIDE, {})
        lacking[:] = [character for character in lacking if character not in labels]
        if not lacking:
            break
    return labels


def _sources(lacking: list[str], preferred: GlyphSource | None) -> Iterator[GlyphSource]:
    """`lacking` shrinks as the sources are used."""
    if preferred:
        yield preferred
    yield bundled_glyphs()
    wide = set(filter(is_ideograph, lacking))
    yield ContentFace("sans", japanese=wide <= set(SETS["jis-1"]()) and not wide <= set(SETS["gb2312"]()))
    coverage = _installed_coverage(lacking)
    for path in sorted(coverage, key=lambda path: (-len(coverage[path]), _is_styled(path), path)):
        if coverage[path].intersection(lacking):
            with suppress(CalotypeError):
                yield open_glyphs(path)


def _installed_coverage(characters: Sequence[str]) -> dict[Path, set[str]]:
    from matplotlib.font_manager import findSystemFonts
    from matplotlib.ft2font import FT2Font

    coverage = {}
    for name in findSystemFonts():
        if "LastResort" not in name:  # It has a box for every character.
            with suppress(OSError, RuntimeError):
                font = FT2Font(name)
                coverage[Path(name)] = {character for character in characters if font.get_char_index(ord(character))}
    return coverage


def _is_styled(path: Path) -> bool:
    return any(word in path.name.lower() for word in _NOT_REGULAR)
