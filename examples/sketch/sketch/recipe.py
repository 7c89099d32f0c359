"""A plug-in that uses every hook. Its two layers learn to turn a photo into a line drawing."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from skimage import data, filters
from torch import Tensor, nn

import calotype


class Settings(calotype.Settings):
    size: int = 32
    pencil: calotype.GroupSettings = calotype.GroupSettings(lr=1e-2)


class Pencil(calotype.ImageModel[Settings]):
    def __init__(self, settings: Settings, facts: dict[str, Any]) -> None:
        super().__init__(settings, facts)
        self.layers = nn.Sequential(nn.Conv2d(3, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        return (1 - self.layers(images - 0.5)).expand_as(images)


def write_pair(split: Path, name: str, photo: np.ndarray) -> None:
    lines = (4 * filters.sobel(photo.mean(2) / 255)).clip(0, 1)
    calotype.write_image(split / "input" / name, photo)
    calotype.write_image(split / "target" / name, (255 * (1 - lines)).astype(np.uint8))


class SketchCommands(calotype.Commands):
    summary = "turn photos into line drawings"
    models = (
        calotype.PackagedModel(
            name="sketch", about="any photo", licence="Apache-2.0", file=Path(__file__).with_name("default.safetensors")
        ),
    )

    def add_predict_arguments(self, parser: ArgumentParser) -> None:
        super().add_predict_arguments(parser)
        parser.add_argument("--darkness", type=float, default=1.0, help="how dark the lines are")

    def predict(self, model: Pencil, arguments: Namespace) -> None:
        def draw(source: Path, target: Path) -> None:
            ink = arguments.darkness * (255 - model.predict(source))
            calotype.write_image(target, (255 - ink).clip(0, 255).astype(np.uint8))

        self.for_each_image(arguments, draw)

    def prepare(self, arguments: Namespace) -> None:
        out, sources = arguments.out, arguments.sources
        with calotype.preparing(out, "sketch", sources=sources, overwrite=arguments.overwrite) as (folder, _):
            for number, source in enumerate(sources):
                write_pair(folder / "train", f"{number}.png", calotype.read_rgb(source))

    def build_page(self, page: calotype.Page) -> None:
        import gradio

        photo = page.upload("Photo")
        page.button("Sketch", photo, darkness=gradio.Slider(0, 3, 1, label="Darkness"))


class Sketch(calotype.ImageRecipe[Settings, Pencil]):
    settings_type, model_type, commands_type = Settings, Pencil, SketchCommands

    def groups(self) -> dict[str, calotype.Group]:
        return {"pencil": calotype.Group(self.model, self.settings.pencil)}

    def step(self, batch: Any, context: calotype.Context) -> dict[str, dict[str, Tensor]]:
        return {"pencil": {"l2": (self.model(batch.input) - batch.target).square().mean()}}

    @classmethod
    def demo(cls, folder: Path) -> calotype.Demo:
        for number, tile in enumerate(np.split(data.astronaut(), 16)):
            write_pair(folder / "train", f"{number}.png", tile)
        write_pair(folder / "test", "cat.png", data.chelsea())
        return calotype.Demo(folder, "One photo and its edges.", [str(folder / "test/input/cat.png")], "cat.png")

    @classmethod
    def convert(cls, original: Path, overrides: dict[str, Any]) -> calotype.Converted:
        model = Pencil(Settings(), {})
        model.layers.load_state_dict(torch.load(original, map_location="cpu", weights_only=True))
        return calotype.Converted(model, origin=original.name, licence="as its authors state")
