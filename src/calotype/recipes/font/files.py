"""Where `predict` writes: a font file or a folder of pictures, and a specimen sheet."""

from pathlib import Path

import torch

from calotype.errors import UsageError
from calotype.media.files.finding import FONT_SUFFIXES, IMAGE_SUFFIXES, WRITTEN_IMAGE_SUFFIXES
from calotype.media.files.outputs import check_outputs
from calotype.media.files.progress import with_progress
from calotype.media.images import write_image
from calotype.recipes.font.glyphs.folders import glyph_file_name, ignores_case
from calotype.recipes.font.glyphs.specimens import specimen
from calotype.recipes.font.opentype.formats import UFO_MARK, WRITERS
from calotype.recipes.font.planning import Plan
from calotype.recipes.font.typeface import Typeface

_LONGEST_NAME = 63


class Results:
    """Checks the names when it is made, and the places in `check`, which is before anything is drawn."""

    def __init__(self, out: Path, sheet: Path | None, name: str | None) -> None:
        is_ufo = (out / UFO_MARK).is_file()
        suffix = "" if out.is_dir() and not is_ufo else out.suffix.lower()
        if suffix not in WRITERS and suffix in FONT_SUFFIXES | IMAGE_SUFFIXES:
            raise UsageError(f"Cannot write {out}. Give --out a .ttf file, a .woff2, a .ufo, or a folder for pictures.")
        if sheet and sheet.suffix.lower() not in WRITTEN_IMAGE_SUFFIXES:
            raise UsageError(f"Cannot write a specimen as {sheet}. Give a name that ends in .png.")
        self.name = out.stem[:_LONGEST_NAME].strip() or "Untitled" if name is None else name.strip()
        if not (0 < len(self.name) <= _LONGEST_NAME and self.name.isprintable()):
            raise UsageError(f"A font cannot be named {self.name!r}. Give --name 1 to {_LONGEST_NAME} characters.")
        self.out, self.sheet, self.write_font = out, sheet, WRITERS.get(suffix)
        self.pictures: dict[str, Path] = {}

    def check(self, plan: Plan, *, overwrite: bool) -> None:
        inputs = plan.own.files + plan.guide.files
        if self.write_font is None:
            portable = ignores_case(self.out)
            self.pictures = {each: self.out / glyph_file_name(each, portable=portable) for each in plan.mapping}
            targets = list(self.pictures.values())
        elif self.out.suffix.lower() == ".ufo":
            if any(path.resolve().is_relative_to(self.out.resolve()) for path in inputs):
                raise UsageError(f"{self.out} holds an input, and inputs are never replaced. Choose another --out.")
            targets = [self.out / UFO_MARK]
        else:
            targets = [self.out]
        if self.sheet in targets:
            raise UsageError(f"{self.sheet} is the place of a drawn glyph. Choose another --specimen.")
        check_outputs([*targets, self.sheet] if self.sheet else targets, inputs, overwrite)

    def write(self, typeface: Typeface) -> None:
        for character, path in with_progress(self.pictures.items(), len(self.pictures), "Writing pictures"):
            write_image(path, typeface.glyphs[character].pixels)
        if not (self.write_font or self.sheet):
            return
        font = typeface.font(self.name, processes=torch.get_num_threads())
        if self.write_font:
            self.write_font(self.out, font)
        if self.sheet:
            own = typeface.plan.own
            write_image(self.sheet, specimen(font, [*typeface.plan.wanted, *own.characters], own))
