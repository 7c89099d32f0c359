"""The setting `compile`."""

import torch
from torch import nn

_VARIANTS = 64
"""All the blocks of one class share a compiled `forward`, which needs a variant for each of their shapes."""


def compile_networks(recipe: nn.Module) -> None:
    """In place, so no name changes. Inner blocks are compiled too: recipes also call methods other than `forward`."""
    torch._dynamo.config.recompile_limit = max(torch._dynamo.config.recompile_limit, _VARIANTS)
    torch._functorch.config.donated_buffer = False  # Several groups may differentiate one graph.
    for module in recipe.modules():
        if type(module).forward is not nn.Module.forward and any(module.children()):
            module.compile()
