"""A portrait and a driver to try a model on."""

from pathlib import Path
from typing import Any

import numpy as np

from calotype.media.faces.example import write_portrait
from calotype.media.faces.mesh import face_mesh
from calotype.media.video import VideoWriter
from calotype.recipes.reenact.puppet.face import GAP, LIDS, ROLL, YAW, Face
from calotype.recipes.reenact.puppet.figure import Puppet

_FRAMES = 50


def write_example(folder: Path) -> dict[str, Any]:
    """The driver is scikit-image's astronaut, under made-up motions: she speaks, turns and blinks."""
    from skimage.data import astronaut

    photo, mesh = np.ascontiguousarray(astronaut()[:256, 96:352]), face_mesh()
    points = mesh.find(photo)
    assert points is not None
    puppet = Puppet(Face(photo, points, mesh), cut=True)
    with VideoWriter(driver := folder / "driver.mp4", synthetic=True) as video:
        for turn in np.linspace(0, 2 * np.pi, _FRAMES, endpoint=False):
            motion = puppet.motion.copy()
            motion[GAP] += 0.1 * (np.sin(4 * turn - np.pi / 2) - 0.6)
            motion[YAW] += np.radians(10) * np.sin(turn)
            motion[ROLL] += np.radians(4) * np.sin(2 * turn)
            motion[LIDS] -= 0.2 * np.exp(-(((turn - np.pi) / 0.2) ** 2))
            video.write(puppet.draw(motion))
    return {"source": write_portrait(folder), "driving": driver}
