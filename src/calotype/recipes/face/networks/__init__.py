"""The tables of `network.kind` and `network.adjuster`. Each row has a file, and meets a class of base.py."""

from typing import Any

from calotype.recipes.face.networks.base import Adjuster, Gan
from calotype.recipes.face.networks.compact import CompactGan
from calotype.recipes.face.networks.guided import GuidedGan
from calotype.recipes.face.networks.littlegan import LittleGan
from calotype.recipes.face.networks.morph_adjuster import MorphAdjuster
from calotype.recipes.face.networks.published_adjuster import PublishedAdjuster
from calotype.recipes.face.networks.residual_adjuster import ResidualAdjuster

KINDS: dict[str, type[Gan]] = {"published": LittleGan, "compact": CompactGan, "guided": GuidedGan}

ADJUSTERS: dict[str, type[Adjuster[Any]] | None] = {
    "published": PublishedAdjuster,
    "residual": ResidualAdjuster,
    "morph": MorphAdjuster,
    "none": None,
}
