"""Cut the default font model's content faces out of Debian 12's fonts: python scripts/font_content.py [FONTS]

FONTS is /usr/share/fonts unless it is given. It needs the packages fonts-noto-cjk, fonts-lxgw-wenkai, fonts-klee and
libharfbuzz-bin. Each style gets one file with every named set, and one with the Japanese forms that differ from those.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from fontTools.ttLib import TTFont

from calotype.recipes.font.glyphs.character_sets import SETS
from calotype.recipes.font.glyphs.font_file import open_face
from calotype.recipes.font.glyphs.rendering import FontGlyphs

OUT = Path(__file__).parents[1] / "src/calotype/recipes/font/faces"
SOURCES = {
    "sans": ("opentype/noto/NotoSansCJK-Regular.ttc#2", "opentype/noto/NotoSansCJK-Regular.ttc#0"),
    "serif": ("opentype/noto/NotoSerifCJK-Regular.ttc#2", "opentype/noto/NotoSerifCJK-Regular.ttc#0"),
    "kai": ("truetype/lxgw-wenkai/LXGWWenKai-Regular.ttf", "truetype/klee/KleeOne-SemiBold.ttf"),
}
NOTICES = "0,13,14"  # No other name is kept, since the OFL reserves some for the unchanged fonts.
LEAST_DIFFERENCE = 0.02  # Of a glyph's ink.


def differing(chinese: FontGlyphs, japanese: FontGlyphs) -> str:
    characters = ""
    for character, glyph in japanese.read(SETS["jis-1"](), 128, {}).items():
        other = chinese.glyph(character, 128) if character in chinese else None
        changed = np.abs(glyph.pixels.astype(int) - (other.pixels if other else 255)) > 200
        if changed.sum() > LEAST_DIFFERENCE * (glyph.pixels < 128).sum():
            characters += character
    return characters


def cut(source: FontGlyphs, characters: str, name: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        text, subset = Path(folder, "characters.txt"), Path(folder, "subset")
        text.write_text(characters, "utf-8")
        options = [f"--face-index={source.face.index}", f"--text-file={text}", f"--name-IDs={NOTICES}"]
        options += ["--no-hinting", "--desubroutinize", "--layout-features=", "--drop-tables+=GSUB,GPOS,GDEF,BASE"]
        subprocess.run(["hb-subset", *options, f"--output-file={subset}", source.path], check=True)
        font = TTFont(subset, recalcBBoxes=False, recalcTimestamp=False)
        font["name"].setName(f"calotype {name}", 1, 3, 1, 0x409)
        font.flavor = "woff2"
        font.save(OUT / f"{name}.woff2")


if __name__ == "__main__":
    root = Path(sys.argv[1] if sys.argv[1:] else "/usr/share/fonts")
    everything = "".join(characters() for characters in SETS.values())
    for style, files in SOURCES.items():
        chinese, japanese = (FontGlyphs(open_face(root / file)) for file in files)
        cut(chinese, everything, style)
        cut(japanese, differing(chinese, japanese), f"{style}-japanese")
