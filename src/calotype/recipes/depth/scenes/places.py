"""Random rooms and streets, each with a camera above the origin."""

from dataclasses import dataclass

import numpy as np

from calotype.recipes.depth.scenes import things
from calotype.recipes.depth.scenes.materials import Palette
from calotype.recipes.depth.scenes.solids import Box, Solid, turn
from calotype.recipes.depth.scenes.things import placed

_FURNITURE = (things.table, things.table, things.chair, things.heap, things.cabinet, things.shelves, things.sofa)
_FREE_STANDING = (*_FURNITURE, things.table, things.chair, things.panel, things.pole, things.person, things.plant)
_ROADSIDE = (things.car, things.car, things.tree, things.tree, things.pole, things.pole, things.person, things.panel)


@dataclass(frozen=True)
class Place:
    solids: list[Solid]
    eye: np.ndarray
    gaze: np.ndarray
    """Turns the camera's axes (right, up, forward) into the world's."""
    lamp: np.ndarray


def room(palette: Palette) -> Place:
    """A furnished room or corridor, whose doorways show a larger hall around it."""
    random = palette.random
    distances = np.exp(random.uniform(np.log([2, 0.8, 1, 0.8]), np.log([9, 5, 2, 5])))  # Ahead, and on to the right.
    height, yaw = random.uniform(2.4, 3.6), random.normal(0, 0.5)
    solids: list[Solid] = [
        Box.standing((0, level, 0), (40, 0.1, 40), palette.material(0.1)) for level in (-0.1, height)
    ]
    solids.append(Box.standing((0, 0, distances[0] + random.uniform(1.5, 5)), (40, height, 0.1), palette.material(0.3)))
    for side in (0, 1, 3):
        wall = _wall(palette, -distances[side - 1], distances[(side + 1) % 4], height)
        solids += placed(placed(wall, (0, 0, distances[side]), 0), (0, 0, 0), side * np.pi / 2)
        if side:
            beyond = Box.standing((0, 0, distances[side] + random.uniform(1, 4)), (40, height, 0.1), palette.material())
            solids += placed([beyond], (0, 0, 0), side * np.pi / 2)
    for _ in range(random.integers(1, 9)):
        bearing, distance = yaw + random.uniform(-0.7, 0.7), random.uniform(1.3, distances[0] + 1)
        thing = _FREE_STANDING[random.integers(len(_FREE_STANDING))](palette)
        facing = random.uniform(0, 2 * np.pi) if random.random() < 0.5 else random.integers(4) * np.pi / 2
        solids += placed(thing, (distance * np.sin(bearing), 0, distance * np.cos(bearing)), facing)
    if random.random() < 0.3:
        solids += placed(things.table(palette), (1.3 * np.sin(yaw), 0, 1.3 * np.cos(yaw)), random.uniform(0, np.pi))
    eye = np.array([0, random.uniform(1, 1.7) if random.random() < 0.9 else random.uniform(0.2, 1), 0])
    roll = random.normal(0, 0.06 if random.random() < 0.9 else 1)
    lamp = random.uniform((-3, 1.8, -2), (3, height - 0.2, distances[0]))
    return Place(solids, eye, turn(yaw, random.normal(0.22, 0.2), roll), lamp)


def street(palette: Palette) -> Place:
    random = palette.random
    solids: list[Solid] = [Box.standing((0, -0.1, 0), (300, 0.1, 300), palette.material(0.1))]
    for side in (-1, 1):
        kerb, along = random.uniform(2.5, 8), 0.0
        solids.append(Box.standing((side * (kerb + 10), 0, 50), (20, 0.12, 100), palette.material()))
        while along < 70:
            size = random.uniform((6, 1, 5), (12, 14, 25))
            foot = (side * (kerb + random.uniform(2, 12) + size[0] / 2), 0, along + size[2] / 2)
            solids.append(Box.standing(foot, size, palette.material(0.7)))
            along += size[2] + random.uniform(0, 10)
        for _ in range(random.integers(4, 14)):
            foot = (side * (kerb + random.normal(0.5, 2)), 0, 4 * 12 ** random.random())
            solids += placed(_ROADSIDE[random.integers(len(_ROADSIDE))](palette), foot, random.normal(0, 0.3))
    solids.append(Box.standing((0, 0, random.uniform(40, 90)), (200, random.uniform(3, 20), 1), palette.material(0.8)))
    gaze = turn(*random.normal((0, 0.05, 0), (0.3, 0.07, 0.03)))
    lamp = random.uniform((-300, 100, -300), (300, 400, 300))
    return Place(solids, np.array([0, random.uniform(0.8, 2.2), 0]), gaze, lamp)


def _wall(palette: Palette, left: float, right: float, height: float) -> list[Solid]:
    """A wall along x that faces the negative z, with what hangs on it and stands before it."""
    random, paint = palette.random, palette.material(0.08)

    def piece(start: float, stop: float, bottom: float, top: float) -> Solid:
        return Box.standing(((start + stop) / 2, bottom, 0.06), (stop - start, top - bottom, 0.12), paint)

    solids = [piece(left, right, 0, height)]
    if random.random() < 0.5:
        width = min(random.uniform(0.7, 2.5), 0.8 * (right - left))
        start = random.uniform(left, right - width)
        stop = start + width
        solids = [piece(left, start, 0, height), piece(stop, right, 0, height), piece(start, stop, 2.1, height)]
        if random.random() < 0.3:
            solids.append(piece(start, stop, 0, 1))
    for _ in range(random.integers(5)):
        size = random.uniform((0.2, 0.2, 0.005), (1.4, 1.3, 0.06 if random.random() < 0.8 else 0.8))
        foot = (random.uniform(left, right), random.uniform(0, 1.7), 0)
        solids.append(Box.standing(foot, size, palette.material(0.5)))
    for _ in range(random.integers(4)):
        solids += placed(
            _FURNITURE[random.integers(len(_FURNITURE))](palette), (random.uniform(left, right), 0, -0.35), 0
        )
    return solids
