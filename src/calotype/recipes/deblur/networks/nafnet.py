"""NAFNet (Chen et al., 2022), under the tensor names of its release, which spandrel opens too."""

from itertools import starmap

from torch import Tensor, nn

from calotype.recipes.deblur.layers import ImageConv2d
from calotype.recipes.deblur.networks.base import Generator
from calotype.recipes.deblur.networks.nafnet_block import Block, LocalMean
from calotype.recipes.deblur.networks.settings import NetworkSettings
from calotype.restoration.tiling import Footprint


class NAFNet(Generator):
    reads = ("width", "kernel_size", "encoder_blocks", "middle_blocks", "decoder_blocks", "local_pooling")

    def __init__(self, settings: NetworkSettings, patch: int) -> None:
        super().__init__(settings, patch)
        window = patch * 3 // 2  # The authors' ratio. Far pixels matter little, but never not at all.
        self.net = _UNet(settings, window)
        self.footprint = Footprint(reach=window, floats_per_pixel=12 * settings.width)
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


class _UNet(nn.Module):
    def __init__(self, settings: NetworkSettings, window: int) -> None:
        super().__init__()
        widths = [settings.width << level for level in range(len(settings.encoder_blocks) + 1)]

        def blocks(level: int, count: int) -> nn.Sequential:
            return nn.Sequential(*(Block(widths[level], max(window >> level, 1)) for _ in range(count)))

        upward = range(len(widths) - 2, -1, -1)
        self.intro = nn.Conv2d(3, settings.width, 3, padding=1)
        self.ending = ImageConv2d(settings.width, 3, 3)
        self.encoders = nn.ModuleList(starmap(blocks, enumerate(settings.encoder_blocks)))
        self.decoders = nn.ModuleList(map(blocks, upward, settings.decoder_blocks))
        self.middle_blks = blocks(len(widths) - 1, settings.middle_blocks)
        self.ups = nn.ModuleList(
            nn.Sequential(nn.Conv2d(width, 2 * width, 1, bias=False), nn.PixelShuffle(2)) for width in widths[:0:-1]
        )
        self.downs = nn.ModuleList(nn.Conv2d(width, 2 * width, 2, 2) for width in widths[:-1])

    def forward(self, images: Tensor) -> Tensor:
        features, skips = self.intro(images), []
        for encoder, down in zip(self.encoders, self.downs, strict=True):
            skips.append(encoder(features))
            features = down(skips[-1])
        features = self.middle_blks(features)
        for decoder, up in zip(self.decoders, self.ups, strict=True):
            features = decoder(up(features) + skips.pop())
        sharp: Tensor = self.ending(features) + images
        return sharp
