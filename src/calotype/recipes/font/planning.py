"""What a prediction will draw, and from which of the user's references."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from calotype.engine.contract.model import Model
from calotype.errors import CalotypeError, UsageError
from calotype.media.files.finding import warn_of
from calotype.recipes.font.content import PackedGlyphs
from calotype.recipes.font.glyphs.characters import visible_characters
from calotype.recipes.font.glyphs.folders import FolderGlyphs, PictureGlyphs, open_glyphs
from calotype.recipes.font.glyphs.rendering import Glyph, GlyphSource, Grey
from calotype.recipes.font.mapping import References, map_by_likeness, read_mapping, spread
from calotype.recipes.font.parts import map_by_parts, read_decomposition, weigh_parts
from calotype.recipes.font.settings import REFERENCES_PER_CHARACTER, FontSettings

log = logging.getLogger(__name__)

Given = str | Path | Mapping[str, Any]
"""A font file, a folder, or pictures (paths, arrays or PIL images) by character."""

_MOST_REFERENCES = 300


@dataclass
class Plan:
    own: GlyphSource
    guide: GlyphSource
    """The content font."""
    size: int
    content: dict[str, Glyph] = field(default_factory=dict)
    references: dict[str, Glyph] = field(default_factory=dict)
    mapping: References = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    """Files that could not be read."""

    def pictures(self) -> tuple[dict[str, Grey], dict[str, Grey]]:
        """The content glyphs, and the references that the mapping uses."""
        used = dict.fromkeys(name for names in self.mapping.values() for name in names)
        return _pixels(self.content), {name: self.references[name].pixels for name in used}

    def read(self, source: GlyphSource, characters: Iterable[str]) -> dict[str, Glyph]:
        faults: dict[str, str] = {}
        glyphs = source.read(characters, self.size, faults)
        for fault in faults.values():
            self.report(fault)
        return glyphs

    def report(self, fault: str) -> None:
        if fault not in self.faults:
            log.warning("%s", fault)
            self.faults.append(fault)


def make_plan(
    model: Model[FontSettings],
    references: Given,
    text: str | None = None,
    content: Given | None = None,
    mapping: str | Path | Mapping[str, Sequence[str]] | None = None,
    decomposition: str | Path | None = None,
) -> Plan:
    if content is None and not model.facts.get("_content"):
        raise UsageError("This model carries no content font. Give the one it was trained with as --content.")
    guide = PackedGlyphs(model.facts["_content"]) if content is None else _open(content)
    plan = Plan(_open(references, guide), guide, model.settings.size)
    wanted = sorted(guide.characters) if text is None else visible_characters(text)
    plan.content = plan.read(guide, wanted)
    if not plan.content:
        raise CalotypeError(
            f"There is nothing to draw: {guide.path} has no glyph for {listed(wanted) or 'any character'}. "
            "Check --text, or give a --content font that has them."
        )
    if missing := [character for character in wanted if character not in plan.content]:
        lacking = f"{len(missing)} character(s) that {guide.path} lacks: {''.join(missing)}"
        log.warning("Cannot draw %s. Give a --content font that has them.", lacking)

    stored = model.facts.get("_mapping", {})
    given = read_mapping(Path(mapping)) if isinstance(mapping, str | Path) else mapping
    known = given or ({} if decomposition else stored)
    plan.references = plan.read(plan.own, dict.fromkeys(name for each in plan.content for name in known.get(each, ())))
    chosen = {
        character: list(known[character])
        for character in plan.content
        if known.get(character) and all(name in plan.references for name in known[character])
    }
    if rest := [character for character in plan.content if character not in chosen]:
        count = len(next(iter((given or stored).values()), "")) or REFERENCES_PER_CHARACTER
        chosen |= _choose(plan, rest, count, model.facts.get("references", ""), decomposition)
        if given:
            log.warning(
                "Other references stand in for %d character(s) that the mapping lacks, or whose references "
                "are missing: %s",
                len(rest),
                listed(rest),
            )
    plan.mapping = {character: chosen[character] for character in plan.content}
    return plan


def listed(characters: Sequence[str]) -> str:
    return "".join(characters[:200]) + "..." * (len(characters) > 200)


def _open(given: Given, guide: GlyphSource | None = None) -> GlyphSource:
    if isinstance(given, Mapping):
        if wrong := [key for key in given if not (isinstance(key, str) and len(key) == 1)]:
            raise UsageError(f"Give each picture under its one character, not under {wrong[0]!r}.")
        return PictureGlyphs(given, guide)
    source = open_glyphs(given, guide)
    if not isinstance(source, FolderGlyphs):
        return source
    if guide and source.skipped and not source.characters:
        log.warning("No picture in %s is named after its character, as 字.png is, so they give only the style.", given)
        unnamed = PictureGlyphs({str(path): path for path, _ in source.skipped if not path.is_dir()}, guide)
        unnamed.path = source.path
        return unnamed
    warn_of(source.skipped)
    return source


def _choose(plan: Plan, characters: list[str], count: int, usual: str, decomposition: str | Path | None) -> References:
    """Choose among the user's glyphs: by parts, else by likeness in the content font, else in turn."""
    own = plan.own
    pool = [name for name in own.characters if name in plan.guide]
    pool = pool if len(pool) >= count else own.characters
    if len(pool) > _MOST_REFERENCES:
        pool = sorted({*pool[:: len(pool) // _MOST_REFERENCES + 1], *(name for name in usual if name in own)})
    plan.references |= plan.read(own, [name for name in pool if name not in plan.references])
    if not (pool := [name for name in pool if name in plan.references]):
        raise CalotypeError(f"Found no usable glyph in {own.path}. Give pictures named as 字.png is, or a font.")
    if decomposition:
        parts = weigh_parts([*characters, *pool], read_decomposition(Path(decomposition)))
        return map_by_parts(parts, characters, pool, count)
    plain = plan.read(plan.guide, pool)
    if len(plain) < min(count, len(pool)):
        log.info("The content font lacks the references' characters, so they are spread over the others.")
        return spread(characters, pool, count)
    return map_by_likeness(_pixels(plan.content | plain), characters, list(plain), count)


def _pixels(glyphs: Mapping[str, Glyph]) -> dict[str, Grey]:
    return {name: glyph.pixels for name, glyph in glyphs.items()}
