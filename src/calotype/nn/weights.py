"""Loading weights whole or not at all."""

from collections.abc import Iterable, Mapping

from torch import Tensor, nn

from calotype.errors import CalotypeError


def load_strictly(module: nn.Module, weights: Mapping[str, Tensor], source: object) -> None:
    """Load every tensor of `module` from `weights`, or change nothing and say how `source` differs."""
    check_weights(module.state_dict(), weights, source)
    module.load_state_dict(weights)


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
