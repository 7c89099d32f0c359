"""Make clips with large, made-up movements from square face photos: python scripts/moving_clips.py PHOTOS OUT"""

import sys
from pathlib import Path

import numpy as np
import torch

from calotype.media.faces.boxes import resize
from calotype.media.files.finding import IMAGE_SUFFIXES, find_files
from calotype.media.images import read_rgb, write_image
from calotype.nn.pictures import from_signed, signed_from_pixels, to_pixels
from calotype.recipes.reenact.moves import moved

SIDE, FRAMES = 64, 8
PEOPLE = {"train": 600, "val": 12, "test": 40}

if __name__ == "__main__":
    photos, random = iter(find_files(Path(sys.argv[1]), IMAGE_SUFFIXES)), np.random.default_rng(0)
    for split, count in PEOPLE.items():
        for person in range(count):
            face = signed_from_pixels(torch.tensor(resize(read_rgb(next(photos)), SIDE, SIDE)[None]))
            amounts = torch.tensor(random.uniform(-1, 1, (FRAMES, 7)), dtype=torch.float32)
            frames = moved(face, head=0.7 * amounts[:, :4], mouth=amounts[:, 4:])
            for number, frame in enumerate(to_pixels(from_signed(frames))):
                write_image(Path(sys.argv[2], split, f"{split}-{person}", f"{number}.png"), frame, synthetic=True)
