"""The weights that no optimiser moves: pretrained backbones, teachers, and what the `freeze` setting names."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase

import torch
from torch import Tensor, nn

from calotype.errors import UsageError
from calotype.nn.weights import plain_name

log = logging.getLogger(__name__)

_INTEGERS_BY_BYTES = {1: torch.uint8, 2: torch.int16, 4: torch.int32}


def frozen_parts(recipe: nn.Module) -> dict[str, nn.Module]:
    """Return the outermost submodules that have parameters, none of which learns."""
    frozen: dict[str, nn.Module] = {}
    for name, part in recipe.named_modules():
        learns = [parameter.requires_grad for parameter in part.parameters()]
        if learns and not any(learns) and not name.startswith(tuple(f"{outer}." for outer in frozen)):
            frozen[name] = part
    return frozen


def frozen_copies(recipe: nn.Module) -> dict[str, nn.Module]:
    """Return the frozen parts that are shaped like weights that learn. `step` may move these, as a mean teacher."""
    learning = Counter(each.shape for each in recipe.parameters() if each.requires_grad)
    copies = {}
    for name, part in frozen_parts(recipe).items():
        if Counter(each.shape for each in part.parameters()) <= learning:
            copies[name] = part
    return copies


def fingerprints(tensors: Iterable[Tensor]) -> list[int]:
    """A sum of each tensor's bits. Version counters would miss a change made through `.data`."""
    sums = []
    for tensor in tensors:
        bits = tensor.detach().flatten().view(_INTEGERS_BY_BYTES.get(tensor.element_size(), torch.int32))
        sums.append(int(bits.sum()))
    return sums


def freeze(recipe: nn.Module, patterns: Sequence[str]) -> None:
    """Stop the parameters that match any of `patterns`, or lie in a module that does, from learning."""
    named = [(plain_name(name), each) for name, each in recipe.named_parameters(remove_duplicate=False)]
    learning = {each for _, each in named if each.requires_grad}
    chosen = set()
    for pattern in patterns:
        matching = {each for name, each in named if _matches(name, pattern)}
        if not matching:
            raise _no_match(pattern, recipe)
        chosen |= matching & learning
    if chosen == learning:
        raise UsageError(f"freeze={list(patterns)} leaves nothing to train. Name fewer parameters.")
    for parameter in chosen:
        parameter.requires_grad_(False)
    frozen, total = (sum(each.numel() for each in parameters) for parameters in (chosen, learning))
    log.info("%s of %s parameters are frozen.", f"{frozen:,}", f"{total:,}")


def _matches(name: str, pattern: str) -> bool:
    """The model's parameters go by their names in its file, as well as by those in the recipe."""
    spellings = name, name.removeprefix("model.")
    return any(fnmatchcase(each, pattern) or fnmatchcase(each, f"{pattern}.*") for each in spellings)


def _no_match(pattern: str, recipe: nn.Module) -> UsageError:
    modules = [plain_name(f"{name}.")[:-1] for name, part in recipe.named_modules() if name and [*part.parameters()]]
    names = list(dict.fromkeys(name.removeprefix("model.") for name in modules))
    nearest = get_close_matches(pattern, names, n=3) or sorted(names, key=lambda name: name.count("."))[:6]
    return UsageError(f"The pattern {pattern!r} in freeze matches no parameter. Names include {', '.join(nearest)}.")
