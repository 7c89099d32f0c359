"""Attributes run from 0 (no) to 1 (yes). The networks are taught softer values."""

import torch
from torch import Tensor

NO, YES = 0.02, 0.98


def soften(labels: Tensor) -> Tensor:
    return (YES - NO) * labels + NO


def unsoften(probabilities: Tensor) -> Tensor:
    return ((probabilities - NO) / (YES - NO)).clamp(0, 1)


def opposite(labels: Tensor, column: int) -> Tensor:
    """Targets that ask for the opposite of one attribute, and for nothing (NaN) of the others."""
    targets = torch.full_like(labels, torch.nan)
    targets[:, column] = 1 - labels[:, column]
    return targets
