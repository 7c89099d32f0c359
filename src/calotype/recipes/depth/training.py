"""The training step: the error over the pixels that have a true depth."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from calotype.engine.config.settings import Overrides
from calotype.engine.contract.context import Context
from calotype.engine.contract.model import Facts
from calotype.engine.contract.recipe import Converted, Demo, Group, Losses, Mean, Recipe
from calotype.engine.contract.samples import Data, Samples
from calotype.nn.pictures import from_pixels, sheet
from calotype.recipes.depth import data
from calotype.recipes.depth.augmentation import draw_points
from calotype.recipes.depth.convert import read_original
from calotype.recipes.depth.demo import make_demo
from calotype.recipes.depth.pictures import colour_depth
from calotype.recipes.depth.prediction import DepthModel
from calotype.recipes.depth.scoring import DepthScorer
from calotype.recipes.depth.settings import FINE_TUNING, PRESETS, DepthSettings


class Depth(Recipe[DepthSettings, DepthModel]):
    settings_type = DepthSettings
    model_type = DepthModel
    scorer_type = DepthScorer
    presets = PRESETS
    fine_tuning = FINE_TUNING

    def groups(self) -> dict[str, Group]:
        return {"generator": Group(self.model, self.settings.generator)}

    def step(self, batch: data.Item, context: Context) -> Losses:
        weights, terms = self.settings.loss.model_dump(), {}
        for name, term in self.model.network.losses(*batch).items():
            if weight := weights.get(name, 1):
                terms[name] = Mean(weight * term.total, term.count)
        return {"generator": terms}

    def preview(self, batch: data.Item) -> dict[str, Tensor]:
        dots = functional.max_pool2d(batch.sparse, 3, 1, 1)
        dense = self.model.network.estimate(batch.colour, batch.sparse).dense
        maps = torch.stack([dots, dense, batch.truth], 1).cpu().numpy()
        rows = np.stack([colour_depth(sample, like=sample[-1]) for sample in maps], 1)
        pictures = [from_pixels(row) for row in (batch.colour.cpu(), *torch.from_numpy(rows))]
        return {"colour-points-completed-true": sheet(*pictures)}

    @classmethod
    def training_data(cls, root: Path, settings: DepthSettings) -> Data:
        return data.training_data(root, settings)

    @classmethod
    def test_data(cls, root: Path, model: DepthModel) -> Samples:
        return data.test_data(root, model.settings)

    @classmethod
    def inherit_facts(cls, stored: Facts, found: Facts) -> Facts:
        """A few more frames move the median a little, which must not stop a run from resuming."""
        return stored if 0.8 < found["median_depth"] / stored["median_depth"] < 1.25 else found

    @classmethod
    def demo(cls, folder: Path) -> Demo:
        return make_demo(folder)

    @classmethod
    def made_up_data(cls, settings: DepthSettings) -> Data:
        random, (height, width) = np.random.default_rng(0), settings.crop_shape
        colours = random.integers(256, size=(8, height, width, 3), dtype=np.uint8)
        slope = np.tile(np.linspace(1, 5, width, dtype=np.float32), (height, 1))
        points = settings.points_for(slope.size)
        return Data([data.Item(colour, draw_points(slope, points, random), slope) for colour in colours])

    @classmethod
    def convert(cls, original: Path, overrides: Overrides) -> Converted:
        return read_original(original, overrides)
