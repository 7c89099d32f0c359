"""The two layouts of training data: what `prepare` writes, and the original's LMDB with its JSON files."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, ValidationError

from calotype.engine.storage.prepared_data import MANIFEST, read_manifest
from calotype.errors import CalotypeError
from calotype.media.files.finding import Skipped, inside
from calotype.media.files.lmdb import Database
from calotype.media.images import decode_grey, survey_images
from calotype.media.text.yaml_json import read_json
from calotype.recipes.font.glyphs.folders import FolderGlyphs
from calotype.recipes.font.glyphs.font_file import Notices
from calotype.recipes.font.glyphs.rendering import Glyph, GlyphSource, guess_placement, ink_box, resized
from calotype.recipes.font.mapping import (
    References,
    choose_by_likeness,
    code_point,
    map_by_likeness,
    parse_character,
    read_mapping,
)
from calotype.recipes.font.settings import REFERENCES_PER_CHARACTER, DataSettings, reference_count

log = logging.getLogger(__name__)

MAPPING = "cr_mapping.json"
GLYPHS = "glyphs"

T = TypeVar("T", bound=BaseModel)


@dataclass
class Corpus:
    """Unseen fonts and characters are the test split."""

    fonts: Mapping[str, GlyphSource]
    content: str
    training: dict[str, list[str]]
    """The characters that each seen font may be trained on."""
    unseen_fonts: list[str]
    seen: list[str]
    unseen: list[str]
    mapping: References
    skipped: list[Skipped] = field(default_factory=list)
    content_notices: Notices = field(default_factory=dict)


class Manifest(BaseModel):
    content: str
    seen_fonts: list[str]
    unseen_fonts: list[str]
    seen_characters: str
    unseen_characters: str
    content_notices: Notices = {}


class _Splits(BaseModel):
    unseen_fonts: list[str]
    seen_unis: list[str]
    unseen_unis: list[str]


class _Meta(BaseModel):
    train: Annotated[dict[str, list[str]], Field(min_length=1)]
    avail: dict[str, list[str]]
    valid: _Splits


class _DatabaseGlyphs(GlyphSource):
    def __init__(self, database: Database, name: str, keys: dict[str, str]) -> None:
        self.database, self.name, self.path = database, name, database.path
        self.keys, self.characters = keys, list(keys)

    def glyph(self, character: str, size: int) -> Glyph | None:
        key = self.keys[character]
        pixels = resized(decode_grey(self.database.get(key) or b"", f"{key} in {self.path}"), size)
        box = ink_box(pixels)
        return Glyph(pixels, guess_placement(character, box)) if box else None


def open_corpus(root: Path, settings: DataSettings) -> Corpus:
    manifest = read_manifest(root, "font")
    corpus = _original(root, settings) if manifest is None else _prepared(root, manifest, settings)
    lengths = {len(references) for references in corpus.mapping.values()}
    if len(lengths) > 1:
        raise CalotypeError(
            f"The mapping for {root} gives characters from {min(lengths)} to {max(lengths)} references. "
            "Give each the same number; repeats are allowed."
        )
    return corpus


def _prepared(root: Path, found: dict[str, Any], settings: DataSettings) -> Corpus:
    manifest = _checked(Manifest, found, root / MANIFEST)
    fonts, skipped = {}, []
    for name in dict.fromkeys([manifest.content, *manifest.seen_fonts, *manifest.unseen_fonts]):
        folder = fonts[name] = FolderGlyphs(inside(root / GLYPHS, name))
        readable, unreadable = survey_images(folder.pictures.values())
        folder.characters = [character for character, path in folder.pictures.items() if path in readable]
        skipped += folder.skipped + unreadable
    seen, unseen = list(manifest.seen_characters), list(manifest.unseen_characters)
    training = {}
    for name in manifest.seen_fonts:
        training[name] = [character for character in seen if character in fonts[name]]
    mapping = read_mapping(root / (settings.mapping or MAPPING))
    content = _content_name(settings.content_font or manifest.content, fonts, root)
    notices = manifest.content_notices if content == manifest.content else {}
    return Corpus(fonts, content, training, manifest.unseen_fonts, seen, unseen, mapping, skipped, notices)


def _original(root: Path, settings: DataSettings) -> Corpus:
    homes = [root, *sorted(root.iterdir())] if root.is_dir() else []
    homes = [home for home in homes if (home / "meta/train.json").is_file() and (home / "lmdb").is_dir()]
    if len(homes) != 1:
        raise CalotypeError(
            f"{root} should be a folder that `calotype prepare font` wrote, or hold one of the original's "
            "data sets (lmdb/ and meta/train.json). Prepare your fonts first, or check --data."
        )
    file, database = homes[0] / "meta/train.json", Database(homes[0] / "lmdb")
    meta, stored = _checked(_Meta, read_json(file), file), set(database.keys())

    def characters(items: list[str]) -> list[str]:
        return [parse_character(item, file) for item in items]

    fonts, skipped = {}, []
    for name in dict.fromkeys([*meta.train, *meta.valid.unseen_fonts, *meta.avail]):
        items = meta.avail.get(name, [])
        keys = {}
        for character, item in zip(characters(items), items, strict=True):
            # Korean and Thai data sets name their characters literally.
            spellings = (f"{name}_{item}", f"{name}_{code_point(character)}")
            if found := [key for key in spellings if key in stored]:
                keys[character] = found[0]
            else:
                skipped.append(Skipped(database.path, f"it lacks {name}_{item}, which {file.name} lists"))
        fonts[name] = _DatabaseGlyphs(database, name, keys)
    content = _content_name(settings.content_font or _noted_content(file.parent), fonts, root)
    seen, unseen = characters(meta.valid.seen_unis), characters(meta.valid.unseen_unis)
    training = {name: characters(items) for name, items in meta.train.items()}
    mapping = _original_mapping(root, homes[0], settings) or _likeness(fonts[content], seen, unseen)
    return Corpus(fonts, content, training, meta.valid.unseen_fonts, seen, unseen, mapping, skipped)


def _original_mapping(root: Path, home: Path, settings: DataSettings) -> References | None:
    if settings.mapping:
        return read_mapping(root / settings.mapping)
    for path in (folder / MAPPING for folder in (home, home / "meta", home.resolve().parent)):
        if path.is_file():
            log.info("The mapping is %s.", path)
            return read_mapping(path)
    log.warning(
        "There is no %s in %s, so references are chosen by likeness. Name yours with --set data.mapping=FILE.",
        MAPPING,
        root,
    )
    return None


def _likeness(source: GlyphSource, seen: list[str], unseen: list[str]) -> References:
    content = {key: glyph.pixels for key, glyph in source.read(seen + unseen, 64, {}).items()}
    candidates = [character for character in seen if character in content]
    if not candidates:
        raise CalotypeError(f"The content font {source.name} has none of the seen characters. Choose another.")
    references = choose_by_likeness(content, candidates, reference_count(len(content)))
    return map_by_likeness(content, list(content), references, REFERENCES_PER_CHARACTER)


def _noted_content(meta: Path) -> str | None:
    """The original's builder does not mark the content font, but it notes each font's folder."""
    path = meta / "trainset_ori_meta.json"
    notes = read_json(path) if path.is_file() else None
    entries = notes.items() if isinstance(notes, dict) else ()
    names = [name for name, entry in entries if isinstance(entry, dict) and "content" in str(entry.get("path"))]
    if len(names) != 1:
        return None
    log.info("The content font is %s, going by its folder in %s.", names[0], path.name)
    return str(names[0])


def _content_name(name: str | None, fonts: Mapping[str, GlyphSource], root: Path) -> str:
    if name is None or name not in fonts:
        cause = "does not say which is the content font" if name is None else f"has no font {name}"
        raise CalotypeError(
            f"{root} {cause}. Name one with --set data.content_font=NAME: {', '.join(list(fonts)[:20])}."
        )
    return name


def _checked(schema: type[T], content: Any, path: Path) -> T:
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"])) or "the top"
        raise CalotypeError(f"{path} is wrong at {place}: {problem['msg']}. Build the data again.") from None
