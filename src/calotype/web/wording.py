"""The command line's messages, put in the terms of a page."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

_FLAG = re.compile(r"(?<![^\s(])--[a-z][a-z-]*(?=$|[\s,:)]|\.(?!\w))")
_ONLY_IN_A_TERMINAL = re.compile(r"\b[Aa] \.(mkv|npy)\b|`calotype ")


def for_the_page(message: str, folder: Path, labels: Mapping[str, str]) -> str:
    """Files go by their names and flags by their fields' `labels`. Advice that no field can follow is left out."""
    cause, *advice = re.split(r"(?<=\.) (?=[A-Z`])", message)
    useful = [
        each for each in advice if labels.keys() >= set(_FLAG.findall(each)) and not _ONLY_IN_A_TERMINAL.search(each)
    ]
    message = _FLAG.sub(
        lambda flag: f"“{labels[flag[0]]}”" if flag[0] in labels else flag[0], " ".join([cause, *useful])
    )
    inside = re.escape(f"{folder}{os.sep}") + r"\w+"
    return re.sub(inside, "the upload", re.sub(inside + re.escape(os.sep), "", message))
