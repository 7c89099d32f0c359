"""Folders with one picture for each character, such as 字.png."""

import io
import json
import re
import sys
import tempfile
import unicodedata
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from PIL import Image

from calotype.errors import CalotypeError
from calotype.media.files.finding import IMAGE_SUFFIXES, Skipped, find_files
from calotype.media.files.typed_paths import typed_path
from calotype.media.images import as_rgb, read_grey
from calotype.media.text.yaml_json import read_json
from calotype.recipes.font.glyphs.font_file import open_face
from calotype.recipes.font.glyphs.rendering import (
    Box,
    FontGlyphs,
    Glyph,
    GlyphSource,
    Grey,
    Placement,
    bundled_glyphs,
    guess_placement,
    ink_box,
    is_ideograph,
    is_visible,
    resized,
)
from calotype.recipes.font.glyphs.scans import cleaned, dark_on_light, fitted, shows_many_glyphs, without_specks

METRICS = "metrics.json"

_CODE_POINT = re.compile(r"(?:U\+|uni|u)([0-9A-F]{4,6})", re.IGNORECASE)
_USUAL_BOX = Box(0.15, 0.15, 0.85, 0.85)
_SMALL_BOX = Box(0.25, 0.35, 0.75, 0.85)
_LOW_BOX, _LOW_MARKS = Box(0.14, 0.66, 0.34, 0.86), "、。"
_PROBES = 16
_DETAILED_SIDE = 256


class PictureGlyphs(GlyphSource):
    """Glyphs from paths, arrays or PIL images.

    A picture of the size that is asked for is taken as it is, and others are cleaned. If they are framed
    much like the glyphs of `guide` they are then only resized, and otherwise each is fitted to its glyph there.
    """

    def __init__(self, pictures: Mapping[str, Any], guide: GlyphSource | None = None) -> None:
        self.name, self.path = "pictures", Path("the given pictures")
        self.pictures, self.guide = pictures, guide
        self.characters = list(pictures)
        self.placements: dict[str, Placement] = {}
        self.unscaled: set[str] = set()
        """Characters read so far whose size is a guess."""

    @property
    def files(self) -> list[Path]:
        return [picture for picture in self.pictures.values() if isinstance(picture, Path)]

    def drop(self, characters: Collection[str]) -> None:
        self.characters = [character for character in self.characters if character not in characters]
        vars(self).pop("_claimed", None)

    def glyph(self, character: str, size: int, *, detailed: bool = False) -> Glyph | None:
        """If `detailed`, the picture comes dark enough to trace and, unless it is taken as it is, large enough."""
        pixels = self.grey(character)
        if pixels.shape != (size, size):
            pixels = self._fitted(character, cleaned(pixels), max(size, _DETAILED_SIDE) if detailed else size)
        elif character not in self.placements:
            pixels = dark_on_light(pixels)
        if detailed and pixels.min() > 127:
            pixels = cleaned(pixels)
        if not (box := ink_box(pixels)):
            return None
        return Glyph(pixels, self.placements.get(character) or guess_placement(character[0], box))

    def grey(self, character: str) -> Grey:
        picture = self.pictures[character]
        if isinstance(picture, Path):
            return read_grey(picture)
        return np.array(Image.fromarray(as_rgb(picture)).convert("L"))

    def _fitted(self, character: str, pixels: Grey, size: int) -> Grey:
        is_square = pixels.shape[0] == pixels.shape[1]
        if is_square and character in self.placements:
            return resized(pixels, size)
        if shows_many_glyphs(pixels):
            picture = self.pictures[character]
            raise CalotypeError(
                f"{picture if isinstance(picture, Path) else f'The picture of {character}'} shows many glyphs, and "
                "none of a sheet's codes, so nothing says which is which. Write on calotype's sheets and "
                "photograph them whole, or give one picture for each glyph. `calotype template font` prints them."
            )
        if is_square and self._is_framed:
            return resized(without_specks(pixels), size)
        like = self._guide_box(character) or self._likely_box(character)
        return fitted(without_specks(pixels), size, like)

    def _guide_box(self, character: str) -> Box | None:
        return _box_in(self.guide, character) if self.guide else None

    def _likely_box(self, character: str) -> Box:
        """Where the ink of a character that the guide lacks belongs."""
        if len(character) > 1 or is_ideograph(character):
            return _USUAL_BOX
        if box := _box_in(self._bundled, character):
            return box
        self.unscaled.add(character)
        if character in _LOW_MARKS:
            return _LOW_BOX
        is_small = "SMALL" in unicodedata.name(character, "")
        narrow = unicodedata.normalize("NFKC", character)
        return _box_in(self._bundled, narrow) or (_SMALL_BOX if is_small else _USUAL_BOX)

    @cached_property
    def _bundled(self) -> GlyphSource:
        return bundled_glyphs()

    @cached_property
    def _is_framed(self) -> bool:
        ratios, offsets = [], []
        probes = list(self.pictures)[:: len(self.pictures) // _PROBES + 1]
        for character in probes if self.guide else []:
            try:
                pixels = cleaned(self.grey(character))
            except CalotypeError:  # It is reported when it is read.
                continue
            if pixels.shape[0] == pixels.shape[1] and (box := ink_box(without_specks(pixels))):
                like = self._guide_box(character) or _USUAL_BOX
                ratios.append(box.extent / like.extent)
                offsets.append(float(np.abs(np.subtract(box.centre, like.centre)).max()))
        return not ratios or (0.75 < median(ratios) < 1.35 and median(offsets) < 0.05)


class FolderGlyphs(PictureGlyphs):
    def __init__(self, folder: Path, guide: GlyphSource | None = None, found: list[Path] | None = None) -> None:
        files: dict[str, Path] = {}
        self.skipped: list[Skipped] = []
        found = find_files(folder, IMAGE_SUFFIXES) if found is None else found
        depth = glyph_depth(found)
        deeper = dict.fromkeys(path.parent for path in found if len(path.parts) > depth)
        self.skipped += [Skipped(each, "it is a subfolder of the glyphs") for each in deeper]
        found = [path for path in found if len(path.parts) <= depth]
        stems = {path.stem for path in found if named_character(path.stem) or path.stem.isdigit()}
        are_numbered = all(map(str.isdigit, stems)) and any(len(stem) > 1 for stem in stems)
        for path in found:
            if are_numbered or (character := named_character(path.stem)) is None:
                self.skipped.append(Skipped(path, "it is not named after a character, as 字.png or U+5B57.png is"))
            elif files.setdefault(character, path) != path:
                self.skipped.append(Skipped(path, f"{files[character]} is the same character"))
        super().__init__(files, guide)
        self.name, self.path = folder.resolve().name, folder
        if (folder / METRICS).is_file():
            self.placements = _read_placements(folder / METRICS)


def open_glyphs(source: str | Path, guide: GlyphSource | None = None) -> GlyphSource:
    """Open a folder of pictures, a font file, or a face of a collection such as `fonts.ttc#2`."""
    path = typed_path(source)
    if path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES:
        return FolderGlyphs(path, guide)
    return FontGlyphs(open_face(source))


def glyph_depth(paths: list[Path]) -> int:
    """The parts in the path of the topmost glyph. Below are older drawings or results, which must not pass for own."""
    return min((len(path.parts) for path in paths if named_character(path.stem)), default=sys.maxsize)


def named_character(stem: str) -> str | None:
    if (match := _CODE_POINT.fullmatch(stem)) and int(match[1], 16) <= sys.maxunicode:
        stem = chr(int(match[1], 16))
    elif len(stem) > 1:
        stem = unicodedata.normalize("NFC", stem)  # macOS parts a letter from its accent.
    return stem if len(stem) == 1 and is_visible(stem) else None


def glyph_file_name(character: str, *, portable: bool) -> str:
    """字.png, or U+002F.png where a disk would refuse the name or, if `portable`, confuse it with another."""
    confused = character.casefold() != character or not unicodedata.is_normalized("NFC", character)
    if character in './\\:*?"<>|' or (portable and confused):
        return f"U+{ord(character):04X}.png"
    return f"{character}.png"


def ignores_case(folder: Path) -> bool:
    """Whether A.png and a.png would be one file in `folder`, which need not exist yet."""
    existing = next(each for each in (folder, *folder.resolve().parents) if each.is_dir())
    try:
        with tempfile.NamedTemporaryFile(prefix=".Case", dir=existing) as probe:
            return (existing / Path(probe.name).name.lower()).exists()
    except OSError:  # Writing the results will say why.
        return True


def write_glyph_folder(folder: Path, glyphs: Mapping[str, Glyph]) -> None:
    """Fill a new folder inside one that is being written atomically."""
    folder.mkdir(parents=True)
    for character, glyph in glyphs.items():
        (folder / glyph_file_name(character, portable=True)).write_bytes(png_bytes(glyph.pixels))
    placements = {character: glyph.placement._asdict() for character, glyph in glyphs.items()}
    (folder / METRICS).write_text(json.dumps(placements, ensure_ascii=False), "utf-8")


def png_bytes(pixels: Grey) -> bytes:
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "PNG", compress_level=3)
    return stream.getvalue()


def _box_in(source: GlyphSource, character: str) -> Box | None:
    found = source.read([character], 128, {})
    return ink_box(found[character].pixels) if found else None


def _read_placements(path: Path) -> dict[str, Placement]:
    content = read_json(path)
    try:
        placements = {character: Placement(**entry) for character, entry in content.items()}
        if all(abs(length) < 8 for placement in placements.values() for length in placement):
            return placements
    except (AttributeError, TypeError):
        pass
    raise CalotypeError(
        f"{path} should give each character's origin, baseline and advance, as shares of the picture's side. "
        "Mend it or remove it."
    )
