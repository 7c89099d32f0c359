"""A labelled set made offline: cartoon faces that may smile, wear glasses or have a beard."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from calotype import atomic
from calotype.engine.contract.recipe import Demo
from calotype.media.images import write_image

_COUNT = 600
_CANVAS, _SHRINK = 128, 4
_INK, _LIPS = (30, 25, 35), (150, 25, 40)


def make_demo(folder: Path) -> Demo:
    random = np.random.default_rng(0)
    rows = ["file,Smiling,Glasses,Beard"]
    for number in range(_COUNT):
        smiling, glasses, beard = random.integers(0, 2, 3).tolist()
        write_image(folder / "images" / f"{number:03}.png", _cartoon(random, smiling, glasses, beard))
        rows.append(f"{number:03}.png,{smiling},{glasses},{beard}")
    atomic.write_text(folder / "attributes.csv", "\n".join(rows) + "\n")
    about = (
        f"These are not photos: they are {_COUNT} cartoon faces of 32 pixels, drawn by a program and labelled Smiling, "
        "Glasses and Beard. The model learns to draw and edit them. Its scores are taken on raw pixels, and say "
        "nothing about real faces."
    )
    return Demo(folder, about, ["--attribute", "Glasses=1", "--sweep", "Smiling", "--count", "4"], "faces")


def _cartoon(random: np.random.Generator, smiling: bool, glasses: bool, beard: bool) -> np.ndarray:
    def blend(first: tuple[int, ...], second: tuple[int, ...]) -> tuple[int, ...]:
        colour = np.add(first, random.random() * np.subtract(second, first))
        return tuple(round(level) for level in colour)

    def box(across: float, down: float, half_width: float, half_height: float) -> list[float]:
        return [x + across - half_width, y + down - half_height, x + across + half_width, y + down + half_height]

    image = Image.new("RGB", (_CANVAS, _CANVAS), blend((70, 130, 215), (130, 205, 150)))
    skin, hair = blend((240, 205, 175), (150, 100, 70)), blend((35, 25, 25), (125, 65, 30))
    x, y, width = _CANVAS / 2, 66, random.uniform(40, 50)
    draw = ImageDraw.Draw(image)
    draw.ellipse(box(0, -14, width + 6, 46), hair)
    draw.ellipse(box(0, 6, width, 48), skin)
    if beard:
        draw.chord(box(0, 6, width, 50), 12, 168, hair)
        draw.ellipse(box(0, 28, 24, 12), skin)
    for side in (-20, 20):
        draw.ellipse(box(side, -6, 5, 5), _INK)
        if glasses:
            draw.ellipse(box(side, -6, 18, 15), outline=_INK, width=5)
    if smiling:
        draw.chord(box(0, 21, 21, 17), 0, 180, (235, 235, 235), _LIPS, width=4)
    else:
        draw.rectangle(box(0, 28, 12, 2), _LIPS)
    return np.array(image.reduce(_SHRINK))
