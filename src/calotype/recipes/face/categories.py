"""Attributes of which an image has exactly one, as classes and a column of categories give them."""

import numpy as np
import torch
from torch import Tensor

from calotype.engine.contract.model import Facts

FACT = "_categories"


def find_categories(labels: np.ndarray) -> list[list[int]]:
    """Runs of neighbouring columns in which every row has one yes."""
    groups, first = [], 0
    while first < labels.shape[1]:
        complete = np.flatnonzero((labels[:, first:].cumsum(1) == 1).all(0))
        length = int(complete[0]) + 1 if len(complete) else 1
        if length > 1:
            groups.append(list(range(first, first + length)))
        first += length
    return groups


def usual_labels(facts: Facts, chances: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Fill the NaN in `targets` as often as the training images have each attribute. `chances` are uniform in 0..1."""
    shares = np.array(facts["attribute_shares"])
    values = np.where(np.isnan(targets), chances < shares, targets)
    for group in facts.get(FACT, ()):
        asked = targets[..., group]
        # The first of several exponential waits to end is drawn in proportion to its rate.
        waits = np.where(np.isnan(asked), -np.log1p(-chances[..., group]) / shares[group].clip(1e-9), np.inf)
        left_over = (1 - np.nansum(asked, -1, keepdims=True)).clip(0)
        chosen = waits == waits.min(-1, keepdims=True)
        values[..., group] = np.where(np.isnan(asked), chosen * left_over, asked)
    return values


def with_rivals(facts: Facts, targets: Tensor) -> Tensor:
    """An edit that asks for some of one class gives the rest to those of the others that are NaN in `targets`."""
    for group in facts.get(FACT, ()):
        is_member = targets.new_tensor([column in group for column in range(targets.shape[1])]).bool()
        is_open, asked = targets.isnan() & is_member, ~targets.isnan() & is_member
        left_over = (1 - torch.where(asked, targets, 0).sum(1, keepdim=True)).clamp(min=0)
        is_rival = is_open & asked.any(1, keepdim=True)
        targets = torch.where(is_rival, left_over / is_open.sum(1, keepdim=True).clamp(min=1), targets)
    return targets
