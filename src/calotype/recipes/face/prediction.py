"""Drawing faces, reading their attributes and editing them."""

import difflib
import logging
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from calotype.engine.config.resolve import resolve
from calotype.engine.contract.model import Facts, Graph, Model
from calotype.engine.runtime.pieces import Pieces
from calotype.errors import CalotypeError, UsageError
from calotype.media.faces import boxes
from calotype.media.faces.boxes import Box
from calotype.media.images import as_rgb
from calotype.media.text.tables import plain_name
from calotype.nn.pictures import from_signed, signed_from_pixels, to_pixels
from calotype.recipes.face.categories import usual_labels, with_rivals
from calotype.recipes.face.framing import Face, around_mesh, locate, put_back
from calotype.recipes.face.graphs import drawing_graph, editing_graph
from calotype.recipes.face.networks import ADJUSTERS, KINDS
from calotype.recipes.face.networks.base import Adjuster
from calotype.recipes.face.networks.labels import soften
from calotype.recipes.face.settings import FaceSettings

log = logging.getLogger(__name__)

SWEEP_STEPS = 8

_PIXELS_PER_BATCH = {"cpu": 15 * 128**2}  # The most for which the allocator keeps the largest maps.
_PIXELS_PER_GPU_BATCH = 2**21
_LARGEST_IN_SWEEP = 384

Attributes = Mapping[str, float] | None
Square = tuple[int, int, int] | None


class FaceModel(Model[FaceSettings]):
    """Attributes are given from 0 (no) to 1 (yes) everywhere; each network gets them on its own scale."""

    def __init__(self, settings: FaceSettings, facts: Facts) -> None:
        super().__init__(settings, facts)
        self.attributes: list[str] = facts["attributes"]
        network, size, count = settings.network, settings.size, len(self.attributes)
        gan, adjuster_type = KINDS[network.kind], ADJUSTERS[network.adjuster]
        self.generator = gan.generator_type(network, size, count)
        self.discriminator = gan.discriminator_type(network, size, count)
        self.adjuster = adjuster_type(network, size, count) if adjuster_type else None
        for part in filter(None, (self.generator, self.adjuster)):
            part.take(facts)

    def predict(
        self,
        photo: Any = None,
        attributes: Attributes = None,
        *,
        seed: int = 0,
        crop: bool = True,
        face: Face = None,
        box: Square = None,
    ) -> Any:
        """Edit the `attributes` of `photo` or, without one, draw the face of `seed`.

        The face in a photo that is larger than the model's images is found and pasted back, unless `crop` is off.
        `face` chooses among several, from 1 on the left, or takes "all"; otherwise the largest is taken.
        `box` says where the head is, as (left, top, side) in pixels.
        """
        if photo is None:
            return next(self.draw(attributes, seed=seed))
        result = pixels = as_rgb(photo)
        adjuster, targets = self.require_adjuster(), self.target_attributes(attributes)[None]
        squares, failures = self._locate(pixels, crop, face, box), []
        for rough in squares:
            try:
                square, (edited,) = self._edit(result, rough, targets)
            except CalotypeError as error:
                failures.append(error)
            else:
                result = put_back(result, square, edited, keep_detail=adjuster.adds_change)
        if len(failures) == len(squares):
            raise failures[0]
        for failure in failures:
            log.warning("One face is left as it is. %s", failure)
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
        pieces = Pieces()
        for first in range(0, count, batch):
            numbers = np.arange(first, min(first + batch, count))
            noise = noises.normal(size=(len(numbers), self.settings.network.noise))
            if labels is None:
                values = usual_labels(self.facts, chances.random((len(numbers), 1, len(self.attributes))), targets)
            else:
                values = np.where(np.isnan(targets), labels[numbers % len(labels), None], targets)
            values = values.reshape(-1, len(self.attributes))
            with self.inference():
                images = pieces.by_rows(self.sample, self._tensor(noise.repeat(len(targets), 0)), self._tensor(values))
            for strip in np.split(to_pixels(from_signed(images)), len(numbers)):
                yield np.hstack(list(strip))

    def sweep(
        self,
        photo: Any,
        name: str,
        attributes: Attributes = None,
        *,
        crop: bool = True,
        face: int | None = None,
        box: Square = None,
    ) -> np.ndarray:
        """A strip of the photo's face with one attribute going from 0 to 1."""
        pixels = as_rgb(photo)
        square, *_ = self._locate(pixels, crop, face, box)
        _, edits = self._edit(pixels, square, self._along(name, attributes), _LARGEST_IN_SWEEP)
        return np.hstack(list(edits))

    def scores(self, photo: Any, *, crop: bool = True, face: int | None = None, box: Square = None) -> dict[str, Any]:
        """The discriminator's belief, from 0 to 1, that the photo is real and that it has each attribute."""
        pixels = as_rgb(photo)
        square, *_ = self._locate(pixels, crop, face, box)
        image = self._cut(pixels, square, self.settings.size)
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
            raise UsageError(
                "Only the residual and morph adjusters have a strength, and this model has neither. Leave it out."
            )
        self.settings = resolve(FaceSettings, self.settings.model_dump(mode="json"), {"edit_strength": strength})

    def require_adjuster(self) -> Adjuster[Any]:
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

    def sample(self, noise: Tensor, attributes: Tensor) -> Tensor:
        """As `generate`, outside training."""
        return self.generate(self.settings.truncation * noise, attributes)

    def look(self, images: Tensor) -> Any:
        """What `adjust` needs to know of these images."""
        return self.require_adjuster().look(self, images)

    def adjust(self, images: Tensor, targets: Tensor, seen: Any) -> Tensor:
        """Edit images in -1..1, given what `look` saw in them. An attribute whose target is NaN stays as it is."""
        targets = with_rivals(self.facts, targets)
        return self.require_adjuster().edit(self, images, seen, targets, self.settings.edit_strength)

    def graph(self) -> Graph:
        return drawing_graph(self)

    def further_graphs(self) -> dict[str, Graph]:
        return {"editor": editing_graph(self)} if self.adjuster else {}

    def _column(self, name: str) -> int:
        keys = [plain_name(known) for known in self.attributes]
        if plain_name(name) in keys:
            return keys.index(plain_name(name))
        nearest = difflib.get_close_matches(plain_name(name), keys, n=1)
        hint = f" Did you mean {self.attributes[keys.index(nearest[0])]}?" if nearest else ""
        raise UsageError(f"There is no attribute {name!r}.{hint} This model has: {', '.join(self.attributes)}.")

    def _along(self, name: str, attributes: Attributes) -> np.ndarray:
        targets = np.tile(self.target_attributes(attributes), (SWEEP_STEPS, 1))
        if not np.isnan(targets[0, self._column(name)]):
            raise UsageError(f"The attribute {name} is both swept and set. Choose one of the two.")
        targets[:, self._column(name)] = np.linspace(0, 1, SWEEP_STEPS)
        return targets

    def _locate(self, photo: np.ndarray, crop: bool, face: Face, box: Square) -> list[Box]:
        if isinstance(face, str) and face != "all":
            raise UsageError(f'`face` should be a whole number or "all", not {face!r}.')
        square = None if box is None else Box.parse(",".join(str(round(number)) for number in box))
        return locate(photo, self.settings.size, self.facts["framing"], search=crop, face=face, box=square)

    def _cut(self, photo: np.ndarray, box: Box, size: int) -> Tensor:
        face = torch.from_numpy(boxes.crop(photo, box, size))[None]
        return signed_from_pixels(self.runtime.move(face), self.runtime.dtype)

    def _edit(
        self, photo: np.ndarray, box: Box, targets: np.ndarray, largest: float = math.inf
    ) -> tuple[Box, np.ndarray]:
        """The square that is edited for the face at `box`, and its edit under each row of `targets`."""
        count, size, points = len(targets), self.settings.size, None
        if self.require_adjuster().needs_meshes:
            box, points = around_mesh(photo, box)
            size = int(min(box.side, largest))
            points = np.tile(points * size / box.side, (count, 1, 1))
        images = self._cut(photo, box, size).expand(count, -1, -1, -1)
        with self.inference():
            seen = self.look(images) if points is None else self._tensor(points)
            edited = self.adjust(images, self._tensor(targets), seen)
        return box, to_pixels(from_signed(edited))

    def _tensor(self, array: np.ndarray) -> Tensor:
        return self.runtime.move(torch.from_numpy(array).to(self.runtime.dtype))
