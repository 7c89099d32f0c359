"""What a loss term's autograd graph shows. It is walked once, when the term first appears."""

import logging
from collections.abc import Iterator, Mapping

from torch import Tensor, nn
from torch.autograd.graph import Node

from calotype.engine.contract.recipe import Mean, Terms

log = logging.getLogger(__name__)


class LossGraphs:
    """Of one group's terms."""

    def __init__(self, parameters: list[nn.Parameter]) -> None:
        self.reentrant = False
        """Whether any passes through a reentrant checkpoint, which allows only a plain `backward()`."""
        self._parameters = set(parameters)
        self._settled: set[str] = set()
        self._detached: set[str] = set()

    def review(self, terms: Terms) -> None:
        for name in terms.keys() - self._settled:
            term = terms[name]
            loss = term.total if isinstance(term, Mean) else term
            nodes = list(_nodes_of(loss))
            # Such a checkpoint builds its graph only on the way back, so its parameters cannot be seen.
            hidden = any(node.name() == "CheckpointFunctionBackward" for node in nodes)
            leaves = {loss, *(getattr(node, "variable", None) for node in nodes)}
            self.reentrant |= hidden
            if hidden or leaves & self._parameters:
                self._settled.add(name)
                self._detached.discard(name)
            else:
                self._detached.add(name)

    def warn_of_detached(self, group: str, losses: Mapping[str, float]) -> None:
        """A constant zero is let be: it is a common way to turn a term off."""
        for name in sorted(self._detached):
            if losses.get(f"{group}/{name}"):
                log.warning(
                    "The loss term %s/%s trains nothing: no parameter of its group led to it. "
                    "Look for a detach() or no_grad(), or log it with `context.report`.",
                    group,
                    name,
                )
                self._settled.add(name)
                self._detached.remove(name)


def _nodes_of(loss: Tensor) -> Iterator[Node]:
    pending, seen = [loss.grad_fn], set()
    while pending:
        node = pending.pop()
        if node is not None and node not in seen:
            seen.add(node)
            yield node
            pending += [following for following, _ in node.next_functions]
