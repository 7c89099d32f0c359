"""Drawing faces, reading their attributes and editing them."""

import difflib
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from calotype.engine.config.resolve import resolve
from calotype.engine.contract.model import Facts, Graph, Model
from calotype.errors import CalotypeError, UsageError
from calotype.media.faces import boxes
from calotype.media.files.finding import comparable
from calotype.media.images import as_rgb
from calotype.nn.pictures import from_signed, signed_from_pixels, to_pixels
from calotype.recipes.face.framing import locate, put_back
from calotype.recipes.face.networks import ADJUSTERS, KINDS
from calotype.recipes.face.networks.base import Adjuster, DiscriminatorOutput
from calotype.recipes.face.networks.labels import soften
from calotype.recipes.face.settings import FaceSettings

SWEEP_STEPS = 8

_PIXELS_PER_BATCH = {"cpu": 15 * 128**2}  # The most for which the allocator keeps the largest maps.
_PIXELS_PER_GPU_BATCH = 2**21

Attributes = Mapping[str, float] | None


class FaceModel(Model[FaceSettings]):
    """Attributes are given from 0 (no) to 1 (yes) everywhere; each network gets them on its own scale."""

    def __init__(self, settings: FaceSettings, facts: Facts) -> None:
        super().__init__(settings, facts)
        self.attributes: list[str] = facts["attributes"]
        network, size, count = settings.network, settings.size, len(self.attributes)
        gan, adjuster_type = KINDS[network.kind], ADJUSTERS[network.adjuster]
        self.generator = gan.generator_type(network, size, count)
        self.generator.take(facts)
        self.discriminator = gan.discriminator_type(network, size, count)
        self.adjuster = adjuster_type(network, size, count) if adjuster_type else None

    def predict(
        self,
        photo: Any = None,
        attributes: Attributes = None,
        *,
        seed: int = 0,
        crop: bool = True,
        face: int | None = None,
    ) -> Any:
        """Edit the `attributes` of `photo` or, without one, draw the face of `seed`.

        The face in a photo that is larger than the model's images is found and pasted back, unless `crop` is off.
        `face` chooses among several, from 1 on the left; otherwise the largest is taken.
        """
        if photo is None:
            return next(self.draw(attributes, seed=seed))
        pixels = as_rgb(photo)
        box, image = self._cut(pixels, crop, face)
        (edited,) = self._edit(image, self.target_attributes(attributes)[None])
        result = put_back(pixels, box, edited, keep_detail=self.require_adjuster().adds_change)
        return Image.fromarray(result) if isinstance(photo, Image.Image) else result

    def draw(
        self,
        attributes: Attributes = None,
        *,
        seed: int = 0,
        count: int = 1,
        labels: np.ndarray | None = None,
        sweep: str | None = None,
    ) -> Iterator[np.ndarray]:
        """Yield `count` faces, or strips along the attribute `sweep`.

        Attributes that are not named come from the rows of `labels` in turn, or else are drawn as often as
        the training images have them.
        """
        if not 0 <= seed < 2**32:
            raise UsageError(f"The seed should be from 0 to {2**32 - 1}, not {seed}.")
        targets = self._along(sweep, attributes) if sweep else self.target_attributes(attributes)[None]
        # The legacy generator gives the noise that the original's web demo gives.
        noises, chances = np.random.RandomState(seed), np.random.default_rng(seed)
        room = _PIXELS_PER_BATCH.get(self.runtime.device.type, _PIXELS_PER_GPU_BATCH)
        batch = max(room // (len(targets) * self.settings.size**2), 1)
        for first in range(0, count, batch):
            numbers = np.arange(first, min(first + batch, count))
            noise = noises.normal(size=(len(numbers), self.settings.network.noise))
            if labels is None:
                usual = chances.random((len(numbers), len(self.attributes))) < self.facts["attribute_shares"]
            else:
                usual = labels[numbers % len(labels)]
            values = np.where(np.isnan(targets), usual[:, None], targets).reshape(-1, len(self.attributes))
            with self.inference():
                images = self.generate(self._tensor(noise.repeat(len(targets), 0)), self._tensor(values))
            for strip in np.split(to_pixels(from_signed(images)), len(numbers)):
                yield np.hstack(list(strip))

    def sweep(
        self, photo: Any, name: str, attributes: Attributes = None, *, crop: bool = True, face: int | None = None
    ) -> np.ndarray:
        """A strip of the photo's face with one attribute going from 0 to 1."""
        _, image = self._cut(as_rgb(photo), crop, face)
        return np.hstack(list(self._edit(image, self._along(name, attributes))))

    def scores(self, photo: Any, *, crop: bool = True, face: int | None = None) -> dict[str, Any]:
        """The discriminator's belief, from 0 to 1, that the photo is real and that it has each attribute."""
        _, image = self._cut(as_rgb(photo), crop, face)
        with self.inference():
            output = self.discriminator(image)
        beliefs = dict(zip(self.attributes, output.attributes[0].sigmoid().tolist(), strict=True))
        return {"real": output.real.sigmoid().item(), "attributes": beliefs}

    def target_attributes(self, attributes: Attributes) -> np.ndarray:
        """A value for each of the model's attributes: NaN where none is asked for."""
        values = np.full(len(self.attributes), math.nan)
        for name, value in (attributes or {}).items():
            if not 0 <= value <= 1:
                raise UsageError(f"The attribute {name} should be from 0 to 1, not {value}.")
            column = self._column(name)
            if not np.isnan(values[column]):
                raise UsageError(f"The attribute {name} is given twice. Give it once.")
            values[column] = value
        return values

    def set_strength(self, strength: float) -> None:
        """Replace the setting `edit_strength`."""
        if self.adjuster is None or not self.adjuster.adds_change:
            raise UsageError("Only the residual adjuster has a strength, and this model has none. Leave it out.")
        self.settings = resolve(FaceSettings, self.settings.model_dump(mode="json"), {"edit_strength": strength})

    def require_adjuster(self) -> Adjuster:
        if self.adjuster is None:
            raise CalotypeError(
                "This model has no adjuster, so it cannot edit. Train one with --set network.adjuster=residual."
            )
        return self.adjuster

    def conditions(self, attributes: Tensor) -> Tensor:
        """Attributes on the scale that the generator was taught."""
        return soften(2 * attributes - 1 if self.settings.network.signed_labels else attributes)

    def generate(self, noise: Tensor, attributes: Tensor) -> Tensor:
        images: Tensor = self.generator(noise, self.conditions(attributes))
        return images

    def adjust(self, images: Tensor, targets: Tensor, output: DiscriminatorOutput) -> Tensor:
        """Edit images in -1..1, given the discriminator's output for them. Its reading fills each NaN target."""
        attributes = torch.where(targets.isnan(), output.reading(), targets)
        return self.require_adjuster().edit(self, images, output, attributes, self.settings.edit_strength)

    def graph(self) -> Graph:
        def inputs(count: int) -> dict[str, Tensor]:
            random = torch.Generator().manual_seed(count)
            return {
                "noise": torch.randn(count, self.settings.network.noise, generator=random),
                "attributes": torch.rand(count, len(self.attributes), generator=random),
            }

        free_axes = {"noise": {0: "batch"}, "attributes": {0: "batch"}}
        return Graph(_Drawing(self), inputs(2), ("image",), free_axes, inputs(3))

    def _column(self, name: str) -> int:
        keys = [_plain(known) for known in self.attributes]
        if _plain(name) in keys:
            return keys.index(_plain(name))
        nearest = difflib.get_close_matches(_plain(name), keys, n=1)
        hint = f" Did you mean {self.attributes[keys.index(nearest[0])]}?" if nearest else ""
        raise UsageError(f"There is no attribute {name!r}.{hint} This model has: {', '.join(self.attributes)}.")

    def _along(self, name: str, attributes: Attributes) -> np.ndarray:
        targets = np.tile(self.target_attributes(attributes), (SWEEP_STEPS, 1))
        if not np.isnan(targets[0, self._column(name)]):
            raise UsageError(f"The attribute {name} is both swept and set. Choose one of the two.")
        targets[:, self._column(name)] = np.linspace(0, 1, SWEEP_STEPS)
        return targets

    def _cut(self, photo: np.ndarray, search: bool, number: int | None) -> tuple[boxes.Box, Tensor]:
        box = locate(photo, self.settings.size, self.facts["framing"], search=search, number=number)
        face = torch.from_numpy(boxes.crop(photo, box, self.settings.size))[None]
        return box, signed_from_pixels(self.runtime.move(face), self.runtime.dtype)

    def _edit(self, face: Tensor, targets: np.ndarray) -> np.ndarray:
        images = face.expand(len(targets), -1, -1, -1)
        with self.inference():
            edited = self.adjust(images, self._tensor(targets), self.discriminator(images))
        return to_pixels(from_signed(edited))

    def _tensor(self, array: np.ndarray) -> Tensor:
        return self.runtime.move(torch.from_numpy(array).to(self.runtime.dtype))


class _Drawing(nn.Module):
    """Noise and attributes in 0..1 to images in 0..1."""

    def __init__(self, model: FaceModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, noise: Tensor, attributes: Tensor) -> Tensor:
        return from_signed(self.model.generate(noise, attributes))


def _plain(name: str) -> str:
    return "_".join(comparable(name).split())
