"""What a driver lends to a portrait, and how much of it. The command line needs this without torch."""

from typing import NamedTuple

from calotype.errors import UsageError

MODES = ("expression", "pose", "both")
GREATEST_STRENGTH = 2.0


class Manner(NamedTuple):
    """The strengths of both parts, of which 0 leaves the source's own."""

    expression: float = 1.0
    pose: float = 1.0
    relative: bool = False


def choose_manner(
    mode: str, *, separate_pose: bool, relative: bool, expression_strength: float, pose_strength: float
) -> Manner:
    if mode not in MODES:
        raise UsageError(f"Unknown mode {mode!r}. Use expression, pose or both.")
    if separate_pose and mode != "both":
        raise UsageError(f"The mode {mode} takes one driver. Leave out the pose driver, or use the mode both.")
    for part, strength in (("expression", expression_strength), ("pose", pose_strength)):
        if not 0 <= strength <= GREATEST_STRENGTH:
            raise UsageError(f"The {part} strength should be from 0 to {GREATEST_STRENGTH:g}, not {strength:g}.")
    return Manner(0 if mode == "pose" else expression_strength, 0 if mode == "expression" else pose_strength, relative)
