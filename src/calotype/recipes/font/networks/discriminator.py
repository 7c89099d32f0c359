"""The published projection discriminator, which any generator may train against."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.nn.precision import at_least_fp32
from calotype.recipes.font.networks.layers import Choices, Residual, SpectralNorm, Unit, activation, centred
from calotype.recipes.font.networks.settings import DiscriminatorSettings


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
        summary = at_least_fp32(self.features(centred(glyphs, self.signed))).mean((2, 3))
        embeddings = torch.stack([self.fonts(font), self.characters(character)], 1)
        return (summary[:, None] * embeddings).sum(2)
