"""Estimating a photo's shake, judging whether to undo it, and saying what was done."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from enum import Enum
from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from calotype.errors import CalotypeError
from calotype.media.files.finding import comparable
from calotype.media.files.outputs import check_outputs
from calotype.media.images import Picture, write_image
from calotype.media.video import is_video
from calotype.recipes.deblur.shake.deconvolution import STRIDE
from calotype.recipes.deblur.shake.field import Field
from calotype.recipes.deblur.shake.search import Search
from calotype.recipes.deblur.shake.undoing import LARGEST_TILE, changes
from calotype.recipes.deblur.shake.windows import shrunk
from calotype.restoration.files import Plan
from calotype.restoration.restorer import SMALLEST_TILE, Restorer, from_floats

log = logging.getLogger(__name__)

_SMALLEST_SIDE = 48
_MOST_DOUBT, _MOST_MISFIT = -1.85, -0.8
_SHORT_RADIUS, _MOST_DOUBT_IF_SHORT = 3, -2.4  # A lens's own softness passes for a short shake, but a doubtful one.
_LEAST_GAIN = 1.5  # In dB, as the network expects it.
_STRIP_ROWS = 256
_FADE_FRAMES = 5
_LOYALTY = 0.15  # How much less doubtful a new estimate must be to replace the last frame's.


class Verdict(Enum):
    SHAKEN = "was shaken"
    SHARP = "has no camera shake that could be found"
    UNSURE = "gave an estimate of its shake that is too doubtful to use"
    TINY = f"is under {_SMALLEST_SIDE} pixels on a side, too small to estimate a shake from"


@dataclass
class ShakeRestorer(Restorer):
    """Remembers the last image's shake and verdict, which `picture` then reports."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._kernel_files: dict[str, Path] = {}
        self._field: Field | None = None
        self._verdict = Verdict.SHARP

    def save_kernels(self, plan: Plan, *, overwrite: bool) -> None:
        """Have each picture's kernels drawn beside its result."""
        files = {source: target.with_suffix(".kernel.png") for source, target in plan if not is_video(source)}
        targets = [target for _, target in plan] + list(files.values())
        names = Counter(comparable(str(path)) for path in targets)
        clashes = [path for path in files.values() if names[comparable(str(path))] > 1]
        if clashes:
            raise CalotypeError(f"Two results would be named {clashes[0]}. Rename an input, or drop --save-kernel.")
        check_outputs(list(files.values()), files, overwrite)
        self._kernel_files = {str(source): path for source, path in files.items()}

    def picture(self, picture: Picture, name: str) -> Picture:
        restored = super().picture(picture, name)
        if self._verdict is not Verdict.SHAKEN:
            level = logging.INFO if self._verdict is Verdict.SHARP else logging.WARNING
            log.log(level, "%s %s, and is left as it is.", name, self._verdict.value)
        if self._field and name in self._kernel_files:
            write_image(self._kernel_files[name], self._field.drawn(*picture.pixels.shape[:2]))
        return restored

    @contextmanager
    def video(self, name: str) -> Iterator[Restorer]:
        options = {each.name: getattr(self, each.name) for each in fields(self)}
        restorer = _VideoRestorer(**options)
        yield restorer
        for verdict, count in restorer.verdicts.items():
            level = logging.INFO if verdict in (Verdict.SHAKEN, Verdict.SHARP) else logging.WARNING
            log.log(
                level, "%s: in %d of %d frames, the picture %s.", name, count, restorer.verdicts.total(), verdict.value
            )

    def images(self, images: Tensor) -> Tensor:
        return torch.cat([self._restored(image) for image in images.split(1)])

    def _restored(self, original: Tensor) -> Tensor:
        if min(original.shape[2:]) < _SMALLEST_SIDE:
            self._field = None
            self._amount(Verdict.TINY)
            return original
        image, networks = self.to_floats(original), self.model.generator
        with self.model.inference():
            self._field = self._find(Search(networks.estimator, networks.deconvolution, image))
        verdict = _verdict_on(self._field, image[0, 0].numel())
        if verdict is not Verdict.SHAKEN and not self._is_fading():
            self._amount(verdict)
            return original
        deconvolve = partial(self._deconvolve, self._field.gamma)
        in_tiles = partial(changes, deconvolve, shrunk(image, self._field.scale), self._field)
        tile = min(self.tile or LARGEST_TILE, LARGEST_TILE)
        change, gains = self._tiles.fit(in_tiles, tile, least=SMALLEST_TILE).split(3, 1)
        if verdict is Verdict.SHAKEN and gains.mean() < _LEAST_GAIN:
            verdict = Verdict.UNSURE
        amount = self._amount(verdict) * self.strength
        if not amount:
            return original
        if self._field.level:
            change = functional.interpolate(change, image.shape[2:], mode="bicubic")
        strips = image.add_(change, alpha=amount).split(_STRIP_ROWS, 2)
        return torch.cat([from_floats(strip, original) for strip in strips], 2)

    def _is_fading(self) -> bool:
        """Whether some of the change is still applied to an image that would otherwise be left alone."""
        return False

    def _find(self, search: Search) -> Field:
        return search.from_nothing()

    def _amount(self, verdict: Verdict) -> float:
        """Record the verdict, and return how much of the change to apply."""
        self._verdict = verdict
        return float(verdict is Verdict.SHAKEN)

    def _deconvolve(self, gamma: float, image: Tensor, kernels: Tensor, doubts: Tensor) -> Tensor:
        def network(image: Tensor, kernels: Tensor) -> Tensor:
            height, width = image.shape[2:]
            padded = functional.pad(image, (0, -width % STRIDE, 0, -height % STRIDE), "replicate")
            images, gains = self.model.generator.deconvolution(padded, kernels, doubts, image.new_full((1,) * 4, gamma))
            return torch.cat([images, functional.interpolate(gains, scale_factor=STRIDE)], 1)[:, :, :height, :width]

        return self.run(network, image, kernels)


class _VideoRestorer(ShakeRestorer):
    """Against flicker, it keeps to the last frame's shake unless another is clearly better, and fades in and out."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.verdicts = Counter[Verdict]()
        self._applied = 0.0

    def _is_fading(self) -> bool:
        """A kernel that does not fit the frame would ring even at part of its strength."""
        return self._applied > 0 and self._field is not None and self._field.misfit < _MOST_MISFIT

    def _find(self, search: Search) -> Field:
        fresh = search.from_nothing()
        if self._field is None or self._verdict is not Verdict.SHAKEN:
            return fresh
        followed = search.from_earlier(self._field)
        return followed if followed.doubt() < fresh.doubt() + _LOYALTY else fresh

    def _amount(self, verdict: Verdict) -> float:
        wanted, step = super()._amount(verdict), 1 / _FADE_FRAMES if self.verdicts else 1
        self.verdicts[verdict] += 1
        least = self._applied - step if self._is_fading() else 0
        self._applied = min(max(wanted, least), self._applied + step)
        return self._applied


def _verdict_on(field: Field, pixels: int) -> Verdict:
    radius = field.radius()
    if radius < 1.6 + pixels**0.5 / 1500:  # The more pixels a camera has, the more of them its lens blurs.
        return Verdict.SHARP
    if radius <= _SHORT_RADIUS and field.doubt() > _MOST_DOUBT_IF_SHORT:
        return Verdict.SHARP
    return Verdict.SHAKEN if field.doubt() < _MOST_DOUBT and field.misfit < _MOST_MISFIT else Verdict.UNSURE
