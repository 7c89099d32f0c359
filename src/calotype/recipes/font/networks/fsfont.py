"""FsFont's published generator, which paints every pixel."""

import torch
from torch import Tensor, nn

from calotype.nn.precision import at_least_fp32, full_precision
from calotype.recipes.font.networks.base import Drawing, Generator
from calotype.recipes.font.networks.layers import Choices, Residual, Unit, attend, centred
from calotype.recipes.font.networks.settings import NetworkSettings


class Attention(nn.Module):
    """Each place in the content glyph gathers its style from the places in the references."""

    def __init__(self, channels: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.join = (nn.Linear(channels, channels, False) for _ in range(4))
        for linear in (self.query, self.key, self.value, self.join):
            nn.init.xavier_uniform_(linear.weight)
        self.norm = nn.LayerNorm(channels, 1e-6)

    def project_keys_values(self, features: Tensor) -> Tensor:
        """Return the key and the value of each place, side by side."""
        tokens = features.flatten(2).mT
        return torch.cat([self.key(tokens), self.value(tokens)], 2)

    def forward(self, content: Tensor, styles: Tensor) -> Tensor:
        queries = self.query(content.flatten(2).mT)
        keys, values = styles.flatten(1, 2).chunk(2, 2)
        # The original scales by the number of places, not by the width of a head.
        gathered = attend(queries, keys, values, self.heads, scale=queries.shape[1] ** -0.5)
        style = self.norm(self.join(gathered) + queries)
        return torch.unflatten(style, 1, content.shape[2:]).permute(0, 3, 1, 2)


class PixelGenerator(Generator[Tensor]):
    reads = (
        "width",
        "heads",
        "reference_encoder",
        "content_encoder",
        "decoder",
        "content_sigmoid",
        "signed",
        "clip_input",
    )

    def __init__(self, settings: NetworkSettings, size: int) -> None:
        super().__init__(settings, size)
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
        self.attention = Attention(self.attention_channels(settings), settings.heads)
        choices = Choices(settings.decoder.norm, settings.decoder.activation)
        self.decoder = nn.Sequential(
            Unit(16 * w, 8 * w, Choices("instance"), kernel=1),
            *(Residual(8 * w, 8 * w, choices) for _ in range(3)),
            *(Unit(2 * n * w, n * w, choices, "up") for n in (4, 2, 1)),
        )
        self.last = Unit(w, 1, choices)

    @staticmethod
    def attention_channels(settings: NetworkSettings) -> int:
        return 8 * settings.width

    def encode(self, references: Tensor) -> Tensor:
        features = self.reference_encoder(centred(references, self.settings.signed))
        return self.attention.project_keys_values(features)

    def encode_content(self, content: Tensor) -> Tensor:
        features: Tensor = self.content_encoder(centred(content, self.settings.signed))
        return features

    def draw(self, content: Tensor, styles: Tensor) -> Drawing:
        features = self.decoder(torch.cat([self.attention(content, styles), content], 1))
        with full_precision(features):
            logits = self.last(at_least_fp32(features))
        return Drawing(torch.sigmoid(2 * logits if self.settings.signed else logits))  # tanh, brought to 0..1
