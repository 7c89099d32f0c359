"""A generator that cannot smudge: it moves the content glyph's strokes and chooses their widths."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.nn.precision import at_least_fp32, full_precision
from calotype.recipes.font.filters import GRID, places, shrunk, slopes
from calotype.recipes.font.networks.base import Drawing, Generator
from calotype.recipes.font.networks.layers import attend
from calotype.recipes.font.networks.settings import NetworkSettings
from calotype.recipes.font.networks.skeleton import Skeleton, Thinning, find_skeleton, render

_MEASURES = 11
_TOKENS = GRID // 8


class Content(NamedTuple):
    features: Tensor
    measures: Tensor
    skeleton: Skeleton


def measure(ink: Tensor) -> Tensor:
    """Weight, centre, spread, slant, stroke widths and extent, each scaled to vary by about 1 between fonts.

    A dozen fonts are too few to learn these from.
    """
    mass = ink.sum((2, 3)) + 1
    centre = (ink * places(ink)).sum((2, 3)) / mass
    offsets = places(ink) - centre[..., None, None]
    variances = (ink * offsets.square()).sum((2, 3)) / mass
    covariance = (ink * offsets[:, :1] * offsets[:, 1:]).sum((2, 3)) / mass
    dx, dy = slopes(ink)
    edges = torch.cat([dx, dy], 1).abs().sum((2, 3)) + 1
    extent = torch.cat([ink.amax(2).sum(2), ink.amax(3).sum(2)], 1) + 1
    slant = (dx * dy).sum((2, 3)) / edges.sum(1, keepdim=True)
    ratios = [3 * (mass / 600).log(), 5 * ((variances + 1) / 150).log(), 4 * (0.75 * mass / edges).log()]
    measures = torch.cat([*ratios, 8 * (extent / 48).log(), centre / 4, covariance / 17, 20 * slant], 1)
    return 4 * torch.tanh(measures / 4)


class StyledBlock(nn.Module):
    def __init__(self, channels: int, style_channels: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(1, channels)
        self.conv1, self.conv2 = (nn.Conv2d(channels, channels, 3, padding=1) for _ in range(2))
        self.modulation = nn.Linear(style_channels, 2 * channels)
        nn.init.zeros_(self.conv2.weight)

    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        gain, shift = self.modulation(style)[..., None, None].chunk(2, 1)
        result: Tensor = x + self.conv2(functional.silu(self.conv1(self.norm(x)) * (1 + gain) + shift))
        return result


class StrokeGenerator(Generator[Content]):
    """Reads glyphs at 64 x 64 and draws them at `size`. Untrained, it redraws the content with an even pen."""

    reads = ("width", "heads", "signed")

    def __init__(self, settings: NetworkSettings, size: int) -> None:
        super().__init__(settings, size)
        w, wide = settings.width, self.attention_channels(settings)
        self.reference_encoder = nn.Sequential(
            nn.Conv2d(1, w, 6, 4, 1), nn.SiLU(), nn.Conv2d(w, 2 * w, 3, 2, 1), nn.SiLU()
        )
        self.reference_places = nn.Parameter(0.2 * torch.randn(1, 2 * w, _TOKENS, _TOKENS))
        self.reference_tokens = nn.Sequential(nn.Linear(2 * w, wide), nn.SiLU())
        self.reference_summary = nn.Linear(wide + _MEASURES, wide)
        self.style = nn.Sequential(nn.SiLU(), nn.Linear(wide, wide))
        self.content_summary = nn.Linear(_MEASURES, wide)

        self.thinning = Thinning()
        self.content_encoder = nn.Sequential(nn.Conv2d(3, w, 4, 2, 1), nn.SiLU(), nn.Conv2d(w, 2 * w, 3, 2, 1))
        self.content_places = nn.Parameter(0.2 * torch.randn(1, wide, _TOKENS, _TOKENS))
        self.down, self.up = nn.Conv2d(2 * w, wide, 3, 2, 1), nn.ConvTranspose2d(wide, 2 * w, 2, 2)
        self.blocks = nn.ModuleList(StyledBlock(channels, wide) for channels in (2 * w, wide, wide, 2 * w))
        self.norm = nn.LayerNorm(wide)
        self.query, self.key, self.value, self.join = (nn.Linear(wide, wide) for _ in range(4))

        self.local, self.overall = nn.Conv2d(2 * w, 4, 3, padding=1), nn.Linear(wide, 9)
        for parameter in (*self.local.parameters(), *self.overall.parameters()):
            nn.init.zeros_(parameter)

    @staticmethod
    def attention_channels(settings: NetworkSettings) -> int:
        return 4 * settings.width

    def encode(self, references: Tensor) -> Tensor:
        """Return, for each reference, a summary and then its places, as N x tokens x channels."""
        ink = _ink(references)
        features = self.reference_encoder(2 * ink) + self.reference_places
        tokens = self.reference_tokens(features.flatten(2).mT)
        summary = self.reference_summary(torch.cat([tokens.mean(1), measure(ink)], 1))
        return torch.cat([summary[:, None], tokens], 1)

    def encode_content(self, content: Tensor) -> Content:
        ink = _ink(content)
        with full_precision(ink):
            skeleton = find_skeleton(ink, self.thinning(ink))
        coordinates = (places(ink) / (GRID / 2)).expand(ink.shape[0], -1, -1, -1)
        planes = torch.cat([2 * ink, coordinates], 1)
        return Content(self.content_encoder(planes), measure(ink), skeleton)

    def draw(self, content: Content, styles: Tensor) -> Drawing:
        style = self.style(styles[:, :, 0].mean(1)) + 0.3 * self.content_summary(content.measures)
        fine = self.blocks[0](content.features, style)
        coarse = self.blocks[1](self.down(fine) + self.content_places, style)
        coarse = self.blocks[2](coarse + self._attend(coarse, styles[:, :, 1:].flatten(1, 2)), style)
        fine = functional.silu(self.blocks[3](fine + self.up(coarse), style))
        with full_precision(fine):
            local, overall = self.local(at_least_fp32(fine)), self.overall(at_least_fp32(style))
            return Drawing(1 - self._redraw(content.skeleton, local, overall), 2 * local[:, :2])

    def _attend(self, features: Tensor, references: Tensor) -> Tensor:
        """Each place looks at the rest of its glyph, and at the references."""
        own = self.norm(features.flatten(2).mT)
        known = torch.cat([own, references], 1)
        heads = self.settings.heads
        scale = (heads / own.shape[2]) ** 0.5
        gathered = self.join(attend(self.query(own), self.key(known), self.value(known), heads, scale))
        return torch.unflatten(gathered, 1, (_TOKENS, _TOKENS)).permute(0, 3, 1, 2)

    def _redraw(self, skeleton: Skeleton, local: Tensor, overall: Tensor) -> Tensor:
        points = skeleton.points
        thick, upright = skeleton.traits.unbind(2)
        grid = points[:, None] / (GRID / 2)
        local = functional.grid_sample(local, grid, align_corners=False)[:, :, 0].mT
        linear, shift, pen = overall.split([4, 2, 3], 1)
        points = points + points @ (0.1 * linear.unflatten(1, (2, 2))) + shift[:, None] + 2 * local[..., :2]
        # Widths vary only so much within a glyph, or a stroke whose place is in doubt would fade away.
        weight, contrast = (0.2 * pen[:, None, :2] + 0.3 * torch.tanh(local[..., 2:])).unbind(2)
        growth = weight + contrast * upright + 0.3 * pen[:, 2:] * thick
        smooth = skeleton.smoother @ torch.cat([points, growth[..., None]], 2)
        radii = 1.4 * smooth[..., 2].clamp(-0.9, 1.3).exp()
        return render(smooth[..., :2], radii, skeleton.is_real, self.size)


def _ink(glyphs: Tensor) -> Tensor:
    return 1 - shrunk(glyphs, GRID)
