"""Attributes of which an image has exactly one, as classes and a column of categories give them."""

import numpy as np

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
        chosen = waits == waits.min(-1, keepdims=True)
        values[..., group] = np.where(np.isnan(asked), chosen * _left_over(asked), asked)
    return values


def without_rivals(facts: Facts, targets: np.ndarray) -> np.ndarray:
    """To ask an edit for the whole of one class is to ask for none of the others."""
    targets = targets.copy()
    for group in facts.get(FACT, ()):
        asked = targets[..., group]
        targets[..., group] = np.where(np.isnan(asked) & (_left_over(asked) == 0), 0, asked)
    return targets


def _left_over(asked: np.ndarray) -> np.ndarray:
    left: np.ndarray = (1 - np.nansum(asked, -1, keepdims=True)).clip(0)
    return left
