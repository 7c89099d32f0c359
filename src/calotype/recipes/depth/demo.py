"""Demo data: separate strips of the stereo scene that comes with scikit-image."""

from pathlib import Path

import numpy as np

from calotype.atomic import write_text
from calotype.engine.contract.recipe import Demo
from calotype.media.depth import write_depth
from calotype.media.images import write_image
from calotype.recipes.depth.augmentation import draw_points
from calotype.recipes.depth.settings import DepthSettings

# The camera of Middlebury 2014's "Motorcycle" at scikit-image's size: pixels, and metres for the baseline.
_FOCAL_LENGTH, _CENTRE, _CENTRE_SHIFT, _BASELINE = 994.978, (311.193, 254.877), 31.086, 0.193001

_PARTS = {
    "train": [np.s_[top : top + 240, left : left + 240] for top in (0, 130, 260) for left in (0, 140)],
    "val": [np.s_[130:370, 380:460]],
    "test": [np.s_[0:500, 460:741]],
}


def make_demo(folder: Path) -> Demo:
    from skimage.data import stereo_motorcycle

    colour, _, disparity = stereo_motorcycle()
    depth = np.nan_to_num(_FOCAL_LENGTH * _BASELINE / (disparity + _CENTRE_SHIFT))
    for split, parts in _PARTS.items():
        for number, part in enumerate(parts):
            write_image(folder / split / "motorcycle" / "rgb" / f"{number}.png", colour[part])
            write_depth(folder / split / "motorcycle" / "depth" / f"{number}.png", depth[part], 1000)

    scene, part = folder / "test" / "motorcycle", _PARTS["test"][0]
    sparse = draw_points(depth[part], DepthSettings().points_for(depth[part].size), np.random.default_rng(0))
    write_depth(scene / "sparse" / "0.png", sparse, 1000)
    x, y = _CENTRE[0] - part[1].start, _CENTRE[1] - part[0].start
    write_text(scene / "intrinsics.txt", f"{_FOCAL_LENGTH} 0 {x:.3f}\n0 {_FOCAL_LENGTH} {y:.3f}\n0 0 1\n")
    return Demo(
        folder,
        about="The model learnt from the left half of one stereo photograph (Middlebury's Motorcycle) and is "
        "scored on its right side, given under 1% of the true depth. Other rooms and sensors are harder.",
        predict=["--color", str(scene / "rgb" / "0.png"), "--depth", str(scene / "sparse" / "0.png")],
        out="motorcycle.ply",
    )
