"""The files that a font is saved as."""

import io
import tempfile
from pathlib import Path

from fontTools.ttLib import TTFont

from calotype.atomic import atomic_path, remove, write_bytes

UFO_MARK = "metainfo.plist"
"""Every UFO folder holds this file."""


def _write_woff2(path: Path, truetype: bytes) -> None:
    font, stream = TTFont(io.BytesIO(truetype)), io.BytesIO()
    font.flavor = "woff2"
    font.save(stream)
    write_bytes(path, stream.getvalue())


def _write_ufo(path: Path, truetype: bytes) -> None:
    from extractor import extractUFO
    from ufoLib2 import Font

    source = Font()
    with tempfile.TemporaryDirectory() as folder:
        compiled = Path(folder) / "font.ttf"
        compiled.write_bytes(truetype)
        extractUFO(str(compiled), source, doFeatures=False)
    with atomic_path(path) as partial:
        source.save(partial)
        remove(path)  # A folder cannot be renamed over one that holds files.


WRITERS = {".ttf": write_bytes, ".woff2": _write_woff2, ".ufo": _write_ufo}
"""By suffix, what saves the bytes of a TrueType font at a path."""
