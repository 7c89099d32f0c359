"""The camera's response. Blur is a mean of light, which a photo stores as about light ** (1 / gamma)."""

from torch import Tensor

CLIPPED = 0.98
"""A level above this may stand for any amount of light."""

_TOE = 0.1  # Keeps the curve's slope finite at black, as a camera's is.


def to_light(levels: Tensor, gamma: Tensor | float) -> Tensor:
    return ((levels.clamp(min=0) + _TOE) / (1 + _TOE)) ** gamma


def to_levels(light: Tensor, gamma: Tensor | float) -> Tensor:
    """Undo `to_light`. Below black, the curve goes on straight."""
    black = (_TOE / (1 + _TOE)) ** gamma
    lit = light.clamp(min=black)
    return lit ** (1 / gamma) * (1 + _TOE) - _TOE + (light - lit)
