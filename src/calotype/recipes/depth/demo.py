"""The stereo scene that comes with scikit-image: separate strips of it for the demo, and all of it as an example."""

from pathlib import Path
from typing import Any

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


def motorcycle() -> tuple[np.ndarray, np.ndarray]:
    """The colour image, and its depth in metres."""
    from skimage.data import stereo_motorcycle

    colour, _, disparity = stereo_motorcycle()
    return colour, np.nan_to_num(_FOCAL_LENGTH * _BASELINE / (disparity + _CENTRE_SHIFT))


def write_example(folder: Path) -> dict[str, Any]:
    """The whole scene, with as many readings as the benchmark would give it."""
    colour, depth = motorcycle()
    paths = {"color": folder / "motorcycle.png", "depth": folder / "readings.png", "intrinsics": folder / "camera.txt"}
    write_image(paths["color"], colour)
    _write_readings(depth, np.s_[0:, 0:], paths["depth"], paths["intrinsics"])
    return paths


def make_demo(folder: Path) -> Demo:
    colour, depth = motorcycle()
    for split, parts in _PARTS.items():
        for number, part in enumerate(parts):
            write_image(folder / split / "motorcycle" / "rgb" / f"{number}.png", colour[part])
            write_depth(folder / split / "motorcycle" / "depth" / f"{number}.png", depth[part], 1000)

    scene = folder / "test" / "motorcycle"
    _write_readings(depth, _PARTS["test"][0], scene / "sparse" / "0.png", scene / "intrinsics.txt")
    return Demo(
        folder,
        about="The model learnt from the left half of one stereo photograph (Middlebury's Motorcycle) and is "
        "scored on its right side, given under 1% of the true depth. Other rooms and sensors are harder.",
        predict=["--color", str(scene / "rgb" / "0.png"), "--depth", str(scene / "sparse" / "0.png")],
        out="motorcycle.ply",
    )


def _write_readings(depth: np.ndarray, part: tuple[slice, slice], readings: Path, intrinsics: Path) -> None:
    sparse = draw_points(depth[part], DepthSettings().points_for(depth[part].size), np.random.default_rng(0))
    write_depth(readings, sparse, 1000)
    x, y = _CENTRE[0] - part[1].start, _CENTRE[1] - part[0].start
    write_text(intrinsics, f"{_FOCAL_LENGTH} 0 {x:.3f}\n0 {_FOCAL_LENGTH} {y:.3f}\n0 0 1\n")
