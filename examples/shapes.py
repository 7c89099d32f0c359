"""Make data for the flow and CycleGAN examples: python examples/shapes.py FOLDER

`train`, `test` and `trainA` hold a bright disc or square on a dark ground, and `trainB` the outlines of others.
`testA` and `testB` show the same shapes in both ways, so that a translation can be judged.
"""

import sys
from colorsys import hsv_to_rgb
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

SIDE, OVERSAMPLING = 32, 4


def colour(random: np.random.Generator, brightness: float) -> tuple[int, ...]:
    return tuple(round(255 * level) for level in hsv_to_rgb(random.random(), 0.8, brightness))


def shape(random: np.random.Generator, *, outlined: bool) -> Image.Image:
    side = SIDE * OVERSAMPLING
    ground, ink = colour(random, 0.25), colour(random, 1)
    image = Image.new("RGB", (side, side), ground)
    width = random.uniform(0.35, 0.65) * side
    left, top = random.uniform(0, side - width, 2)
    pen = ImageDraw.Draw(image)
    draw = pen.ellipse if random.random() < 0.5 else pen.rectangle
    draw((left, top, left + width, top + width), ground if outlined else ink, ink, 2 * OVERSAMPLING)
    return image.reduce(OVERSAMPLING)


if __name__ == "__main__":
    counts_and_seeds = {
        "train": (4000, 0),
        "test": (500, 1),
        "trainA": (1000, 2),
        "trainB": (1000, 3),
        "testA": (100, 4),
        "testB": (100, 4),
    }
    for split, (count, seed) in counts_and_seeds.items():
        folder, random = Path(sys.argv[1], split), np.random.default_rng(seed)
        folder.mkdir(parents=True)
        for number in range(count):
            shape(random, outlined=split.endswith("B")).save(folder / f"{number}.png")
