"""Refusing a small file whose settings describe a huge network."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from calotype.errors import CalotypeError

_TIMES_STORED = 4
_ALLOWANCE = 10_000_000


class ParameterBudget(TorchFunctionMode):
    """Stops building a network that `weights` are far too few to fill, before its memory is touched.

    A mode acts on its own thread only, unlike a registration hook. It meets each parameter as a module registers it.
    """

    def __init__(self, weights: Mapping[str, Tensor], source: object) -> None:
        super().__init__()
        self._source = source
        self._left = _TIMES_STORED * sum(tensor.numel() for tensor in weights.values()) + _ALLOWANCE
        self._counted: set[int] = set()

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if args and type(args[0]) is nn.Parameter and id(args[0]) not in self._counted:
            self._counted.add(id(args[0]))
            self._left -= args[0].numel()
        if self._left < 0:
            raise CalotypeError(f"The settings describe a far larger network than {self._source} holds weights for.")
        return func(*args, **(kwargs or {}))
