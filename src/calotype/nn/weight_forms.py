"""Keeping what prediction makes of a weight, such as its packed or transformed copy."""

import math
from collections.abc import Callable, Hashable
from functools import cache
from itertools import chain
from typing import Any, TypeVar

from torch import Tensor, nn
from torch.utils.weak import WeakTensorKeyDictionary

T = TypeVar("T")

_MOST_FORMS = 2  # Each may be seven times the weight, and a server meets many sizes of image.
_FEWEST_WATCHED = 37

_forms = WeakTensorKeyDictionary()


class Forms:
    """Of one weight, for as long as that stays the same."""

    def __init__(self) -> None:
        self._version: object = None
        self._made: dict[Hashable, Any] = {}

    def get(self, weight: Tensor, kind: Hashable, make: Callable[[], T]) -> T:
        numbers = weight.detach().numpy()  # PyTorch does not count a change through `.data`, so a few are watched.
        watched = numbers.flat[:: _watching_step(numbers.shape)].tobytes()
        version = weight.data_ptr(), weight.is_inference() or weight._version, watched
        made = self._made if version == self._version else {}
        if kind not in made:
            made = dict([*made.items(), (kind, make())][-_MOST_FORMS:])
            self._made, self._version = made, version
        form: T = made[kind]
        return form


def forms_of(weight: Tensor) -> Forms | None:
    forms: Forms | None = _forms.get(weight)
    return forms


def kept_ready(weight: Tensor) -> Tensor:
    _forms[weight] = Forms()
    return weight


def keep_weights_ready(network: nn.Module) -> None:
    for weight in chain(network.parameters(), network.buffers()):
        if weight.is_cpu and weight.ndim in (2, 4):
            kept_ready(weight)


@cache
def _watching_step(shape: tuple[int, ...]) -> int:
    """It meets every filter, and at another tap each time."""
    size = math.prod(shape)
    longest = size // max(shape[0], _FEWEST_WATCHED)
    return next((step for step in range(longest, 1, -1) if math.gcd(step, size) == 1), 1)
