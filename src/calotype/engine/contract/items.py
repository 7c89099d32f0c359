"""Other libraries' items, in a form that stacks into a batch."""

from collections.abc import Mapping
from numbers import Number
from typing import Any

import numpy as np
from PIL import Image
from torch.utils._pytree import register_pytree_node

from calotype.media.images import as_rgb


class Row(dict[str, Any]):
    """A dictionary that also serves a recipe which was written for a NamedTuple."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"The data has no column {name!r}, only {', '.join(map(repr, self))}.")
        return self[name]


def _flatten(row: Row) -> tuple[list[Any], list[str]]:
    return list(row.values()), list(row)


def _unflatten(values: Any, names: list[str]) -> Row:
    return Row(zip(names, values, strict=True))


register_pytree_node(Row, _flatten, _unflatten)


def stackable(item: Any) -> Any:
    """PIL images become 3 x H x W in 0..1, and lists of numbers become arrays."""
    if isinstance(item, Image.Image):
        return planes(as_rgb(item))
    if isinstance(item, Mapping):
        return Row({name: stackable(value) for name, value in item.items()})
    if isinstance(item, list):
        return np.asarray(item) if _holds_only_numbers(item) else [stackable(value) for value in item]
    if isinstance(item, tuple):
        values = [stackable(value) for value in item]
        return item._make(values) if hasattr(item, "_make") else tuple(values)
    return item


def planes(pixels: np.ndarray) -> np.ndarray:
    """Turn H x W x C in 0..255 into float32 C x H x W in 0..1."""
    scaled: np.ndarray = np.moveaxis(pixels, -1, 0) / np.float32(255)
    return scaled


def _holds_only_numbers(values: list[Any]) -> bool:
    """A table is fine, but rows of several lengths make no array."""
    if values and all(isinstance(value, list) for value in values):
        return len(set(map(len, values))) == 1 and all(map(_holds_only_numbers, values))
    return all(isinstance(value, Number) for value in values)
