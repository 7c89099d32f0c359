"""Measure the default face model for its card: python scripts/face_card.py FAIRFACE PORTRAITS

PORTRAITS holds neutral/NAME and smiling/NAME for each person.
"""

import sys
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch

import calotype
from calotype.media.faces import landmarks
from calotype.media.faces.mesh import face_mesh
from calotype.media.images import read_rgb
from calotype.nn.distances import frechet_distance
from calotype.nn.pictures import from_pixels
from calotype.recipes.face.collection import TEST, TRAIN, Collection, Labelled
from calotype.recipes.face.features import Extractor
from calotype.recipes.face.mesh_attributes import from_the_front, mouth_corners, read_from_mesh

SMILE = {"Smiling": 1}
GROUP_SIZE, EDITED = 300, 40


def corners(photo: np.ndarray) -> np.ndarray:
    points = face_mesh().find(photo)
    assert points is not None
    return np.array(mouth_corners(from_the_front(points)))


def smiles(model: Any, portraits: Path) -> None:
    real, ours, above = [], [], []
    for path in sorted((portraits / "neutral").iterdir()):
        neutral = read_rgb(path)
        edited, before, points = model.predict(neutral, SMILE), corners(neutral), face_mesh().find(neutral)
        assert points is not None
        real.append(corners(read_rgb(portraits / "smiling" / path.name)) - before)
        ours.append(corners(edited) - before)
        above.append(np.abs(edited.astype(int) - neutral)[: int(points[landmarks.IRISES, 1].mean())].mean())
    wider, higher = np.mean(ours, 0) / np.mean(real, 0)
    print(f"Of {len(real)} real smiles: {wider:.2f} of the widening and {higher:.2f} of the rise.")
    print(f"Above the eyes, {np.mean(above):.2f} levels change, and at most {max(above):.2f}.")


def smiling_after_edit(model: Any, items: list[Labelled]) -> float:
    """An edit that is refused counts as a failure."""
    successes = 0
    for path, _ in items:
        try:
            points = face_mesh().find(model.predict(path, SMILE))
        except calotype.CalotypeError:
            continue
        successes += points is not None and bool(read_from_mesh(points, ["Smiling"])[0])
    return successes / len(items)


def groups(model: Any, root: Path) -> None:
    evaluation, collection = model.settings.evaluation, Collection(root, model.attributes)
    extractor = Extractor(evaluation.backbone, evaluation.backbone_size, model.runtime)

    def features(images: list[np.ndarray]) -> torch.Tensor:
        return torch.cat([extractor(part).pooled for part in from_pixels(torch.from_numpy(np.stack(images))).split(50)])

    splits = collection.split(TRAIN), collection.split(TEST)
    print("| Male | Age_50_Plus | Training faces | Test faces | Drawn | Real | Ratio | Smiling after the edit |")
    for group in product((0, 1), repeat=2):
        train, test = ([item for item in split if tuple(item.labels[:2]) == group] for split in splits)
        labels = np.array([item.labels for item in train[:GROUP_SIZE]])
        held_out, real = (features([read_rgb(path) for path, _ in items]) for items in (test, train[:GROUP_SIZE]))
        drawn = features(list(model.draw(labels=labels, count=len(labels))))
        ours, floor = frechet_distance(drawn, held_out), frechet_distance(real, held_out)
        share = smiling_after_edit(model, [item for item in test if not item.labels[2]][:EDITED])
        cells = *group, len(train), len(test), f"{ours:.1f}", f"{floor:.1f}", f"{ours / floor:.2f}", f"{share:.0%}"
        print("|", " | ".join(map(str, cells)), "|")


if __name__ == "__main__":
    default = calotype.load("face", precision="fp32")
    groups(default, Path(sys.argv[1]))
    smiles(default, Path(sys.argv[2]))
