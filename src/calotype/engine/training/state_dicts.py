"""Finding the place in a model of weights that were saved from something else, such as one of its networks."""

import logging
from collections.abc import Iterator, Mapping

from torch import Tensor, nn

from calotype.errors import CalotypeError
from calotype.nn.weights import check_weights, plain_state

log = logging.getLogger(__name__)


def fitted(model: nn.Module, weights: Mapping[str, Tensor], source: object) -> dict[str, Tensor]:
    """Return `weights` under the model's names. Every one must have a place, and fill whole submodules.

    One layer may have another shape, as a classifier's head for other classes has.
    """
    own = plain_state(model)
    prefix, given = _best_place(own, weights, source)
    children = tuple({f"{prefix}{_first_part(name)}." for name in given})
    expected = {name: tensor for name, tensor in own.items() if f"{name}.".startswith(children)}
    placed = {prefix + name: tensor for name, tensor in given.items()}
    placed |= {name: own[name] for name in expected.keys() - placed.keys() if name.endswith("num_batches_tracked")}
    misfits = {name for name in placed.keys() & own.keys() if placed[name].shape != own[name].shape}
    if len({name.rpartition(".")[0] for name in misfits}) == 1 and 2 * len(misfits) <= len(placed):
        expected, placed = ({name: each[name] for name in each if name not in misfits} for each in (expected, placed))
    check_weights(expected or own, placed, source)
    if fresh := [name for name in own if name not in placed]:
        log.warning("%s lacks %d of the model's tensors, such as %s. They start afresh.", source, len(fresh), fresh[0])
    return placed


def _best_place(
    own: Mapping[str, Tensor], weights: Mapping[str, Tensor], source: object
) -> tuple[str, Mapping[str, Tensor]]:
    """The submodule's prefix, and the spelling of `weights`, by which most names and then most shapes agree."""
    prefixes = dict.fromkeys(prefix for name in own for prefix in _prefixes_of(name))
    best, best_score = ("", weights), (0, 0)
    rivals: list[str] = []
    for given in _unwrapped(weights):
        for prefix in prefixes:
            known = [name for name in given if prefix + name in own]
            score = len(known), sum(own[prefix + name].shape == given[name].shape for name in known)
            if score > best_score:
                best, best_score, rivals = (prefix, given), score, []
            elif score == best_score and given is best[1]:
                rivals.append(prefix)
    if best[0] and rivals and best_score == (len(weights), len(weights)):
        raise CalotypeError(
            f"The weights in {source} fit both {best[0][:-1]} and {rivals[0][:-1]}. "
            f"Save them again with the name of the one that you mean in front, as in {best[0]}{next(iter(best[1]))}."
        )
    return best


def _unwrapped(weights: Mapping[str, Tensor]) -> Iterator[Mapping[str, Tensor]]:
    """`weights`, and then without each leading part that all their names share, as a trainer's attribute is."""
    yield weights
    while len({_first_part(name) for name in weights}) == 1 and all("." in name for name in weights):
        weights = {name.partition(".")[2]: tensor for name, tensor in weights.items()}
        yield weights


def _prefixes_of(name: str) -> list[str]:
    return ["", *(name[: index + 1] for index, letter in enumerate(name) if letter == ".")]


def _first_part(name: str) -> str:
    return name.partition(".")[0]
