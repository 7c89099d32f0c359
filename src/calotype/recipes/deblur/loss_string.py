"""The original's way of writing a loss: `1*L1+0.1*ADV`."""

import math
import re

_NAMES = {
    "l1": "l1",
    "abs": "l1",
    "mse": "mse",
    "l2": "mse",
    "psnr": "psnr",
    "perceptual": "perceptual",
    "adv": "adversarial",
    "gan": "adversarial",
}
_PLUS = re.compile(r"(?<![0-9.]e)\+")  # Not the sign of an exponent.
_TERM = re.compile(r"(?:((?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[+-]?[0-9]+)?)\s*\*\s*)?([a-z][a-z0-9]*)")


def parse_loss(text: str) -> dict[str, float]:
    """Return each term's weight, without terms of weight 0. Raises ValueError, as settings checks do."""
    weights: dict[str, float] = {}
    for term in _PLUS.split(text.lower()):
        if not (match := _TERM.fullmatch(term.strip())):
            raise ValueError(f"{term.strip()!r} is not a term; write WEIGHT*NAME, as in 1*L1+0.1*ADV")
        weight, spelling = float(match[1] or 1), match[2]
        if spelling not in _NAMES:
            raise ValueError(f"there is no loss {spelling.upper()}; use {', '.join(_NAMES).upper()}")
        if _NAMES[spelling] in weights:
            raise ValueError(f"{spelling.upper()} repeats an earlier term; give each loss once")
        if math.isinf(weight):
            raise ValueError(f"the weight of {spelling.upper()} is too large; use a finite number")
        weights[_NAMES[spelling]] = weight
    if not any(weights.values()):
        raise ValueError("every weight is 0; give at least one term a weight above 0")
    return {name: weight for name, weight in weights.items() if weight}
