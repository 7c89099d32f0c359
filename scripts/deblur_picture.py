"""Draw docs/pictures/deblur.jpg: the default model on three of scikit-image's photos, each under a random shake."""

from pathlib import Path

import numpy as np
from PIL import Image

import calotype
from calotype.recipes.deblur.example import shaken_photos

PICTURE = Path(__file__).resolve().parents[1] / "docs/pictures/deblur.jpg"
ROWS, COLUMNS = 260, 400

if __name__ == "__main__":
    model, columns = calotype.load("deblur"), []
    for blurred in shaken_photos().values():
        columns.append(np.vstack([each[:ROWS, :COLUMNS] for each in (blurred, model.predict(blurred))]))
    Image.fromarray(np.hstack(columns)).save(PICTURE, quality=90)
