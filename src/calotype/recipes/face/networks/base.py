"""What every kind of network and adjuster provides. Images are N x 3 x S x S in -1..1.

Generators, discriminators and adjusters are all built from the network's settings, the images' side and the number of
attributes.
"""

from collections.abc import Callable, Sequence
from typing import ClassVar, Generic, NamedTuple, Protocol, TypeVar

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from calotype.engine.config.settings import GroupSettings
from calotype.engine.contract.context import Context
from calotype.engine.contract.model import Facts
from calotype.recipes.face.networks.labels import unsoften
from calotype.recipes.face.networks.settings import LossSettings

Seen = TypeVar("Seen")
Terms = dict[str, Tensor]
OptimizerType = Callable[[list[nn.Parameter], GroupSettings], Optimizer]


class DiscriminatorOutput(NamedTuple):
    real: Tensor
    """Logits, N x 1."""
    attributes: Tensor
    """Logits, N x attributes."""
    features: list[Tensor]
    """The output of each stage of the encoder."""
    evidence: Tensor | float = 0.0
    """N x attributes: how much more real an image seems if it is said to have an attribute than to lack it."""

    def real_given(self, labels: Tensor) -> Tensor:
        return self.real + (self.evidence * (labels - 0.5)).sum(1, keepdim=True)

    def reading(self) -> Tensor:
        """The attributes that it sees, from 0 to 1."""
        return unsoften(self.attributes.sigmoid())

    def filling(self, targets: Tensor) -> Tensor:
        """`targets` with its reading in place of each NaN."""
        return torch.where(targets.isnan(), self.reading(), targets)


class Network(nn.Module):
    def partition(self) -> list[list[nn.Module]]:
        """The parts that take turns to be updated alone. Without any, it is always updated whole."""
        return []

    def take(self, facts: Facts) -> None:
        """Take what it needs of what was measured on the training images."""


class Generator(Network):
    """`forward` takes noise and conditions, and returns images."""

    lends_decoder: ClassVar[bool] = False
    """Whether it has `decode`."""

    def decode(self, features: Tensor, skips: Sequence[Tensor] = ()) -> Tensor:
        """Draw images from the smallest feature map and the discriminator's features."""
        raise NotImplementedError


class Discriminator(Network):
    """`forward` takes images, and returns a `DiscriminatorOutput`."""


class Gan:
    """A kind of network: a generator and a discriminator that belong together."""

    reads: ClassVar[tuple[str, ...]] = ("adjuster", "filters", "noise", "slope", "signed_labels", "residual_width")
    generator_type: ClassVar[type[Generator]]
    discriminator_type: ClassVar[type[Discriminator]]
    needs_meshes: ClassVar[bool] = False
    """Whether it learns from the face mesh of each image, and so from faces only."""

    @staticmethod
    def optimizer(settings: GroupSettings) -> OptimizerType | None:
        """What builds a group's optimiser, where that is not PyTorch's."""
        return None


class Networks(Protocol):
    """The rest of the model, as an adjuster sees it."""

    generator: Generator
    discriminator: Discriminator

    def conditions(self, attributes: Tensor) -> Tensor: ...

    def generate(self, noise: Tensor, attributes: Tensor) -> Tensor: ...


class StepImages(NamedTuple):
    """A step's two real batches, and what was drawn under the second one's labels."""

    real: Tensor
    labels: Tensor
    other: Tensor
    other_labels: Tensor
    noise: Tensor
    drawn: Tensor
    on_drawn: DiscriminatorOutput


class Adjuster(Network, Generic[Seen]):
    """Gives an image other attributes."""

    adds_change: ClassVar[bool] = False
    """Whether an edit is the image plus a change. It then has a strength, and can keep a larger photo's detail."""
    needs_meshes: ClassVar[bool] = False
    """Whether it sees the face mesh. It then edits images of any size, and is fitted before the first step."""

    @classmethod
    def check(cls, gan: type[Gan], *, shifted: bool) -> None:
        """Raise ValueError if it cannot learn beside these networks, whose discriminator may see `shifted` images."""

    def look(self, networks: Networks, images: Tensor) -> Seen:
        """What it needs to know of images, whatever edit is asked for. By default, the discriminator's output."""
        seen: Seen = networks.discriminator(images)
        return seen

    def edit(self, networks: Networks, images: Tensor, seen: Seen, targets: Tensor, strength: float) -> Tensor:
        """Give `images` the attributes in `targets`, and leave those that are NaN there."""
        raise NotImplementedError

    def loss_terms(self, networks: Networks, images: StepImages, weights: LossSettings, context: Context) -> Terms:
        raise NotImplementedError
