"""Draw docs/pictures/deblur.jpg: the default model on three of scikit-image's photos, each under a random shake."""

from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

import calotype
from calotype.recipes.deblur.augmentation import from_light, to_light
from calotype.recipes.deblur.shake.kernels import convolve, path_kernel
from calotype.recipes.deblur.shake.simulation import camera_path

PICTURE = Path(__file__).resolve().parents[1] / "docs/pictures/deblur.jpg"
SHAKE, ROWS, COLUMNS = 19, 260, 400

if __name__ == "__main__":
    model, random, columns = calotype.load("deblur"), np.random.default_rng(0), []
    for photo in (data.astronaut(), data.chelsea(), data.coffee()):
        blurred = from_light(convolve(to_light(photo), path_kernel(camera_path(SHAKE, random), SHAKE)))
        blurred = (blurred + random.normal(0, 1, blurred.shape)).round().clip(0, 255).astype(np.uint8)
        columns.append(np.vstack([each[:ROWS, :COLUMNS] for each in (blurred, model.predict(blurred))]))
    Image.fromarray(np.hstack(columns)).save(PICTURE, quality=90)
