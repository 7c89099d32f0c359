"""DeepDeblur's discriminator, which any of the generators can train against."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional

from calotype.nn.precision import at_least_fp32
from calotype.recipes.deblur.networks.settings import NetworkSettings


class Discriminator(nn.Module):
    """Gives one logit for a patch of up to 448 pixels, and a map of them for a larger one."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        kernel_size = settings.kernel_size
        widths = [3, *(settings.width * halves // 2 for halves in (1, 1, 2, 2, 4, 4, 8, 8, 16))]
        self.layers = nn.ModuleList(
            nn.Conv2d(inputs, outputs, kernel_size, stride, kernel_size // 2, bias=False)
            for (inputs, outputs), stride in zip(pairwise(widths), (1, 2, 1, 2, 1, 4, 1, 4, 1), strict=True)
        )
        self.summary = nn.Conv2d(widths[-1], widths[-1], 4, stride=4, bias=False)
        self.logits = nn.Conv2d(widths[-1], 1, 1, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        for layer in self.layers:
            features = functional.leaky_relu_(layer(features), 0.2)
        # Patches under 193 pixels leave less than the 4 x 4 map that the next layer needs.
        height, width = features.shape[2:]
        features = functional.pad(features, (0, max(4 - width, 0), 0, max(4 - height, 0)))
        return at_least_fp32(self.logits(functional.leaky_relu_(self.summary(features), 0.2)))
