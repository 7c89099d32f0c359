"""Loading weights whole or not at all."""

import re
from collections.abc import Iterable, Mapping

from torch import Tensor, nn

from calotype.errors import CalotypeError


def plain_name(name: str) -> str:
    """A tensor's name without what `torch.compile` adds to it."""
    return re.sub(r"(?<![^.])_orig_mod\.", "", name)


def with_plain_names(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {plain_name(name): tensor for name, tensor in weights.items()}


def plain_state(module: nn.Module) -> dict[str, Tensor]:
    return with_plain_names(module.state_dict())


def load_some(module: nn.Module, weights: Mapping[str, Tensor]) -> None:
    """Load `weights`, which have plain names and have been checked, and leave the other tensors as they are."""
    own_names = {plain_name(name): name for name in module.state_dict()}
    module.load_state_dict({own_names[name]: tensor for name, tensor in weights.items()}, strict=False)


def load_strictly(module: nn.Module, weights: Mapping[str, Tensor], source: object) -> None:
    """Load every tensor of `module` from `weights`, or change nothing and say how `source` differs."""
    check_weights(plain_state(module), weights, source)
    load_some(module, weights)


def check_weights(expected: Mapping[str, Tensor], weights: Mapping[str, Tensor], source: object) -> None:
    shared = [name for name in expected if name in weights]
    faults = {
        "missing": [name for name in expected if name not in weights],
        "unexpected": [name for name in weights if name not in expected],
        "of another shape": [
            f"{name} is {list(weights[name].shape)}, not {list(expected[name].shape)}"
            for name in shared
            if weights[name].shape != expected[name].shape
        ],
    }
    found = [f"{len(names)} {fault} ({_first(names)})" for fault, names in faults.items() if names]
    if found:
        raise CalotypeError(
            f"The weights in {source} do not fit this network. Tensors: {'; '.join(found)}. "
            "Check that the file belongs to this recipe and these settings."
        )
    # A sum is finite only if every element is, and is several times quicker to take.
    suspects = [name for name in shared if not weights[name].sum().isfinite()]
    spoilt = [name for name in suspects if not weights[name].isfinite().all()]
    if spoilt:
        raise CalotypeError(f"{source} holds NaN or infinite weights ({_first(spoilt)}). Use an earlier file.")


def _first(names: Iterable[str]) -> str:
    first, *others = names
    return f"{first}, ..." if others else first
