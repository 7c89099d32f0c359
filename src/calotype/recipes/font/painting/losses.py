"""How far a painted glyph is from a real one that was aligned with its content, though never perfectly."""

from typing import NamedTuple

import numpy as np
from torch import Tensor
from torch.nn import functional

from calotype.recipes.font.filters import blur
from calotype.recipes.font.painting.alignment import directions, strays
from calotype.recipes.font.painting.distances import inked

_BAND = 2.0  # Pixels to each side of an edge, within which distances count.


class Goal(NamedTuple):
    distances: Tensor
    trust: Tensor
    """0 around strokes that only one of the two glyphs has. Learning from those would teach it to drop strokes."""


def goal_for(content: Tensor, target: Tensor) -> Goal:
    return Goal(target, (1 - 6 * blur(strays(content, target), 2.0)).clamp(min=0))


def cropped(content: Tensor, goal: Goal, share: float, random: np.random.Generator) -> tuple[Tensor, Goal]:
    """A `share` of the side, near the middle. The painter sees only so far, and the margins are mostly paper."""
    size = content.shape[-1]
    side = 8 * round(share * size / 8)
    margin = min(size // 16, (size - side) // 2)
    top, left = random.integers(margin, size - margin - side, 2, endpoint=True).tolist()
    content, distances, trust = (each[..., top : top + side, left : left + side] for each in (content, *goal))
    return content, Goal(distances, trust)


def painting_terms(drawn: Tensor, goal: Goal) -> dict[str, Tensor]:
    """Distances place the edges. Where that place is in doubt, the other two still ask for the right look."""
    target, trust = goal
    is_near = (target.abs() < _BAND) | (target.sign() * drawn < _BAND)
    distance = functional.smooth_l1_loss(drawn, target, reduction="none", beta=0.3) * is_near
    ink, real = inked(drawn), inked(target)
    turns = functional.avg_pool2d((directions(ink) - directions(real)) * trust, 2)
    weight = functional.avg_pool2d((ink - real) * trust, 2)
    return {
        "distance": (distance * trust).mean(),
        "edges": 8 * blur(turns, 1.5).abs().mean(),
        "ink": 2 * blur(weight, 3.0).abs().mean(),
    }
