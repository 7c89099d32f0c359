"""Draw docs/pictures/depth.jpg: python scripts/depth_picture.py"""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import maximum_filter
from skimage.data import stereo_motorcycle

import calotype
from calotype.media.images.labels import labelled
from calotype.recipes.depth.pictures import colour_depth
from calotype.recipes.depth.readings import rescale, resize
from calotype.recipes.depth.scoring import fill_linear
from calotype.recipes.depth.sensors import SENSORS

PICTURE = Path(__file__).resolve().parents[1] / "docs/pictures/depth.jpg"
LABELS_AND_DOTS = {
    "points": ("500 points", 3),
    "lidar": ("16 lines", 3),
    "zones": ("8 x 8 zones", 7),
    "quarter": ("A quarter of the size", 2),
}


if __name__ == "__main__":
    photo, _, disparity = stereo_motorcycle()
    truth = np.nan_to_num(192 / (disparity + 31))[::2, ::2]  # The rig's baseline times focal length, and its offset.
    colour, model, rows = resize(photo, truth.shape), calotype.load("depth", precision="fp32"), []
    for sensor, (label, dot) in LABELS_AND_DOTS.items():
        readings = SENSORS[sensor](truth, 500, np.random.default_rng(0))
        result, sparse = model.predict_with_confidence(colour, readings), rescale(readings, truth.shape)
        dots = maximum_filter(sparse, dot)
        cells = {
            label: np.where(dots[..., None] > 0, colour_depth(dots, truth), colour),
            "Linear": colour_depth(fill_linear(sparse), truth),
            "Default model": colour_depth(result.depth, truth),
            "Confidence": (255 * result.confidence).astype(np.uint8),
        }
        rows.append(np.hstack([labelled(pixels, text) for text, pixels in cells.items()]))
    Image.fromarray(np.vstack(rows)).save(PICTURE, quality=85)
