"""A generator that reshapes the edges of a real glyph: its weight, contrast, stroke ends, serifs and corners."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.nn.precision import at_least_fp32, full_precision
from calotype.recipes.font.filters import GRID, shrunk
from calotype.recipes.font.networks.base import Drawing, Generator
from calotype.recipes.font.networks.settings import NetworkSettings
from calotype.recipes.font.painting.alignment import directions
from calotype.recipes.font.painting.distances import inked, signed_distances, stroke_width

_PLAIN_WIDTH = 6 / 128  # Of the content faces' strokes, as a share of the side.


class Block(nn.Module):
    """It has no norm, so that a stroke is painted alike whatever else its glyph holds."""

    def __init__(self, channels: int, style_channels: int) -> None:
        super().__init__()
        self.conv1, self.conv2 = (nn.Conv2d(channels, channels, 3, padding=1) for _ in range(2))
        self.modulation = nn.Linear(style_channels, 2 * channels)
        nn.init.kaiming_normal_(self.conv1.weight)

    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        gain, shift = self.modulation(style)[..., None, None].chunk(2, 1)
        result: Tensor = x + self.conv2(functional.silu(torch.addcmul(shift, self.conv1(x), 1 + gain)))
        return result


class Painter(Generator[Tensor]):
    """A small U-Net that adds to the content glyph's signed distances. Untrained, it only matches the weight.

    It moves no stroke: the content is laid out first, as `painting.layout` learns to from the references.
    """

    reads = ("width",)
    is_fitted = True

    def __init__(self, settings: NetworkSettings, size: int) -> None:
        super().__init__(settings, size)
        w = settings.width
        fine, middle, coarse, style = w, 3 * w, 4 * w, 2 * w
        self.reference_encoder = nn.Sequential(
            nn.Conv2d(1, w, 6, 2, 2), nn.SiLU(), nn.Conv2d(w, 2 * w, 4, 4), nn.SiLU(), nn.Conv2d(2 * w, 4 * w, 1)
        )
        self.reference_summary = nn.Sequential(nn.Linear(4 * w + 5, 4 * w), nn.SiLU(), nn.Linear(4 * w, style - 1))
        self.first = nn.Conv2d(2, fine, 6, 2, 2)
        self.downs = nn.ModuleList([nn.Conv2d(fine, middle, 2, 2), nn.Conv2d(middle, coarse, 2, 2)])
        self.ups = nn.ModuleList([nn.Conv2d(coarse, middle, 1), nn.Conv2d(middle, fine, 1)])
        self.descending = nn.ModuleList(Block(channels, style) for channels in (fine, middle))
        self.bottom = nn.ModuleList(Block(coarse, style) for _ in range(2))
        self.ascending = nn.ModuleList(Block(channels, style) for channels in (middle, fine))
        self.finishing = Block(fine, style)
        self.last = nn.Conv2d(fine, 4, 3, padding=1)
        for layer in (self.first, *self.downs, *self.reference_encoder[::2]):
            nn.init.kaiming_normal_(layer.get_parameter("weight"), nonlinearity="linear")
        for parameter in self.last.parameters():
            nn.init.zeros_(parameter)

    def encode(self, references: Tensor) -> Tensor:
        """One token for each reference. Its first channel is how many pixels further out the font's edges lie."""
        ink = 1 - references
        extra = (stroke_width(ink).flatten(1) - _PLAIN_WIDTH * self.size) / 2
        edges = directions(shrunk(ink, GRID)).sum((2, 3))
        edges = 6 * (edges / edges.sum(1, keepdim=True).clamp(min=1) - 0.25)
        features = functional.silu(self.reference_encoder(3 * ink))
        weights = shrunk(ink, features.shape[-1]) + 1e-4
        pooled = (features * weights).sum((2, 3)) / weights.sum((2, 3))
        summary = self.reference_summary(torch.cat([3 * pooled, extra, edges], 1))
        return torch.cat([extra, summary], 1)[:, None]

    def encode_content(self, content: Tensor) -> Tensor:
        return signed_distances(1 - content)

    def draw(self, content: Tensor, styles: Tensor) -> Drawing:
        style = styles.mean((1, 2))
        x, skipped = self.first(_planes(content)), []
        for block, down in zip(self.descending, self.downs, strict=True):
            skipped.append(block(x, style))
            x = down(skipped[-1])
        for block in self.bottom:
            x = block(x, style)
        for up, block in zip(self.ups, self.ascending, strict=True):
            x = block(skipped.pop() + functional.interpolate(up(x), scale_factor=2, mode="bilinear"), style)
        x = self.finishing(x, style)
        with full_precision(x):
            change = functional.pixel_shuffle(self.last(at_least_fp32(x)), 2)
            distances = content - style[:, :1, None, None] + change
        return Drawing(1 - inked(distances), distances=distances)


def _planes(distances: Tensor) -> Tensor:
    planes = torch.cat([1 - distances / 3, 2 * inked(distances)], 1)
    return planes.contiguous(memory_format=torch.channels_last)
