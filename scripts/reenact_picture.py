"""Draw docs/pictures/reenact.jpg: scikit-image's astronaut under made-up motions of the default model."""

from pathlib import Path

import numpy as np
from skimage.data import astronaut

from calotype.media.faces.mesh import face_mesh
from calotype.media.images import write_image
from calotype.recipes.reenact.puppet.face import CORNERS, GAP, GAZE, LIDS, ROLL, WIDTH, YAW, Face
from calotype.recipes.reenact.puppet.figure import Puppet

CHANGES = [
    [],
    [(GAP, 0.07), (WIDTH, -0.06), (CORNERS, 0.06), (GAZE, (0.03, 0))],
    [(GAP, -0.2), (WIDTH, -0.03), (CORNERS, 0.03), (LIDS, -0.2)],
    [(YAW, np.radians(18))],
    [(ROLL, np.radians(18)), (YAW, np.radians(-8))],
]

if __name__ == "__main__":
    photo, mesh = astronaut(), face_mesh()
    puppet = Puppet(Face(photo, mesh.find(photo), mesh), cut=True)
    tiles = []
    for changes in CHANGES:
        motion = puppet.motion.copy()
        for place, change in changes:
            motion[place] += change
        tiles.append(puppet.draw(motion)[:250, 115:345])
    write_image(Path(__file__).parents[1] / "docs/pictures/reenact.jpg", np.hstack(tiles), synthetic=True)
