"""Holding a validation part out of the training data, the same for every run."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

import numpy as np

T = TypeVar("T")

_LARGEST_HELD_GROUP = 0.25


def held_count(total: int, share: float) -> int:
    """Any share above zero holds out at least one item, and leaves at least one."""
    return min(max(round(share * total), 1), total - 1) if share and total else 0


def hold_out(items: Sequence[T], share: float) -> tuple[list[T], list[T]]:
    """Split `items` into a training and a validation part."""
    count = held_count(len(items), share)
    held = set(np.random.default_rng(0).permutation(len(items))[:count].tolist())
    return [item for n, item in enumerate(items) if n not in held], [items[n] for n in sorted(held)]


def hold_out_groups(items: Sequence[T], group_of: Callable[[T], Hashable], share: float) -> tuple[list[T], list[T]]:
    """Hold out `share` of the groups, each whole: the frames of a scene, or the clips of a person, are near copies."""
    groups = list(dict.fromkeys(map(group_of, items)))
    held = set(hold_out(groups, share)[1])
    return [item for item in items if group_of(item) not in held], [item for item in items if group_of(item) in held]


def hold_out_groups_by_size(
    items: Sequence[T], group_of: Callable[[T], Hashable], share: float
) -> tuple[list[T], list[T]]:
    """Hold out whole groups that make up `share` of the items. If every group is too large, hold out the last items."""
    wanted = held_count(len(items), share)
    sizes = Counter(map(group_of, items))
    groups = list(sizes)
    held, count = set(), 0
    for number in np.random.default_rng(0).permutation(len(groups)):
        if count + sizes[groups[number]] <= wanted:
            held.add(groups[number])
            count += sizes[groups[number]]
    smallest = min(groups, key=sizes.__getitem__)
    if wanted and not held and sizes[smallest] <= _LARGEST_HELD_GROUP * len(items):
        held = {smallest}
    if not held:
        kept = len(items) - wanted
        return list(items[:kept]), list(items[kept:])
    return [item for item in items if group_of(item) not in held], [item for item in items if group_of(item) in held]
