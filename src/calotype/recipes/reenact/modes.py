"""What a driver lends to a portrait. The command line needs this without torch."""

from calotype.errors import UsageError

MODES = ("expression", "pose", "both")


def check_mode(mode: str, *, separate_pose: bool) -> None:
    if mode not in MODES:
        raise UsageError(f"Unknown mode {mode!r}. Use expression, pose or both.")
    if separate_pose and mode != "both":
        raise UsageError(f"The mode {mode} takes one driver. Leave out the pose driver, or use the mode both.")
