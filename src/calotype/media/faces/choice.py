"""Which of several faces is meant."""

import logging
from collections.abc import Sequence

from calotype.errors import UsageError

log = logging.getLogger(__name__)

_BYSTANDER = 1 / 3
"""A face with less than this share of the greatest one's weight is not counted."""


def choose_face(places: Sequence[float], weights: Sequence[float], number: int | None, name: object) -> int:
    """Return the index of face `number` from the left, or without a number that of the greatest weight.

    `places` say how far right each face is, and `name` is the picture's or the video's.
    """
    counted = [index for index, weight in enumerate(weights) if weight >= _BYSTANDER * max(weights)]
    counted.sort(key=lambda index: places[index])
    if number is None:
        chosen = max(counted, key=lambda index: weights[index])
        if len(counted) > 1:
            position = counted.index(chosen) + 1
            log.warning("%s has %d faces. Using the largest, number %d from the left.", name, len(counted), position)
        return chosen
    if not 1 <= number <= len(counted):
        faces = "only one face" if len(counted) == 1 else f"{len(counted)} faces, counted from 1 on the left"
        raise UsageError(f"There is no face number {number} in {name}, which has {faces}.")
    return counted[number - 1]
