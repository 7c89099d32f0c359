"""From font files or folders of pictures to a data set with its references and its mapping."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from calotype.engine.contract.splits import hold_out
from calotype.engine.storage.prepared_data import preparing
from calotype.errors import CalotypeError
from calotype.media.files.finding import FONT_SUFFIXES, IMAGE_SUFFIXES, Skipped, comparable, find_files, warn_of
from calotype.recipes.font.corpus import GLYPHS, MAPPING, Manifest
from calotype.recipes.font.glyphs.folders import (
    FolderGlyphs,
    named_character,
    open_glyphs,
    png_bytes,
    write_glyph_folder,
)
from calotype.recipes.font.glyphs.font_file import count_faces
from calotype.recipes.font.glyphs.rendering import FontGlyphs, Glyph, GlyphSource, listed
from calotype.recipes.font.glyphs.specimens import glyph_table
from calotype.recipes.font.mapping import References, choose_by_likeness, dump_mapping, map_by_likeness
from calotype.recipes.font.parts import choose_by_parts, map_by_parts, read_decomposition, weigh_parts
from calotype.recipes.font.settings import REFERENCE_SET, REFERENCES_PER_CHARACTER, reference_count

log = logging.getLogger(__name__)

_UNSEEN_EVERY = 5
_HELD_OUT_SHARE = 0.1


@dataclass(frozen=True)
class Request:
    sources: Sequence[Path]
    content: Path
    holdout: Sequence[Path] = ()
    characters: Sequence[str] | None = None
    unseen: Sequence[str] | None = None
    decomposition: Path | None = None
    size: int = 128


def prepare(request: Request, out: Path, *, overwrite: bool = False) -> tuple[list[str], list[str]]:
    """Write the data set. Return the characters that a designer should draw, and the files that failed."""
    table = read_decomposition(request.decomposition) if request.decomposition else None
    failures: list[str] = []
    guide = open_glyphs(request.content)
    training, held = _open_fonts(request, guide, failures)

    def is_in_training(character: str) -> bool:
        return any(character in font for font in training)

    wanted = request.characters or filter(is_in_training, guide.characters)
    content = _read(guide, list(dict.fromkeys([*wanted, *(request.unseen or ())])), request.size, failures)
    unseen = set(list(content)[_UNSEEN_EVERY - 1 :: _UNSEEN_EVERY] if request.unseen is None else request.unseen)
    seen = [character for character in content if character not in unseen]
    if len(seen) < 2:
        raise CalotypeError(
            f"The content font {guide.path} has {len(seen)} of the characters to train on, and at least 2 are "
            "needed. Choose another --content, or other --characters."
        )
    inputs = [request.content, *request.sources, *request.holdout]
    with preparing(out, "font", sources=inputs, overwrite=overwrite) as (folder, manifest):
        names: dict[GlyphSource, str] = {}
        coverage = Counter[str]()
        for font in [guide, *training, *held]:
            glyphs = content if font is guide else _read(font, list(content), request.size, failures)
            if glyphs:
                names[font] = _distinct_name(font, list(names.values()))
                write_glyph_folder(folder / GLYPHS / names[font], glyphs)
                coverage.update(glyphs.keys())
        if not any(font in names for font in training):
            raise CalotypeError("No font to train on has any of the characters. Check the fonts and --characters.")
        references, mapping = _references(content, _best_covered(seen, coverage), table)
        (folder / MAPPING).write_text(dump_mapping(mapping), "utf-8")
        (folder / "references.txt").write_text("".join(references) + "\n", "utf-8")
        (folder / "references.png").write_bytes(png_bytes(glyph_table([content[each].pixels for each in references])))
        written = Manifest(
            content=names[guide],
            seen_fonts=[names[font] for font in [guide, *training] if font in names],
            unseen_fonts=[names[font] for font in held if font in names],
            seen_characters="".join(seen),
            unseen_characters="".join(character for character in content if character in unseen),
            content_notices=guide.notices,
        )
        manifest |= written.model_dump()
    log.info(
        "Fonts: %d seen, %d unseen. Characters: %d seen, %d unseen.",
        len(written.seen_fonts),
        len(written.unseen_fonts),
        len(seen),
        len(written.unseen_characters),
    )
    return references, failures


def _open_fonts(
    request: Request, guide: GlyphSource, failures: list[str]
) -> tuple[list[GlyphSource], list[GlyphSource]]:
    """The fonts to train on and those held out. A font that is named twice counts once."""
    taken = {_identity(guide)}

    def opened(sources: Sequence[Path]) -> Iterator[GlyphSource]:
        for path in (path for source in sources for path in _fonts_in(source)):
            try:
                font = open_glyphs(path, guide)
            except CalotypeError as error:
                if path in sources:
                    raise
                failures.append(str(error))
                continue
            if isinstance(font, FontGlyphs) and path == font.path and (faces := count_faces(path)) > 1:
                log.info("%s has %d faces, and the first is used. Name another as %s#1.", path, faces, path.name)
            if _identity(font) not in taken:
                taken.add(_identity(font))
                yield font

    held, training = list(opened(request.holdout)), list(opened(request.sources))
    if request.holdout and not held:
        raise CalotypeError("--holdout gives no usable font other than the content font. Name another.")
    if not held:
        training, held = hold_out(training, _HELD_OUT_SHARE)
        log.info("Held out for testing: %s.", ", ".join(font.path.name for font in held) or "no font")
    if not training:
        raise CalotypeError("No font is left to train on. Give some besides --content and --holdout.")
    return training, held


def _fonts_in(source: Path) -> list[Path]:
    """A folder's font files, and each folder in it that holds pictures."""
    if not source.is_dir():
        return [source]
    files = find_files(source, FONT_SUFFIXES | IMAGE_SUFFIXES)
    fonts = [path for path in files if path.suffix.lower() in FONT_SUFFIXES]
    pictures = [path for path in files if path.suffix.lower() in IMAGE_SUFFIXES]
    folders = dict.fromkeys(path.parent for path in pictures if named_character(path.stem))
    fonts += [folder for folder in folders if folder.parent not in folders]
    unnamed = dict.fromkeys(path.parent for path in pictures if path.parent not in folders)
    warn_of(Skipped(folder, "none of its pictures is named after a character, as 字.png is") for folder in unnamed)
    if not fonts:
        raise CalotypeError(f"Found no font files and no pictures of glyphs in {source}. Check the path.")
    return fonts


def _identity(font: GlyphSource) -> tuple[Path, int]:
    return font.path.resolve(), font.face.index if isinstance(font, FontGlyphs) else 0


def _read(font: GlyphSource, characters: list[str], size: int, failures: list[str]) -> dict[str, Glyph]:
    faults: dict[str, str] = {}
    glyphs = font.read(characters, size, faults)
    failures += faults.values()
    warn_of(font.skipped if isinstance(font, FolderGlyphs) else ())
    if lacking := [character for character in characters if character not in glyphs]:
        log.warning(
            "%s has no usable glyph for %d of %d characters: %s",
            font.path,
            len(lacking),
            len(characters),
            listed(lacking),
        )
    return glyphs


def _distinct_name(font: GlyphSource, taken: list[str]) -> str:
    stem = (font.path.stem if isinstance(font, FontGlyphs) else font.name).strip(". ").replace("\\", "_") or "font"
    names = (f"{stem}-{number}" if number > 1 else stem for number in range(1, len(taken) + 2))
    return next(name for name in names if comparable(name) not in map(comparable, taken))


def _best_covered(seen: list[str], coverage: Counter[str]) -> list[str]:
    """Candidates for references. A font that lacked one would lose every character that is mapped to it."""
    counts = sorted((coverage[character] for character in seen), reverse=True)
    least = counts[min(reference_count(len(seen)), len(seen)) - 1]
    return [character for character in seen if coverage[character] >= least]


def _references(
    content: dict[str, Glyph], candidates: list[str], table: dict[str, list[str]] | None
) -> tuple[list[str], References]:
    characters = list(content)
    if table is None:
        pictures = {character: glyph.pixels for character, glyph in content.items()}
        references = choose_by_likeness(pictures, candidates, reference_count(len(content)))
        return references, map_by_likeness(pictures, characters, references, REFERENCES_PER_CHARACTER)
    if unknown := [character for character in characters if character not in table]:
        log.warning("The decomposition lacks %d character(s): %s", len(unknown), listed(unknown))
    parts = weigh_parts(characters, table)
    references = choose_by_parts(parts, candidates, REFERENCE_SET)
    return references, map_by_parts(parts, characters, references, REFERENCES_PER_CHARACTER)
