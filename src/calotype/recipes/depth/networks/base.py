"""What the recipe asks of every kind of network."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np
from torch import Tensor, nn

from calotype.engine.contract.recipe import Mean
from calotype.recipes.depth.networks.settings import NetworkSettings


class Estimate(NamedTuple):
    """Maps of a frame's size: tensors from a network, and arrays from `DepthNetwork.complete`."""

    dense: Any
    """Metres."""
    error: Any
    """The expected error, as a share of the depth. It is 0 from a network that does not predict it."""
    trust: Any
    """At each reading, the chance that it is right."""


class TrainedOn(NamedTuple):
    points: int
    """Readings per 228 x 304 pixels."""
    median_depth: float


Run = Callable[[np.ndarray, np.ndarray], Estimate]
"""Takes one frame's colour and readings through the network."""


class DepthNetwork(nn.Module):
    """`forward` takes uint8 N x H x W x 3 and sparse N x H x W (metres, 0 for none), and returns its `outputs`."""

    reads: ClassVar[tuple[str, ...]]
    outputs: ClassVar[tuple[str, ...]]
    min_confidence: ClassVar[float]
    """Pixels with less are left out of a point cloud, unless the user says otherwise."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()

    def estimate(self, pixels: Tensor, depth: Tensor) -> Estimate:
        raise NotImplementedError

    def losses(self, pixels: Tensor, depth: Tensor, truth: Tensor) -> dict[str, Mean]:
        """Return unweighted terms over the pixels that `truth` has: `l1`, `mse`, and any of its own."""
        raise NotImplementedError

    def complete(self, colour: np.ndarray, metres: np.ndarray, run: Run, trained_on: TrainedOn) -> Estimate:
        """Bring any frame to what the network knows, `run` it, and bring the result back."""
        raise NotImplementedError

    def strays(self, metres: np.ndarray, estimate: Estimate) -> np.ndarray:
        """Mark the readings that are probably wrong."""
        return np.asarray((metres > 0) & (estimate.trust < 0.5))

    def doubts(self, metres: np.ndarray, trained_on: TrainedOn, *, raw: bool) -> list[str]:
        """Say how the readings are unlike those that it knows, in sentences that follow the frame's name."""
        return []

    @classmethod
    def training_advice(cls, settings: NetworkSettings, median_depth: float) -> str | None:
        """Say what to change if `settings` do not suit data of this depth."""
        return None

    def fold(self) -> None:
        """Rewrite the layers in a faster, equivalent form, for prediction."""
