"""Draw docs/pictures/face-drawn.jpg and face-edits.jpg: python scripts/face_picture.py"""

from pathlib import Path

import numpy as np
from PIL import Image
from skimage.data import astronaut

import calotype
from calotype.media.faces.boxes import Box, crop

PICTURES = Path(__file__).resolve().parents[1] / "docs/pictures"
COLUMNS, ROWS = 10, 5
HEAD = Box(125, 20, 200)
EDITS = {}, {"Smiling": 0.5}, {"Smiling": 0}, {"Age_50_Plus": 1}, {"Male": 1}

if __name__ == "__main__":
    model = calotype.load("face", precision="fp32")
    faces = list(model.draw(seed=0, count=COLUMNS * ROWS))
    sheet = np.vstack([np.hstack(faces[first : first + COLUMNS]) for first in range(0, len(faces), COLUMNS)])
    edits = np.hstack([crop(model.predict(astronaut(), edit), HEAD, HEAD.side) for edit in EDITS])
    for name, pixels in (("drawn", sheet), ("edits", edits)):
        Image.fromarray(pixels).save(PICTURES / f"face-{name}.jpg", quality=92)
