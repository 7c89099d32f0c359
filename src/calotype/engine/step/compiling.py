"""The setting `compile`."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

_VARIANTS = 64
"""All the blocks of one class share a compiled `forward`, which needs a variant for each of their shapes."""


def compile_networks(recipe: nn.Module) -> None:
    """In place, so no name changes. Inner blocks are compiled too: recipes also call methods other than `forward`."""
    for module in recipe.modules():
        if type(module).forward is not nn.Module.forward and any(module.children()):
            module.compile()


@contextmanager
def compiler_settings() -> Iterator[None]:
    """Several groups may differentiate one graph, and the engine does that outside autocast."""
    with (
        torch._dynamo.config.patch(recompile_limit=_VARIANTS),
        torch._functorch.config.patch(donated_buffer=False, backward_pass_autocast="off"),
    ):
        yield
