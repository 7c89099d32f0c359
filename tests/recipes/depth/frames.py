"""Made-up frames: a red box at 1.5 m before a grey wall that recedes from 3 m to 4 m."""

import h5py
import numpy as np
from PIL import Image

from calotype.engine.config.resolve import resolve
from calotype.recipes.depth.settings import PRESETS, DepthSettings


def settings(preset="tiny", **changes):
    return resolve(DepthSettings, PRESETS[preset], {key.replace("__", "."): v for key, v in changes.items()})


def scene_frame(seed=0, shape=(48, 64)):
    colour = np.full((*shape, 3), 128, np.uint8)
    depth = np.broadcast_to(np.linspace(3, 4, shape[1]).round(3), shape).astype(np.float32)
    box = np.s_[shape[0] // 4 + seed : shape[0] // 2 + seed, shape[1] // 4 : shape[1] // 2]
    colour[box], depth[box] = (200, 20, 20), 1.5
    return colour, depth


def save(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(path)
    return path


def counts(metres, units=1000):
    return np.rint(metres * units).astype(np.uint16)


def write_scene(folder, frames, units=1000):
    for number, (colour, depth) in enumerate(frames):
        save(folder / "rgb" / f"{number}.png", colour)
        save(folder / "depth" / f"{number}.png", counts(depth, units))
    return folder


def write_h5(path, seed=0):
    colour, depth = scene_frame(seed)
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file["rgb"], file["depth"] = colour.transpose(2, 0, 1), depth
    return path
