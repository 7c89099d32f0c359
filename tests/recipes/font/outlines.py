"""Looking into fonts."""

import io
import subprocess

import numpy as np
import ots
from fontTools.subset import Subsetter
from fontTools.ttLib import TTFont
from PIL import Image, ImageDraw, ImageFont


def iou(first, second):
    return ((first < 128) & (second < 128)).sum() / ((first < 128) | (second < 128)).sum()


def freetype(font, character, glyph):
    """The character as FreeType draws it, in the glyph's frame."""
    side, (origin, baseline, _) = len(glyph.pixels), glyph.placement
    page, face = Image.new("L", (side, side), 255), ImageFont.truetype(io.BytesIO(font), side * glyph.em)
    ImageDraw.Draw(page).text((origin * side, baseline * side), character, 0, face, "ls")
    return np.asarray(page)


def outline(tables, character):
    return tables["glyf"][tables.getBestCmap()[ord(character)]]


def subset(path, text, folder):
    font, subsetter = TTFont(path), Subsetter()
    subsetter.populate(text=text)
    subsetter.subset(font)
    font.save(folder / "partial.ttf")
    return folder / "partial.ttf"


def assert_sanitary(font, tmp_path):
    (tmp_path / "checked.ttf").write_bytes(font)
    result = ots.sanitize(str(tmp_path / "checked.ttf"), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert result.returncode == 0 and "WARNING" not in result.stdout, result.stdout
