"""The demo's data: photos that scikit-image installs, under one known blur."""

import math
from importlib.resources import as_file, files
from pathlib import Path

import numpy as np

from calotype.engine.contract.recipe import Demo
from calotype.engine.storage.load_model import open_named
from calotype.media.images import read_rgb, write_image
from calotype.media.images.labels import labelled
from calotype.recipes.deblur.example import shaken_photos
from calotype.recipes.deblur.prediction import DeblurModel
from calotype.recipes.deblur.shake.kernels import convolve, path_kernel

# Read by file name, because scikit-image's loaders download what its wheel lacks.
_PHOTOS = {
    "train": (
        "motorcycle_left.png",
        "rocket.jpg",
        "ihc.png",
        "camera.png",
        "coins.png",
        "gravel.png",
        "brick.png",
        "text.png",
    ),
    "val": ("astronaut.png",),
    "test": ("chelsea.png", "coffee.png"),
}
_LENGTH, _DEGREES = 9, 30


def make_demo(folder: Path) -> Demo:
    radius, angle = _LENGTH // 2, math.radians(_DEGREES)
    line = np.linspace(-radius, radius, _LENGTH)[:, None] * [-math.sin(angle), math.cos(angle)]
    kernel = path_kernel(line, radius)
    for split, names in _PHOTOS.items():
        for name in names:
            with as_file(files("skimage") / "data" / name) as path:
                photo = read_rgb(path)
            blurred = convolve(photo.astype(np.float32), kernel).round().astype(np.uint8)
            sharp = photo[radius:-radius, radius:-radius]
            for side, pixels in (("blur", blurred), ("sharp", sharp)):
                write_image((folder / split / side / name).with_suffix(".png"), pixels)
    return Demo(
        folder,
        about=(
            f"scikit-image's photos under one known blur, a line of {_LENGTH} pixels at {_DEGREES} degrees. "
            "The test photos were never trained on, but their blur was known: this model undoes that blur "
            "and no other. Real camera shake is much harder, and needs real pairs and longer training."
        ),
        predict=[str(folder / "test" / "blur" / "coffee.png")],
        out="coffee.png",
    )


def shaken_and_restored(trained: DeblurModel) -> np.ndarray:
    """A shake that neither model knows, which shows what the default one is for."""
    default, photo = open_named("deblur").build(), shaken_photos()["cat"]
    default.for_prediction(trained.runtime)
    panels = {
        "Shaken": photo,
        "The default model": default.predict(photo),
        "The demo's model, which knows one blur": trained.predict(photo),
    }
    return np.hstack([labelled(pixels, text) for text, pixels in panels.items()])
