"""Clips for the demo, made by moving scikit-image's portrait."""

from pathlib import Path

import numpy as np
import torch

from calotype.engine.contract.recipe import Demo
from calotype.media.faces.boxes import Box, crop
from calotype.media.images import write_image
from calotype.media.video import VideoWriter
from calotype.nn.pictures import from_signed, signed_from_pixels, to_pixels
from calotype.recipes.reenact.moves import moved

_HEAD = Box(130, 15, 186)
_SIDE, _FRAMES = 128, 25
_CLIPS = {"train": 5, "val": 1, "test": 2}


def make_demo(folder: Path) -> Demo:
    from skimage.data import astronaut

    photo = astronaut()
    face = signed_from_pixels(torch.tensor(crop(photo, _HEAD, _SIDE)[None]))
    random = np.random.default_rng(0)
    for split, count in _CLIPS.items():
        for number in range(count):
            # Each of the head's four and the mouth's three amounts swings at a pace of its own.
            turns = np.linspace(0, 1, _FRAMES)[:, None] * random.uniform(-2, 2, 7)
            amounts = torch.tensor(np.sin(2 * np.pi * turns), dtype=torch.float32)
            frames = moved(face, head=0.7 * amounts[:, :4], mouth=amounts[:, 4:])
            with VideoWriter(folder / split / f"astronaut#{number}.mp4", synthetic=True) as video:
                for frame in to_pixels(from_signed(frames)):
                    video.write(frame)
    write_image(folder / "portrait.jpg", photo)
    driver, box = folder / "test" / "astronaut#0.mp4", f"0,0,{_SIDE}"
    return Demo(
        folder,
        about="The clips are made from scikit-image's portrait of an astronaut, by shifting, turning and zooming "
        "it and stretching its mouth. The test clips show new movements of that same picture, so the result "
        "says nothing about other faces or real video.",
        predict=["--source", str(folder / "portrait.jpg"), "--driving", str(driver), "--driving-box", box],
        out="reenacted.mp4",
    )
