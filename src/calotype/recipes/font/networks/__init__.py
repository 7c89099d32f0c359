"""The generators that `network.kind` chooses among."""

from typing import Any

from calotype.recipes.font.networks.base import Generator
from calotype.recipes.font.networks.fsfont import PixelGenerator
from calotype.recipes.font.networks.painter import Painter
from calotype.recipes.font.networks.strokes import StrokeGenerator

KINDS: dict[str, type[Generator[Any]]] = {"published": PixelGenerator, "strokes": StrokeGenerator, "painter": Painter}
