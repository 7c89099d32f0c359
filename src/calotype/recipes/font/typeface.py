"""Drawn glyphs, spaced like the user's own, and the font that they make together."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import median

from calotype.errors import CalotypeError
from calotype.recipes.font.glyphs.folders import PictureGlyphs
from calotype.recipes.font.glyphs.rendering import (
    BASELINE,
    FontGlyphs,
    Glyph,
    Grey,
    Placement,
    ink_box,
    is_ideograph,
    is_wide,
    listed,
)
from calotype.recipes.font.opentype.accents import USUAL_ACCENTED
from calotype.recipes.font.opentype.building import Contents, build_font
from calotype.recipes.font.planning import Plan

log = logging.getLogger(__name__)

_FEWEST_FOR_MONOSPACE = 8
_MOST_MEASURED = 64


@dataclass(frozen=True)
class Spacing:
    """How the user's font differs from the content font, in shares of a picture's side."""

    wide_advance: float | None = None
    narrow_advance: float | None = None
    """Only a monospaced font has one."""
    bearing: float = 0.0
    ideograph_baseline: float = 0.0

    def place(self, character: str, pixels: Grey, content: Glyph) -> Placement:
        origin, baseline, advance = content.placement
        box, plain = ink_box(pixels), ink_box(content.pixels)
        fixed = (self.wide_advance or advance) if is_wide(character) else self.narrow_advance
        if fixed and advance:
            origin, advance = origin + (advance - fixed) / 2, fixed
            if box and plain and not is_ideograph(character):  # The content's 。 is centred; a drawn one need not be.
                origin += box.centre[0] - plain.centre[0]
        elif advance and box and plain:  # Combining marks have no advance.
            origin += box.left - plain.left - self.bearing
            advance += (box.right - box.left) - (plain.right - plain.left) + 2 * self.bearing
        baseline += self.ideograph_baseline if is_ideograph(character) else 0
        # On whole pixels, the font shows at the model's size exactly what was drawn.
        side = len(pixels)
        return Placement(round(origin * side) / side, round(baseline * side) / side, advance)


def measure_spacing(own: Mapping[str, Glyph], content: Mapping[str, Glyph]) -> Spacing:
    def bearing(glyph: Glyph) -> float:
        box = ink_box(glyph.pixels)
        return (glyph.placement.advance - (box.right - box.left if box else 0)) / 2

    wide = [glyph.placement.advance for character, glyph in own.items() if is_wide(character)]
    narrow = [
        glyph.placement.advance for character, glyph in own.items() if character.isalpha() and not is_wide(character)
    ]
    bearings = [bearing(own[each]) - bearing(content[each]) for each in own if each in content and not is_wide(each)]
    baselines = [
        glyph.placement.baseline - (content[character].placement.baseline if character in content else BASELINE)
        for character, glyph in own.items()
        if is_ideograph(character)
    ]
    monospaced = len(narrow) >= _FEWEST_FOR_MONOSPACE and len(set(narrow)) == 1
    return Spacing(
        median(wide) if wide else None,
        narrow[0] if monospaced else None,
        median(bearings or [0.0]),
        median(baselines or [0.0]),
    )


class Typeface:
    def __init__(self, plan: Plan, drawn: Mapping[str, Grey]) -> None:
        self.plan = plan
        placed = list(plan.own.placements) if isinstance(plan.own, PictureGlyphs) else plan.own.characters
        placed = [character for character in placed if character in plan.guide] or placed
        measured = plan.read(plan.own, placed[:: len(placed) // _MOST_MEASURED + 1])
        self.spacing = measure_spacing(measured, plan.read(plan.guide, measured))
        self.glyphs = {
            character: Glyph(pixels, self.spacing.place(character, pixels, plan.content[character]))
            for character, pixels in drawn.items()
        }
        self.blank = [character for character, pixels in drawn.items() if pixels.min() > 127]
        if self.blank:
            log.warning("The model drew nothing for %d character(s): %s", len(self.blank), listed(self.blank))

    def font(self, name: str, processes: int = 1) -> bytes:
        """A TrueType file in which the user's own glyphs win over drawn ones."""
        plan, blank = self.plan, set(self.blank)
        drawn = {character: glyph for character, glyph in self.glyphs.items() if character not in blank}
        contents = Contents(
            drawn=drawn,
            own_pictures=self._own_pictures(plan.own) if isinstance(plan.own, PictureGlyphs) else {},
            own_font=plan.own.face if isinstance(plan.own, FontGlyphs) else None,
            accented=list(dict.fromkeys([*USUAL_ACCENTED, *plan.wanted])),
            notices=[plan.own.notices, plan.guide.notices if drawn else {}],
        )
        return build_font(name, contents, processes)

    def _own_pictures(self, own: PictureGlyphs) -> dict[str, Glyph]:
        named = [character for character in own.characters if len(character) == 1]
        content, glyphs = self.plan.read(self.plan.guide, named), {}
        for character in named:
            try:
                glyph = own.glyph(character, self.plan.size, detailed=True)
            except CalotypeError as error:
                self.plan.report(str(error))
                continue
            if not glyph or glyph.pixels.min() > 127:
                log.warning("Your picture of %s is blank, and is left out of the font.", character)
            elif character in content and character not in own.placements:
                placement = self.spacing.place(character, glyph.pixels, content[character])
                glyphs[character] = Glyph(glyph.pixels, placement)
            else:
                glyphs[character] = glyph
        if guessed := [character for character in glyphs if character in own.unscaled]:
            log.warning("The size of your %s is a guess. A sheet, or a --content font, would tell it.", listed(guessed))
        return glyphs
