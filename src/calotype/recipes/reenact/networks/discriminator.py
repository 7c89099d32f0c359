"""StyleGAN2's discriminator, which DPE trains against."""

import torch
from torch import Tensor, nn

from calotype.nn.precision import at_least_fp32
from calotype.recipes.reenact.networks.stylegan2 import GAIN, ActivatedConv, Linear, leaky, trunk


class Discriminator(nn.Module):
    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.trunk = trunk(size, width)
        self.conv = ActivatedConv(width + 1, width, 3)
        self.hidden = Linear(16 * width, width)
        self.to_logit = Linear(width, 1)

    def forward(self, *batches: Tensor) -> tuple[Tensor, ...]:
        """Return the logits of each batch, as separate calls would."""
        x = self.trunk(torch.cat(batches).contiguous(memory_format=torch.channels_last))
        spread = torch.cat([_spread(part) for part in x.chunk(len(batches))])
        spread = spread.to(x.dtype).view(-1, 1, 1, 1).expand(-1, 1, 4, 4)
        x = self.conv(torch.cat([x, spread], 1))
        logits: Tensor = self.to_logit(GAIN * leaky(self.hidden(x.flatten(1))))
        return logits.chunk(len(batches))


def _spread(x: Tensor) -> Tensor:
    """Each sample's standard deviation within its group: of 4, or the next size that divides the batch."""
    group = next(size for size in (4, 3, 2, 1) if len(x) % size == 0)
    variance = torch.unflatten(at_least_fp32(x), 0, (group, -1)).var(0, correction=0)
    return (variance + 1e-8).sqrt().mean((1, 2, 3)).repeat(group)
