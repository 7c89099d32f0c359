"""From one person's motions to another's: what is expression, what is only their face, and how far a photo can go."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from calotype.recipes.reenact.puppet.drawing import mix, smoothstep
from calotype.recipes.reenact.puppet.face import (
    ANGLES,
    CORNERS,
    GAP,
    GAZE,
    INNER_BROWS,
    JAW,
    LENGTH,
    LIDS,
    LIFT,
    OUTER_BROWS,
    PITCH,
    POSITION,
    ROLL,
    ROOM,
    SKIN,
    THICKNESS,
    WIDTH,
    YAW,
    ZOOM,
)


def _motion(*entries: tuple[int | slice, ArrayLike]) -> np.ndarray:
    motion = np.zeros(LENGTH)
    for place, value in entries:
        motion[place] = value
    return motion


_NOISE = _motion(
    (ANGLES, np.radians([0.5, 0.3, 0.25])),
    (POSITION, 0.008),
    (ZOOM, 0.005),
    (ROOM, 0.01),
    (SKIN, 0.006),
    (LIDS, 0.004),
    (GAZE, 0.003),
)
"""Changes smaller than this are mostly the mesh's trembling. The position is in eye distances here."""
_SHARP_FACE = 70
"""Pixels between the eyes, below which the trembling grows."""
_FALSE_ZOOM = 0.008
"""A blink or a word changes the mesh's size by up to this share, which would make a head throb."""

_SMILE = _motion((JAW, -0.02), (LIFT, -0.025), (WIDTH, 0.044), (THICKNESS, -0.02), (CORNERS, -0.049))
_NO_SMILE = _motion((WIDTH, 0.3), (CORNERS, -0.005))
"""What a polite smile changes, and the widest and highest that a mouth is without one."""
_OWN_ANGLES = np.radians([8.0, 4.0, 3.0])
_OWN_GAZE = 0.015
"""Two people who both face the camera may differ by this much."""
SHUT = 0.03
"""The gap that the mesh still sees between closed lids."""
_NARROWEST_EYES = 0.085
_WIDER_GAP = 0.12
"""Parted lips show no inner side here, and so look less parted by this share."""
_LID_GAIN = 1.35
"""Without the crease that moves with a real lid, a drawn one looks to have moved less."""

_FREE_ANGLES, _MOST_ANGLES = np.radians([10.0, 26.0, 40.0]), np.radians([18.0, 32.0, 52.0])
"""A frontal head turns freely up to the first, and never beyond the second."""
_OFF_CENTRE = np.radians(8)
"""A movement that is too wide to show is shifted by up to this much, so that both its ends lose alike."""
_MOST = _motion(
    (POSITION, 0.16),
    (ZOOM, 0.07),
    (ROOM, 1.0),
    (GAP, 0.4),
    (JAW, 0.1),
    (LIFT, 0.06),
    (WIDTH, 0.11),
    (THICKNESS, 0.06),
    (CORNERS, 0.11),
    (INNER_BROWS, 0.08),
    (OUTER_BROWS, 0.08),
    (LIDS, 1.0),
    (GAZE, (0.06, 0.025)),
)


def steadied(previous: np.ndarray, motion: np.ndarray) -> np.ndarray:
    """Follow a change at once where it is clearly more than noise, and hardly at all where it is not."""
    scale = np.exp(motion[ZOOM])
    noise = _NOISE * max(_SHARP_FACE / scale, 1)
    noise[POSITION] *= scale
    change = motion - previous
    steady: np.ndarray = previous + change * change**2 / (change**2 + noise**2)
    return steady


class Rest(NamedTuple):
    """What a driver's first frames say of their own looks."""

    relative: bool
    first: np.ndarray
    usual: np.ndarray
    least_angles: np.ndarray
    greatest_angles: np.ndarray

    @classmethod
    def of(cls, opening: np.ndarray, *, relative: bool) -> "Rest":
        usual = opening[0] if relative else np.median(opening, 0)
        least, greatest = np.quantile(opening[:, ANGLES], [0.03, 0.97], axis=0)
        return cls(relative, opening[0], usual, least, greatest)


def retarget(source: np.ndarray, motion: np.ndarray, rest: Rest) -> np.ndarray:
    """Return the motion with which `source` does as a driver does."""
    first, usual = rest.first, rest.usual
    change = motion - usual
    # Seen from another side, the same face measures differently.
    turned = smoothstep(abs(change[YAW]), np.radians(10), np.radians(35))
    change[SKIN] *= 1 - turned
    change[POSITION] = (motion - first)[POSITION] * np.exp(source[ZOOM] - first[ZOOM])
    change[ZOOM] = (motion - first)[ZOOM]
    if rest.relative:
        change[GAP] = (motion - first)[GAP]
    else:
        change += _SMILE * (_smile(usual) - _smile(source))
        change[GAP] = (motion - source)[GAP]
        change[GAZE] += _shrunk((usual - source)[GAZE], _OWN_GAZE)
        change[ANGLES] = _turn(source, motion[ANGLES], rest)
    change[GAP] += _WIDER_GAP * max(change[GAP], 0)
    # The mesh loses the iris behind closing lids.
    change[GAZE] *= smoothstep(motion[LIDS].mean(), SHUT, _NARROWEST_EYES)
    result: np.ndarray = source + change
    lids = zip(source[LIDS], _lid_gaps(motion), _lid_gaps(usual), strict=True)
    result[LIDS] = [_lid(*gaps) for gaps in lids]
    return result


def eased(source: np.ndarray, motion: np.ndarray) -> np.ndarray:
    """Return the change from `source` to `motion`, slowed where it nears what a photo cannot show."""
    free, most = _MOST / 2, _MOST.copy()
    free[ANGLES], most[ANGLES] = _FREE_ANGLES * _freedom(source), _MOST_ANGLES * _freedom(source)
    for limits in (free, most):
        limits[POSITION] *= np.exp(source[ZOOM])
    change: np.ndarray = motion - source
    beyond = _shrunk(change, free)
    change += (most - free) * np.tanh(beyond / (most - free)) - beyond
    change[ROOM] = 0
    change[ZOOM] = _shrunk(change[ZOOM], _FALSE_ZOOM)
    # Two large moves at once show the flaws of both, so a tilt or a turn leaves less room for the others.
    tilted = smoothstep(abs(change[ROLL]), np.radians(15), np.radians(45))
    change[YAW] *= 1 - 0.6 * tilted
    taken = max(tilted, smoothstep(abs(change[YAW]), np.radians(12), np.radians(35)))
    for place in (PITCH, POSITION, ZOOM):
        change[place] *= 1 - 0.7 * taken
    change[GAP] = max(change[GAP], -source[GAP])
    return change


def is_out_of_reach(source: np.ndarray, motion: np.ndarray) -> bool:
    return bool((np.abs(motion - source)[ANGLES] > _FREE_ANGLES * _freedom(source) + _OWN_ANGLES).any())


def _freedom(source: np.ndarray) -> np.ndarray:
    """The share of each angle's limits that a source can bear.

    A turned head hides the side that turning back would show, a tilted one its neck, and a close-up its outline.
    """
    frontal = 1 - 0.7 * smoothstep(abs(source[YAW]), np.radians(8), np.radians(38))
    upright = 1 - 0.5 * smoothstep(abs(source[ROLL]), np.radians(15), np.radians(45))
    beside, above = 0.25 + 0.75 * smoothstep(source[ROOM], 0.0, 0.6)
    yaw = min(frontal, upright, beside)
    return np.array([min(yaw, above), yaw, min(beside, above)])


def _turn(source: np.ndarray, angles: np.ndarray, rest: Rest) -> np.ndarray:
    """Movement counts from the driver's pose nearest the source's. The way there leaves room for that movement."""
    nearest = source[ANGLES].clip(rest.least_angles, rest.greatest_angles)
    reach = _FREE_ANGLES * _freedom(source)
    lowest, highest = nearest - rest.least_angles - reach, nearest - rest.greatest_angles + reach
    centred = ((lowest + highest) / 2).clip(-_OFF_CENTRE, _OFF_CENTRE)
    way = _shrunk(nearest - source[ANGLES], _OWN_ANGLES).clip(np.minimum(lowest, centred), np.maximum(highest, centred))
    turn: np.ndarray = way + angles - nearest
    return turn


def _smile(motion: np.ndarray) -> float:
    """From 0, through 1 for a polite smile, to a grin. The side of a turned face tells little."""
    excess = motion - _NO_SMILE
    amount = (excess[WIDTH] / _SMILE[WIDTH] + (excess[CORNERS] / _SMILE[CORNERS]).mean()) / 2
    return float(np.clip(amount, 0, 2) * (1 - smoothstep(abs(motion[YAW]), np.radians(20), np.radians(40))))


def _lid_gaps(motion: np.ndarray) -> np.ndarray:
    """The mesh sees the far eye of a turned head as narrower, which is no wink."""
    return mix(motion[LIDS], motion[LIDS].mean(), smoothstep(abs(motion[YAW]), np.radians(10), np.radians(30)))


def _lid(own: float, driven: float, usual: float) -> float:
    """Small changes are copied, and a blink closes an eye of any size."""
    usual = max(usual, _NARROWEST_EYES)
    lowered = max(own - _LID_GAIN * 0.3 * usual, own / 2)
    return float(np.interp(driven, [SHUT, 0.7 * usual, usual, 2 * usual], [0, lowered, own, own + _LID_GAIN * usual]))


def _shrunk(values: np.ndarray, margin: np.ndarray | float) -> np.ndarray:
    shrunk: np.ndarray = values - values.clip(-margin, margin)
    return shrunk
