"""The user's own glyphs, in whichever form they come: a font, pictures of glyphs, or photos of sheets."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from calotype.errors import CalotypeError, UsageError
from calotype.media.files.finding import IMAGE_SUFFIXES, find_files, warn_of
from calotype.media.files.progress import with_progress
from calotype.media.files.typed_paths import typed_path
from calotype.recipes.font.glyphs.folders import FolderGlyphs, PictureGlyphs, glyph_depth, open_glyphs
from calotype.recipes.font.glyphs.rendering import Glyph, GlyphSource, framed, listed
from calotype.recipes.font.sheets.layout import PDF_SUFFIX
from calotype.recipes.font.sheets.reading import photos_in, read_sheets

log = logging.getLogger(__name__)

Given = str | Path | Mapping[str, Any]
"""A font file, a folder, a photo or PDF of sheets, or pictures (paths, arrays or PIL images) by character."""

_SUFFIXES = IMAGE_SUFFIXES | {PDF_SUFFIX}
_MOST_COVER_PAGES = 3  # A PDF that has no sheet among so many is some other document.


class _Sheets:
    """What is written on the sheets among some files."""

    def __init__(self, paths: list[Path]) -> None:
        self.files: list[Path] = []
        self.glyphs: dict[str, Glyph] = {}
        self.faults: list[str] = []
        self.unreadable: dict[Path, str] = {}
        for path in with_progress(paths, len(paths), "Reading sheets"):
            try:
                self._read(path)
            except CalotypeError as error:
                self.unreadable[path] = str(error)

    def _read(self, path: Path) -> None:
        others = []
        for source, photo in photos_in(path):
            try:
                glyphs = read_sheets(photo, source)
            except CalotypeError as error:
                self.faults.append(str(error))
                glyphs = {}
            if glyphs is None:
                others.append(source)
            else:
                self.files.append(path)
                self._add(glyphs, source)
            if len(others) >= _MOST_COVER_PAGES and path not in self.files:
                return
        if path in self.files:  # A PDF of sheets, with pages that are none.
            self.faults += map(_no_sheet, others)

    def why_not(self, path: Path) -> str:
        return self.unreadable.get(path) or _no_sheet(path)

    def _add(self, glyphs: dict[str, Glyph], source: str) -> None:
        if again := [character for character in glyphs if character in self.glyphs]:
            log.info("%s has these again, and its own are used: %s", source, listed(again))
        self.glyphs |= glyphs


class SheetGlyphs(FolderGlyphs):
    """The glyphs on sheets. A picture beside them that is named after a character takes that one's place."""

    def __init__(self, folder: Path, guide: GlyphSource, pictures: list[Path], sheets: _Sheets) -> None:
        super().__init__(folder, guide, pictures)
        self.sheet_files = sheets.files
        self.written = {key: glyph for key, glyph in sheets.glyphs.items() if key not in self.pictures}
        self.characters += self.written
        self.placements |= {character: glyph.placement for character, glyph in self.written.items()}

    @property
    def files(self) -> list[Path]:
        return super().files + self.sheet_files

    def glyph(self, character: str, size: int, *, detailed: bool = False) -> Glyph | None:
        if character not in self.written:
            return super().glyph(character, size, detailed=detailed)
        return self.written[character] if detailed else framed(character, self.written[character], size)


def open_given(given: Given, guide: GlyphSource | None = None) -> GlyphSource:
    if not isinstance(given, Mapping):
        source = open_glyphs(given, guide)
        warn_of(source.skipped if isinstance(source, FolderGlyphs) else ())
        return source
    if wrong := [key for key in given if not (isinstance(key, str) and len(key) == 1)]:
        raise UsageError(f"Give each picture under its one character, not under {wrong[0]!r}.")
    return PictureGlyphs(given, guide)


def open_references(given: Given, guide: GlyphSource) -> tuple[GlyphSource, list[str]]:
    """Return the glyphs, and why any sheets among them could not be read."""
    path = None if isinstance(given, Mapping) else typed_path(given)
    if path is None or not (path.is_dir() or path.suffix.lower() in _SUFFIXES):
        return open_given(given, guide), []
    found = find_files(path, _SUFFIXES)
    depth = glyph_depth(found)
    sheets = _Sheets([each for each in found if len(each.parts) <= depth])
    if sheets.files:
        return _with_sheets(path, guide, found, sheets)
    folder = FolderGlyphs(path, guide, [each for each in found if each.suffix.lower() != PDF_SUFFIX])
    if folder.characters:
        warn_of(folder.skipped)
        return folder, []
    unnamed = PictureGlyphs({str(each): each for each, _ in folder.skipped if not each.is_dir()}, guide)
    unnamed.path = path
    if unnamed.characters:
        log.warning("No picture in %s is a sheet, or is named as 字.png is, so they can give only the style.", path)
    return unnamed, [sheets.why_not(each) for each in found if each.suffix.lower() == PDF_SUFFIX]


def _with_sheets(path: Path, guide: GlyphSource, found: list[Path], sheets: _Sheets) -> tuple[GlyphSource, list[str]]:
    depth = min(len(each.parts) for each in sheets.files)  # Pictures further down are earlier results.
    beside = [each for each in found if len(each.parts) <= depth and each not in sheets.files]
    source = SheetGlyphs(path, guide, beside, sheets)
    faults = sheets.faults + [sheets.why_not(each) for each, _ in source.skipped]
    faults += [sheets.unreadable[each] for each in sheets.files if each in sheets.unreadable]
    if sheets.glyphs:
        log.info("Read %d glyph(s) from the sheets in %s.", len(sheets.glyphs), path)
    elif not faults:
        faults.append(f"Nothing is written on the sheets in {path}, or it is too faint. Use a dark pen.")
    return source, faults


def _no_sheet(source: object) -> str:
    return (
        f"{source} shows none of the codes that calotype prints on its sheets. If it is such a sheet, take it "
        "again with the whole page in the picture, sharp and without glare."
    )
