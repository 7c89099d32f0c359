"""A labelled set made offline: letters from the DejaVu fonts that come with matplotlib."""

from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from calotype import atomic
from calotype.engine.recipe import Demo
from calotype.media.fonts import open_face
from calotype.media.images import write_image

_LETTERS = "AEHKNRTVaehknr"
_COPIES = 8
_SIDE = 32


def make_demo(folder: Path) -> Demo:
    import matplotlib

    fonts = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
    random = np.random.default_rng(0)
    rows, splits = ["file,Bold,Italic,Serif"], ["file,partition"]
    for bold, italic, serif in product((0, 1), repeat=3):
        style = "Bold" * bold + ("Italic" if serif else "Oblique") * italic
        font = open_face(fonts / f"DejaVu{'Serif' if serif else 'Sans'}{'-' * bool(style)}{style}.ttf")
        for letter, copy in product(_LETTERS, range(_COPIES)):
            paper, ink = (tuple(random.integers(*span, 3).tolist()) for span in ((205, 256), (0, 90)))
            image = Image.new("RGB", (2 * _SIDE, 2 * _SIDE), paper)
            baseline = (_SIDE + random.integers(-2, 3), 51 + random.integers(-2, 3))
            ImageDraw.Draw(image).text(baseline, letter, ink, font.pillow(int(random.integers(50, 55))), "ms")
            name = f"{len(rows):04}.png"
            write_image(folder / "images" / name, np.array(image.reduce(2)))
            rows.append(f"{name},{bold},{italic},{serif}")
            splits.append(f"{name},{'train' if copy else 'test'}")
    atomic.write_text(folder / "attributes.csv", "\n".join(rows) + "\n")
    atomic.write_text(folder / "partition.csv", "\n".join(splits) + "\n")
    about = (
        f"These are letters, not faces: {len(rows) - 1} small pictures of {len(_LETTERS)} letters in the DejaVu "
        "fonts, labelled Bold, Italic and Serif. The model draws letters by attribute and edits them, as it would "
        "faces. The test pictures show the same letters in other colours, sizes and places, and the scores are "
        "taken on raw pixels, so they say nothing about faces."
    )
    return Demo(folder, about, ["--attribute", "Bold=1", "--attribute", "Serif=1", "--count", "8"], "letters")
