"""spandrel's NAFNet (Chen et al., 2022), with the test-time local pooling that its published scores need."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.nn.precision import at_least_fp32
from calotype.recipes.deblur.layers import ImageConv2d
from calotype.recipes.deblur.networks.base import Generator
from calotype.recipes.deblur.networks.settings import NetworkSettings
from calotype.restoration.tiling import Footprint


class NAFNet(Generator):
    reads = ("width", "kernel_size", "encoder_blocks", "middle_blocks", "decoder_blocks", "local_pooling")

    def __init__(self, settings: NetworkSettings, patch: int) -> None:
        from spandrel.architectures.NAFNet import NAFNet as Published

        super().__init__(settings, patch)
        self.net = Published(
            width=settings.width,
            enc_blk_nums=list(settings.encoder_blocks),
            middle_blk_num=settings.middle_blocks,
            dec_blk_nums=list(settings.decoder_blocks),
        )
        self.net.ending = ImageConv2d(settings.width, 3, 3)
        window = patch * 3 // 2  # The authors' ratio. Far pixels matter little, but never not at all.
        self.footprint = Footprint(reach=window, floats_per_pixel=12 * settings.width)
        for block in [module for module in self.net.modules() if hasattr(module, "sca")]:
            channels = block.conv1.in_channels
            # Each level has twice the channels of the last, and half its size.
            block.sca[0] = LocalMean(max(window * settings.width // channels, 1))
            block.norm1, block.norm2 = ChannelNorm(channels, eps=1e-6), ChannelNorm(channels, eps=1e-6)
        self.window: int | None = window
        if not settings.local_pooling:
            self.pool_globally()

    @classmethod
    def stride_for(cls, settings: NetworkSettings) -> int:
        if len(settings.encoder_blocks) != len(settings.decoder_blocks):
            raise ValueError("`encoder_blocks` and `decoder_blocks` need the same number of levels")
        return 1 << len(settings.encoder_blocks)

    def pool_globally(self) -> None:
        self.window, self.pad_mode = None, "constant"
        for part in self.modules():
            if isinstance(part, LocalMean):
                part.is_global = True

    def differences_in_spandrel(self) -> list[str]:
        if self.window is None:
            return []
        return [
            f"spandrel pools over the whole image, not over {self.window} pixels, and pads with zeros. "
            "`calotype predict deblur --no-local-pooling` gives its picture at any size."
        ]

    def forward(self, images: Tensor) -> list[Tensor]:
        return [255 * self.net(images / 255)]


class LocalMean(nn.Module):
    """Global average pooling in training; otherwise the mean over a window that stays inside the image.

    Means over a whole photo vary less than those over a training patch, which misleads the channel attention
    (Chu et al., "Improving Image Restoration by Revisiting Global Information Aggregation", 2022).
    """

    def __init__(self, window: int) -> None:
        super().__init__()
        self.window = window
        self.is_global = False

    def forward(self, features: Tensor) -> Tensor:
        if self.training or self.is_global:
            return features.mean((2, 3), keepdim=True)
        pixels = at_least_fp32(features).permute(0, 2, 3, 1)
        down = self._along_rows(pixels)
        return self._along_rows(down.transpose(1, 2)).permute(0, 3, 2, 1)

    def _along_rows(self, pixels: Tensor) -> Tensor:
        length = pixels.shape[1]
        rows = torch.arange(length, device=pixels.device)
        ends = (rows + self.window // 2 + 1).clamp(min=self.window).minimum(torch.full_like(rows, length))
        starts = (ends - self.window).clamp(min=0)
        sums = functional.pad(pixels.cumsum(1), (0, 0, 0, 0, 1, 0))
        return (sums[:, ends] - sums[:, starts]) / (ends - starts)[:, None, None]


class ChannelNorm(nn.LayerNorm):
    """The same values as spandrel's LayerNorm2d, from one fused kernel that is safe in half precision."""

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(at_least_fp32(features).permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
