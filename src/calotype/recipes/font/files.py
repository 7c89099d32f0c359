"""Where `predict` writes: a font file or a folder of pictures, and a specimen sheet."""

from pathlib import Path

from calotype.atomic import write_bytes
from calotype.errors import UsageError
from calotype.media.files.finding import FONT_SUFFIXES, IMAGE_SUFFIXES, WRITTEN_IMAGE_SUFFIXES
from calotype.media.files.outputs import check_outputs
from calotype.media.images import write_image
from calotype.recipes.font.glyphs.folders import PictureGlyphs, glyph_file_name, ignores_case
from calotype.recipes.font.glyphs.specimens import specimen
from calotype.recipes.font.planning import Plan
from calotype.recipes.font.typeface import Typeface

_LONGEST_NAME = 63


class Results:
    """Checks every output when it is made, which is before anything is drawn."""

    def __init__(self, plan: Plan, out: Path, sheet: Path | None, name: str | None, *, overwrite: bool) -> None:
        suffix = "" if out.is_dir() else out.suffix.lower()
        if suffix != ".ttf" and suffix in FONT_SUFFIXES | IMAGE_SUFFIXES | {".woff2"}:
            raise UsageError(f"Cannot write {out}. Give --out a .ttf file, or a folder for the pictures.")
        if sheet and sheet.suffix.lower() not in WRITTEN_IMAGE_SUFFIXES:
            raise UsageError(f"Cannot write a specimen as {sheet}. Give a name that ends in .png.")
        self.name = out.stem[:_LONGEST_NAME].strip() or "Untitled" if name is None else name.strip()
        if not (0 < len(self.name) <= _LONGEST_NAME and self.name.isprintable()):
            raise UsageError(f"A font cannot be named {self.name!r}. Give --name 1 to {_LONGEST_NAME} characters.")
        self.font, self.sheet = out if suffix == ".ttf" else None, sheet
        portable = not self.font and ignores_case(out)
        self.pictures = {each: out / glyph_file_name(each, portable=portable) for each in plan.mapping if not self.font}
        targets = [path for path in (self.font, sheet, *self.pictures.values()) if path]
        if len(set(targets)) < len(targets):
            raise UsageError(f"{sheet} is the place of a drawn glyph. Choose another --specimen.")
        inputs = [source.path for source in (plan.own, plan.guide) if source.path.is_file()]
        for source in (plan.own, plan.guide):
            inputs += source.pictures.values() if isinstance(source, PictureGlyphs) else ()
        check_outputs(targets, inputs, overwrite)

    def write(self, typeface: Typeface) -> None:
        for character, path in self.pictures.items():
            write_image(path, typeface.glyphs[character].pixels)
        font = typeface.font(self.name) if self.font or self.sheet else b""
        if self.font:
            write_bytes(self.font, font)
        if self.sheet:
            shown = list(typeface.glyphs)
            write_image(self.sheet, specimen(font, shown, typeface.plan.read(typeface.plan.own, shown)))
