"""The demo's data: Latin, Greek and Cyrillic letters from the fonts that come with matplotlib."""

import string
from pathlib import Path
from shutil import copyfile

from calotype.engine.contract.recipe import Demo
from calotype.recipes.font.corpus import GLYPHS
from calotype.recipes.font.glyphs.folders import METRICS, glyph_file_name
from calotype.recipes.font.preparation import Request, prepare

_CONTENT = "DejaVuSans"
_TRAINING = (
    "DejaVuSans-Bold",
    "DejaVuSans-Oblique",
    "DejaVuSansMono",
    "DejaVuSansMono-Bold",
    "DejaVuSansMono-BoldOblique",
    "DejaVuSerif",
    "DejaVuSerif-Bold",
    "DejaVuSerif-Italic",
    "STIXGeneral",
    "STIXGeneralBolIta",
)
_HELD_OUT = ("DejaVuSans-BoldOblique", "DejaVuSansMono-Oblique", "STIXGeneralBol")
_CHARACTERS = string.ascii_letters + string.digits + "ΓΔΘΛΞΠΣΦΨΩδελμπστφБГДПЗИЛЦЧШЭЮЯжзкэюяÆÐØÞßæøþ£¥€&?"


def make_demo(folder: Path) -> Demo:
    from matplotlib import get_data_path

    def bundled(*names: str) -> list[Path]:
        return [Path(get_data_path()) / "fonts" / "ttf" / f"{name}.ttf" for name in names]

    request = Request(bundled(*_TRAINING), bundled(_CONTENT)[0], bundled(*_HELD_OUT), list(_CHARACTERS), size=64)
    references, _ = prepare(request, folder / "data")
    drawn = folder / "references"
    drawn.mkdir()
    pictures = [glyph_file_name(character, portable=True) for character in references]
    for name in [METRICS, *pictures]:
        copyfile(folder / "data" / GLYPHS / _HELD_OUT[0] / name, drawn / name)
    return Demo(
        folder / "data",
        about=(
            "The fonts are the DejaVu and STIX faces that come with matplotlib. The unseen ones are relatives of "
            "the seen ones, so this shows a change of weight, width and slant, not of a designer's hand."
        ),
        predict=["--references", str(drawn)],
        out="demo.ttf",
    )
