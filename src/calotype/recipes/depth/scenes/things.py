"""Furniture, people, plants and cars, as a few solids that stand at the origin. Sizes are in metres."""

from itertools import product

import numpy as np

from calotype.recipes.depth.scenes.materials import Palette
from calotype.recipes.depth.scenes.solids import Box, Cylinder, Ellipsoid, Solid, turn


def trinket(palette: Palette, largest: float = 0.4) -> list[Solid]:
    """Anything small: a cup, a book, a bag, a sheet of paper."""
    random = palette.random
    shape = (Box, Box, Cylinder, Ellipsoid)[random.integers(4)]
    size = largest * random.uniform(0.3, 1) * random.uniform(0.15, 1, 3)
    solid = shape.standing((0, 0, 0), size, palette.material(0.3))
    lean = random.normal(0, 0.5, 2) * (random.random() < 0.25)
    return [solid.moved((0, 0, 0), turn(random.uniform(0, np.pi), *lean))]


def heap(palette: Palette) -> list[Solid]:
    return _clutter(palette, (0.9, 0.7), 0, palette.random.integers(1, 6), largest=1.2)


def table(palette: Palette) -> list[Solid]:
    random = palette.random
    width, height, depth = random.uniform((0.6, 0.45, 0.5), (2.2, 0.95, 1.2))
    shape = Cylinder if random.random() < 0.2 else Box
    top = shape.standing((0, height - 0.04, 0), (width, 0.04, depth), palette.material())
    solids = [top, *_legs(palette, 0.8 * width, height - 0.04, 0.8 * depth)]
    solids += _clutter(palette, (width, depth), height, random.integers(12))
    if random.random() < 0.4:
        screen = Box.standing((0, 0.1, 0), random.uniform((0.3, 0.25, 0.03), (0.6, 0.4, 0.1)), palette.material(0.4))
        stand = Cylinder.standing((0, 0, 0), (0.08, 0.1, 0.08), palette.material())
        solids += placed([screen, stand], (random.uniform(-0.3, 0.3) * width, height, 0), random.normal(0, 0.5))
    for _ in range(random.integers(3)):
        side = random.choice([-1, 1])
        beside = (random.uniform(-0.5, 0.5) * width, 0, side * depth * 0.65)
        solids += placed(chair(palette), beside, random.normal(np.pi * (side < 0), 0.4))
    return solids


def chair(palette: Palette) -> list[Solid]:
    random, material = palette.random, palette.material(0.05)
    width, back = random.uniform((0.4, 0.35), (0.55, 0.65))
    solids = [Box.standing((0, 0.42, 0), (width, 0.06, width), material), *_legs(palette, width, 0.42, width)]
    if random.random() < 0.6:
        shape = Box if random.random() < 0.6 else Ellipsoid
        gap = random.uniform(0, 0.2)
        return [*solids, shape.standing((0, 0.46 + gap, width / 2), (width, back - gap, 0.07), material)]
    for x in np.linspace(-0.45, 0.45, random.integers(2, 6)) * width:
        solids.append(Box.standing((x, 0.46, width / 2), (0.04, back, 0.03), material))
    return [*solids, Box.standing((0, 0.36 + back, width / 2), (width, 0.12, 0.04), material)]


def cabinet(palette: Palette) -> list[Solid]:
    random = palette.random
    width, height, depth = random.uniform((0.4, 0.5, 0.3), (2.4, 2.0, 0.8))
    solids: list[Solid] = [Box.standing((0, 0, 0), (width, height, depth), palette.material())]
    if random.random() < 0.5:
        solids.append(Box.standing((0, height, 0), (width + 0.05, 0.04, depth + 0.05), palette.material()))
    for _ in range(random.integers(3)):
        size = random.uniform(0.1, 0.5, 3) * (width, height, 0.03)
        foot = (random.uniform(-0.25, 0.25) * width, random.uniform(0, 0.5) * height, -depth / 2)
        solids.append(Box.standing(foot, size, palette.material(0.3)))
    return solids + _clutter(palette, (width, depth), height, random.integers(7), largest=0.55)


def shelves(palette: Palette) -> list[Solid]:
    random, material = palette.random, palette.material(0)
    width, height, depth = random.uniform((0.6, 0.9, 0.25), (1.8, 2.2, 0.5))
    side = (0.03, height, depth if random.random() < 0.6 else 0.04)
    solids: list[Solid] = [Box.standing((x * width, 0, 0), side, material) for x in (-0.5, 0.5)]
    for level in np.linspace(0.1, height, random.integers(3, 6)):
        solids.append(Box.standing((0, level - 0.03, 0), (width, 0.03, depth), material))
        solids += _clutter(palette, (width, depth / 2), level, random.integers(4), largest=0.55)
    return solids


def sofa(palette: Palette) -> list[Solid]:
    random, material = palette.random, palette.material()
    width, depth = random.uniform((0.8, 0.7), (2.2, 1.6))
    return [
        Box.standing((0, 0.05, 0), (width, 0.4, depth), material),
        Box.standing((0, 0.05, depth / 2), (width, 0.85, 0.2), material),
        *(Ellipsoid.standing((x * width, 0.2, 0), (0.3, 0.5, depth), material) for x in (-0.5, 0.5)),
        *_clutter(palette, (width, depth), 0.4, random.integers(4), largest=0.8),
    ]


def panel(palette: Palette) -> list[Solid]:
    """A partition, an open door or a board."""
    random = palette.random
    size = random.uniform((0.5, 1.0, 0.03), (2.0, 2.2, 0.1))
    return [Box.standing((0, random.choice([0, 0, 0.7]), 0), size, palette.material())]


def pole(palette: Palette) -> list[Solid]:
    """A pillar, or a lamp or a sign on its post."""
    random = palette.random
    width, height = 0.03 * 12 ** random.random(), random.uniform(1, 3.5)
    shape = Cylinder if random.random() < 0.6 else Box
    post = shape.standing((0, 0, 0), (width, height, width), palette.material(0))
    return [post, *placed(trinket(palette, 1), (0, height - 0.1, 0), 0)]


def person(palette: Palette) -> list[Solid]:
    random, top, trousers = palette.random, palette.material(), palette.material(0)
    solids: list[Solid] = [
        Ellipsoid.standing((0, 0.75, 0), (0.46, 0.8, 0.3), top),
        Ellipsoid.standing((0, 1.5, 0), (0.18, 0.25, 0.2), palette.material(0)),
    ]
    for side in (-1, 1):
        leg = Cylinder.standing((0, -0.95, 0), (0.16, 0.95, 0.16), trousers)
        arm = Ellipsoid.standing((0, -0.7, 0), (0.12, 0.75, 0.12), top)
        solids.append(leg.moved((0.1 * side, 0.95, 0), turn(0, *random.normal(0, 0.12, 2))))
        solids.append(arm.moved((0.22 * side, 1.4, 0), turn(0, *random.normal(0, 0.5, 2))))
    return solids


def plant(palette: Palette, height: float = 1.3) -> list[Solid]:
    random, leaves = palette.random, palette.material(0.6)
    height *= random.uniform(0.5, 1.3)
    solids: list[Solid] = [Cylinder.standing((0, 0, 0), np.multiply((0.06, 0.6, 0.06), height), palette.material(0))]
    for _ in range(random.integers(2, 5)):
        foot = random.uniform((-0.2, 0.2, -0.2), (0.2, 0.6, 0.2)) * height
        solids.append(Ellipsoid.standing(foot, random.uniform(0.25, 0.6, 3) * height, leaves, random.uniform(0.1, 0.6)))
    return solids


def tree(palette: Palette) -> list[Solid]:
    return plant(palette, 6)


def car(palette: Palette) -> list[Solid]:
    random, paint, dark = palette.random, palette.material(0.1), palette.material(0.2)
    length, roof = random.uniform((3.6, 0.5), (5.5, 1.1))
    solids: list[Solid] = [
        Box.standing((0, 0.25, 0), (1.75, 0.65, length), paint),
        Box.standing((0, 0.9, 0), (1.5, roof - 0.1, 0.55 * length), dark),
        Ellipsoid.standing((0, 0.7 + roof, 0), (1.7, 0.25, 0.65 * length), paint),
    ]
    for x, z in product((-0.8, 0.8), (-0.3, 0.3)):
        solids.append(Ellipsoid.standing((x, 0, z * length), (0.3, 0.65, 0.65), dark))
    return solids


def placed(solids: list[Solid], foot: tuple[float, float, float], yaw: float) -> list[Solid]:
    rotation = turn(yaw)
    return [solid.moved(foot, rotation) for solid in solids]


def _legs(palette: Palette, width: float, height: float, depth: float) -> list[Solid]:
    material, side = palette.material(0), palette.random.uniform(0.025, 0.07)
    corners = product((-0.45 * width, 0.45 * width), (-0.45 * depth, 0.45 * depth))
    return [Box.standing((x, 0, z), (side, height, side), material) for x, z in corners]


def _clutter(
    palette: Palette, area: tuple[float, float], level: float, count: int | np.integer, largest: float = 0.45
) -> list[Solid]:
    solids = []
    for x, z in palette.random.uniform(-0.42, 0.42, (int(count), 2)) * area:
        solids += placed(trinket(palette, largest), (x, level, z), 0)
    return solids
