"""What a prediction will draw, and from which of the user's references."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from calotype.engine.contract.model import Facts, Model
from calotype.errors import CalotypeError, UsageError
from calotype.media.files.progress import with_progress
from calotype.media.files.typed_paths import typed_path
from calotype.recipes.font.content import PackedGlyphs
from calotype.recipes.font.glyphs.characters import visible_characters
from calotype.recipes.font.glyphs.folders import PictureGlyphs
from calotype.recipes.font.glyphs.rendering import Glyph, GlyphSource, Grey, listed, pixels_of
from calotype.recipes.font.mapping import References, map_by_likeness, read_mapping, spread
from calotype.recipes.font.networks import KINDS
from calotype.recipes.font.opentype.accents import composable
from calotype.recipes.font.painting.faces import ContentFace, nearest_face, usual_characters
from calotype.recipes.font.parts import map_by_parts, read_decomposition, weigh_parts
from calotype.recipes.font.references import Given, open_given, open_references
from calotype.recipes.font.settings import REFERENCES_PER_CHARACTER, FontSettings

log = logging.getLogger(__name__)

_MOST_REFERENCES = 300
_MOST_EXAMPLES = 200


@dataclass
class Plan:
    own: GlyphSource
    guide: GlyphSource
    """The content font."""
    size: int
    fit_steps: int | None = None
    wanted: list[str] = field(default_factory=list)
    content: dict[str, Glyph] = field(default_factory=dict)
    references: dict[str, Glyph] = field(default_factory=dict)
    mapping: References = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    """Files that could not be read."""

    def pictures(self) -> tuple[dict[str, Grey], dict[str, Grey]]:
        """The content glyphs, and the references that the mapping uses."""
        used = dict.fromkeys(name for names in self.mapping.values() for name in names)
        return pixels_of(self.content), {name: self.references[name].pixels for name in used}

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
    *,
    for_font: bool = False,
    fit_steps: int | None = None,
    drop: str = "",
) -> Plan:
    """`for_font` says that the user's own glyphs, and letters composed of them, will join what is drawn.

    Those of `drop` are neither learnt from nor kept.
    """
    is_fitted = KINDS[model.settings.network.kind].is_fitted
    if fit_steps is not None and not is_fitted:
        raise UsageError("This model is not fitted to its references. Leave out --fit-steps.")
    if fit_steps is not None and fit_steps < 0:
        raise UsageError(f"--fit-steps cannot be {fit_steps}. Give 0 or more.")
    has_own_faces = is_fitted and content is None
    guide = ContentFace("sans") if has_own_faces else _open_content(model, content)
    own, faults = open_references(references, guide)
    plan = Plan(own, guide, model.settings.size, fit_steps)
    for fault in faults:
        plan.report(fault)
    dropped = _drop(own, visible_characters(drop)) if drop.strip() else []
    if not own.characters:
        raise _no_usable_glyph(plan)
    if is_fitted:
        plan.references = _read_examples(plan)
    if has_own_faces:
        plan.guide = nearest_face(pixels_of(plan.references))
        log.info("Glyphs are drawn from the content face %s, and so come under its licence, the OFL.", plan.guide.name)
    if text is not None:
        plan.wanted = visible_characters(text)
    elif has_own_faces:
        usual = dict.fromkeys([*usual_characters(own.characters), *dropped])
        plan.wanted = [character for character in usual if character in plan.guide]
    else:
        plan.wanted = sorted(guide.characters)
    plan.content = plan.read(plan.guide, with_progress(plan.wanted, len(plan.wanted), "Reading the content font"))
    _check_coverage(plan, for_font)

    if not is_fitted:
        plan.mapping = _map(plan, model.facts, mapping, decomposition)
        return plan
    if mapping or decomposition:
        log.warning("This model learns from all your glyphs at once, so a mapping or decomposition has no effect.")
    plan.mapping = {character: list(plan.references) for character in plan.content}
    return plan


def _drop(own: GlyphSource, characters: list[str]) -> list[str]:
    if not isinstance(own, PictureGlyphs):
        raise UsageError(f"{own.path} is a font, whose glyphs all stay. Leave out --drop.")
    if absent := [character for character in characters if character not in own]:
        log.warning("There is no glyph of yours to drop for %s.", listed(absent))
    own.drop(characters)
    return characters


def _read_examples(plan: Plan) -> dict[str, Glyph]:
    """The user's glyphs that a model is fitted to: those that the content font has too, if there are any."""
    own = plan.own.characters
    for pool in ([name for name in own if name in plan.guide], own):
        count = min(len(pool), _MOST_EXAMPLES)
        if examples := plan.read(plan.own, [pool[number * len(pool) // count] for number in range(count)]):
            return examples
    raise _no_usable_glyph(plan)


def _map(
    plan: Plan, facts: Facts, mapping: str | Path | Mapping[str, Sequence[str]] | None, decomposition: str | Path | None
) -> References:
    stored = facts.get("_mapping", {})
    given = read_mapping(typed_path(mapping)) if isinstance(mapping, str | Path) else mapping
    known = given or ({} if decomposition else stored)
    needed = dict.fromkeys(name for each in plan.content for name in known.get(each, ()))
    plan.references = plan.read(plan.own, needed)
    chosen = {}
    for character in plan.content:
        names = known.get(character)
        if names and all(name in plan.references for name in names):
            chosen[character] = list(names)
    if rest := [character for character in plan.content if character not in chosen]:
        example = next(iter((given or stored).values()), "")
        count = len(example) or REFERENCES_PER_CHARACTER
        chosen |= _choose(plan, rest, count, facts.get("references", ""), decomposition)
        if given:
            log.warning(
                "Other references stand in for %d character(s) that the mapping lacks, or whose references "
                "are missing: %s",
                len(rest),
                listed(rest),
            )
    return {character: chosen[character] for character in plan.content}


def _open_content(model: Model[FontSettings], content: Given | None) -> GlyphSource:
    if content is not None:
        return open_given(content)
    if not model.facts.get("_content"):
        raise UsageError("This model carries no content font. Give the one it was trained with as --content.")
    return PackedGlyphs(model.facts["_content"], model.facts.get("_content_notices", {}))


def _check_coverage(plan: Plan, for_font: bool) -> None:
    missing = [character for character in plan.wanted if character not in plan.content]
    if for_font:
        supplied = {*plan.read(plan.own, missing), *composable(missing, plan.own)}
        missing = [character for character in missing if character not in supplied]
    if len(missing) == len(plan.wanted):
        raise CalotypeError(
            f"There is nothing to draw: {plan.guide.path} has no glyph for {listed(missing) or 'any character'}. "
            "Check --text, or give a --content font that has them."
        )
    if missing:
        lacking = f"{len(missing)} character(s) that {plan.guide.path} lacks: {listed(missing)}"
        log.warning("Cannot draw %s. Give a --content font that has them.", lacking)


def _no_usable_glyph(plan: Plan) -> CalotypeError:
    advice = "Give photos of sheets, pictures named as 字.png is, or a font."
    return CalotypeError("\n  ".join([f"Found no usable glyph in {plan.own.path}. {advice}", *plan.faults]))


def _choose(plan: Plan, characters: list[str], count: int, usual: str, decomposition: str | Path | None) -> References:
    """Choose among the user's glyphs: by parts, else by likeness in the content font, else in turn."""
    own = plan.own
    pool = [name for name in own.characters if name in plan.guide]
    pool = pool if len(pool) >= count else own.characters
    if len(pool) > _MOST_REFERENCES:
        thinned = pool[:: len(pool) // _MOST_REFERENCES + 1]
        preferred = [name for name in usual if name in own]
        pool = sorted({*thinned, *preferred})
    plan.references |= plan.read(own, [name for name in pool if name not in plan.references])
    pool = [name for name in pool if name in plan.references]
    if not pool:
        raise _no_usable_glyph(plan)
    if decomposition:
        parts = weigh_parts([*characters, *pool], read_decomposition(typed_path(decomposition)))
        return map_by_parts(parts, characters, pool, count)
    plain = plan.read(plan.guide, pool)
    if len(plain) < min(count, len(pool)):
        log.info("The content font lacks the references' characters, so they are spread over the others.")
        return spread(characters, pool, count)
    return map_by_likeness(pixels_of(plan.content | plain), characters, list(plain), count)
