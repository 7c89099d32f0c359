"""The published generator and discriminator. Glyphs come and go as N x 1 x S x S, black on white, in 0..1."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.nn.precision import at_least_fp32, full_precision
from calotype.recipes.font.networks.layers import Choices, Residual, SpectralNorm, Unit, activation
from calotype.recipes.font.settings import DiscriminatorSettings, NetworkSettings


class Drawing(NamedTuple):
    glyphs: Tensor
    field: Tensor | None = None
    """How far the strokes were moved at each place, if they were."""


class Attention(nn.Module):
    """Each place in the content glyph gathers its style from the places in the references."""

    def __init__(self, channels: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.join = (nn.Linear(channels, channels, False) for _ in range(4))
        for linear in (self.query, self.key, self.value, self.join):
            nn.init.xavier_uniform_(linear.weight)
        self.norm = nn.LayerNorm(channels, 1e-6)

    def remember(self, features: Tensor) -> Tensor:
        """Return the key and the value of each place, side by side."""
        tokens = features.flatten(2).mT
        return torch.cat([self.key(tokens), self.value(tokens)], 2)

    def forward(self, content: Tensor, styles: Tensor) -> Tensor:
        queries = self.query(content.flatten(2).mT)
        keys, values = styles.flatten(1, 2).chunk(2, 2)
        q, k, v = (each.unflatten(2, (self.heads, -1)).transpose(1, 2) for each in (queries, keys, values))
        # The original scales by the number of places, not by the width of a head.
        gathered = functional.scaled_dot_product_attention(q, k, v, scale=queries.shape[1] ** -0.5)
        style = self.norm(self.join(gathered.transpose(1, 2).flatten(2)) + queries)
        return torch.unflatten(style, 1, content.shape[2:]).permute(0, 3, 1, 2)


class PixelGenerator(nn.Module):
    """FsFont's generator, which paints every pixel."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        self.settings = settings
        w = settings.width
        first = Choices(activation="relu" if settings.clip_input else "none")
        choices = Choices(settings.reference_encoder.norm, settings.reference_encoder.activation)
        self.reference_encoder = nn.Sequential(
            Unit(1, w, first),
            Unit(w, 2 * w, choices, "down"),
            Unit(2 * w, 4 * w, choices, "down"),
            Residual(4 * w, 4 * w, choices),
            Residual(4 * w, 4 * w, choices),
            Residual(4 * w, 8 * w, choices, down=True),
            Residual(8 * w, 8 * w, choices),
            nn.Sigmoid(),
        )
        choices = Choices(settings.content_encoder.norm, settings.content_encoder.activation)
        self.content_encoder = nn.Sequential(
            Unit(1, w, first),
            *(Unit(n * w, 2 * n * w, choices, "stride") for n in (1, 2, 4)),
            Unit(8 * w, 8 * w, choices),
            nn.Sigmoid() if settings.content_sigmoid else nn.Identity(),
        )
        self.attention = Attention(8 * w, settings.heads)
        choices = Choices(settings.decoder.norm, settings.decoder.activation)
        self.decoder = nn.Sequential(
            Unit(16 * w, 8 * w, Choices("instance"), kernel=1),
            *(Residual(8 * w, 8 * w, choices) for _ in range(3)),
            *(Unit(2 * n * w, n * w, choices, "up") for n in (4, 2, 1)),
        )
        self.last = Unit(w, 1, choices)

    def encode(self, references: Tensor) -> Tensor:
        """Return each reference's style as N x places x channels."""
        return self.attention.remember(self.reference_encoder(_centred(references, self.settings.signed)))

    def read(self, content: Tensor) -> Tensor:
        features: Tensor = self.content_encoder(_centred(content, self.settings.signed))
        return features

    def draw(self, content: Tensor, styles: Tensor) -> Drawing:
        """Draw what `read` returned in the N x K styles that `encode` returned."""
        features = self.decoder(torch.cat([self.attention(content, styles), content], 1))
        with full_precision(features):
            logits = self.last(at_least_fp32(features))
        return Drawing(torch.sigmoid(2 * logits if self.settings.signed else logits))  # tanh, brought to 0..1


class Table(nn.Module):
    """One learned vector for each font or character."""

    def __init__(self, rows: int, channels: int, spectral: bool) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(rows, channels)))
        self.spectral = SpectralNorm(rows) if spectral else nn.Identity()

    def forward(self, indices: Tensor) -> Tensor:
        return functional.embedding(indices, self.spectral(self.weight))


class Discriminator(nn.Module):
    """Scores a glyph twice, as N x 2: for being of its font, and for being its character."""

    def __init__(self, settings: DiscriminatorSettings, fonts: int, characters: int, *, signed: bool) -> None:
        super().__init__()
        self.signed = signed
        w, spectral = settings.width, settings.spectral_norm
        choices = Choices("none", settings.activation, spectral, settings.scale_residuals)
        self.features = nn.Sequential(
            Unit(1, w, Choices(activation="none", spectral=spectral), "stride"),
            *(Residual(n * w, 2 * n * w, choices, down=True) for n in (1, 2, 4)),
            Residual(8 * w, 16 * w, choices),
            Residual(16 * w, 16 * w, choices),
            activation(settings.last_activation),
        )
        self.fonts = Table(fonts, 16 * w, spectral)
        self.characters = Table(characters, 16 * w, spectral)

    def forward(self, glyphs: Tensor, font: Tensor, character: Tensor) -> Tensor:
        summary = at_least_fp32(self.features(_centred(glyphs, self.signed))).mean((2, 3))
        return (summary[:, None] * torch.stack([self.fonts(font), self.characters(character)], 1)).sum(2)


def _centred(glyphs: Tensor, signed: bool) -> Tensor:
    return 2 * glyphs - 1 if signed else glyphs
