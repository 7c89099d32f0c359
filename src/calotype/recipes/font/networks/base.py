"""What every generator does. Glyphs come and go as N x 1 x S x S, black on white, in 0..1."""

from typing import ClassVar, Generic, NamedTuple, TypeVar

from torch import Tensor, nn

from calotype.recipes.font.networks.settings import NetworkSettings

Encoded = TypeVar("Encoded")


class Drawing(NamedTuple):
    glyphs: Tensor
    field: Tensor | None = None
    """How far the strokes were moved at each place, if they were."""
    distances: Tensor | None = None
    """Each pixel's signed distance to the ink, if the glyphs were drawn as that."""


class Generator(nn.Module, Generic[Encoded]):
    """Draws content glyphs at `size`, in the style of references. Each is encoded apart, so that it can be reused."""

    reads: ClassVar[tuple[str, ...]]
    is_fitted: ClassVar[bool] = False
    """Whether it starts from the nearest content face, laid out as the font is, and is fitted to each new font."""

    def __init__(self, settings: NetworkSettings, size: int) -> None:
        super().__init__()
        self.settings, self.size = settings, size

    @staticmethod
    def attention_channels(settings: NetworkSettings) -> int:
        """The width that the attention's heads share between them, or 0 where there is no attention."""
        return 0

    def encode(self, references: Tensor) -> Tensor:
        """Return each reference's style as N x tokens x channels."""
        raise NotImplementedError

    def encode_content(self, content: Tensor) -> Encoded:
        raise NotImplementedError

    def draw(self, content: Encoded, styles: Tensor) -> Drawing:
        """Draw what `encode_content` returned in N x K of the styles that `encode` returned."""
        raise NotImplementedError
