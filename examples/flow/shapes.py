"""Make the flow example's data, a bright disc or square on a dark ground: python examples/flow/shapes.py FOLDER"""

import sys
from colorsys import hsv_to_rgb
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

SIDE, OVERSAMPLING = 32, 4


def colour(random: np.random.Generator, brightness: float) -> tuple[int, ...]:
    return tuple(round(255 * level) for level in hsv_to_rgb(random.random(), 0.8, brightness))


def shape(random: np.random.Generator) -> Image.Image:
    side = SIDE * OVERSAMPLING
    image = Image.new("RGB", (side, side), colour(random, 0.25))
    width = random.uniform(0.35, 0.65) * side
    left, top = random.uniform(0, side - width, 2)
    pen = ImageDraw.Draw(image)
    draw = pen.ellipse if random.random() < 0.5 else pen.rectangle
    draw((left, top, left + width, top + width), colour(random, 1))
    return image.reduce(OVERSAMPLING)


if __name__ == "__main__":
    random = np.random.default_rng(0)
    for split, count in {"train": 4000, "test": 500}.items():
        folder = Path(sys.argv[1], split)
        folder.mkdir(parents=True)
        for number in range(count):
            shape(random).save(folder / f"{number}.png")
