"""Carrying a clip's chapters into a new file."""

from fractions import Fraction
from pathlib import Path
from typing import Any

from calotype.media.video.decoding import open_container


def copy_chapters(source: Path, zero: Fraction, output: Any) -> None:
    """`zero` is the moment, on the source's clock, at which `output` begins."""
    with open_container(source) as container:
        chapters = container.chapters()
    for chapter in chapters:
        shift = round(zero / chapter["time_base"])
        for edge in ("start", "end"):
            chapter[edge] = max(chapter[edge] - shift, 0)
    output.set_chapters(chapters)
