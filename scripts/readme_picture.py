"""Draw docs/pictures/results.jpg: each default model on the example of its page. Inputs are above their results."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import maximum_filter

import calotype
from calotype.media.depth import read_depth
from calotype.media.faces.example import write_portrait
from calotype.media.images import read_rgb, write_image
from calotype.media.images.labels import labelled
from calotype.media.video import VideoReader
from calotype.recipes.deblur.example import shaken_photos
from calotype.recipes.depth import demo as depth_example
from calotype.recipes.depth.pictures import colour_depth
from calotype.recipes.font import page as font_page
from calotype.recipes.reenact import example as reenact_example

PICTURE = Path(__file__).resolve().parents[1] / "docs/pictures/results.jpg"
SIDE, GAP, FRAME = 300, 6, 18
HEAD = np.s_[70:370, 110:410]
LINES = "Written:", "Handgloves", "Drawn:", "0123456789", "&?@£%{}ß"


def deblur(_):
    photo = shaken_photos()["astronaut"]
    return [each[:SIDE, 90:390] for each in (photo, calotype.load("deblur").predict(photo))]


def depth(folder):
    files = depth_example.write_example(folder)
    dense = calotype.load("depth").predict(files["color"], files["depth"])
    dots = maximum_filter(read_depth(files["depth"], 1000), 4)
    given = np.where(dots[..., None] > 0, colour_depth(dots, dense), read_rgb(files["color"]))
    return [each[:, 160:660] for each in (given, colour_depth(dense))]


def font(folder):
    [sheet] = font_page.write_example(folder)["references"]
    (folder / "a.ttf").write_bytes(calotype.load("font").font(sheet, "".join(LINES)))
    page = Image.new("RGB", (SIDE, SIDE), "white")
    for number, line in enumerate(LINES):
        face = ImageFont.load_default(16) if line.endswith(":") else ImageFont.truetype(folder / "a.ttf", 46)
        ImageDraw.Draw(page).text((12, (34, 84, 140, 195, 255)[number]), line, "black", face, "ls")
    return read_rgb(sheet)[150:1350, 150:1350], np.asarray(page)


def face(folder):
    photo = read_rgb(write_portrait(folder))
    return photo[HEAD], calotype.load("face").predict(photo, {"Smiling": 1})[HEAD]


def reenact(folder):
    files = reenact_example.write_example(folder)
    driver = np.stack([frame.pixels for frame in VideoReader(files["driving"])])
    return driver[FRAME], calotype.load("reenact").predict(files["source"], driver)[FRAME][HEAD]


COLUMNS = {
    "deblur: a shaken photo": deblur,
    "depth: 0.7% of the pixels": depth,
    "font: 52 letters on a sheet": font,
    "face: Smiling=1": face,
    "reenact: the driver": reenact,
}

if __name__ == "__main__":
    columns = []
    for title, pair in COLUMNS.items():
        with TemporaryDirectory() as folder:
            given, result = (np.array(Image.fromarray(each).resize((SIDE, SIDE))) for each in pair(Path(folder)))
        cells = (
            np.pad(each, [(0, GAP), (0, GAP), (0, 0)], constant_values=255) for each in (labelled(given, title), result)
        )
        columns.append(np.vstack(list(cells)))
    write_image(PICTURE, np.hstack(columns)[:-GAP, :-GAP], synthetic=True)
