"""Adaptive discriminator augmentation (Karras et al., "Training GANs with Limited Data", 2020)."""

import math
from collections.abc import Generator
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from calotype.errors import UsageError
from calotype.nn.precision import at_least_fp32, full_precision

_STEPS_PER_CHANGE = 4


class Step(Protocol):
    """What is needed of the engine's `Context`."""

    step: int
    training: bool

    def rand(self, *shape: int) -> Tensor: ...

    def randn(self, *shape: int) -> Tensor: ...

    def report(self, **values: Tensor) -> None: ...

    def sum(self, value: Tensor) -> Generator[Any, None, Tensor]: ...


class AdaptiveAugmentation(nn.Module):
    """Moves and recolours all that a discriminator sees, as often as keeps it from learning the real images by heart.

    Make it an attribute of the recipe, so that checkpoints hold its state.
    """

    probability: Tensor
    """How often each of its twelve changes is applied. It is logged as `augmentation`."""
    _signs_and_count: Tensor

    def __init__(self, target: float = 0.6, ramp_images: int = 500_000, probability: float = 0.0) -> None:
        """Begin at `probability`, and steer the mean sign of real images' logits to `target`.

        The probability can go from 0 to 1 within `ramp_images` real images: lower that for a short run.
        """
        super().__init__()
        if not (-1 < target < 1 and ramp_images > 0 and 0 <= probability <= 1):
            raise UsageError(
                "AdaptiveAugmentation needs a target between -1 and 1, ramp_images above 0 and a probability "
                f"from 0 to 1, not {target}, {ramp_images} and {probability}."
            )
        self._target, self._ramp_images = target, ramp_images
        self.register_buffer("probability", torch.tensor(float(probability)))
        self.register_buffer("_signs_and_count", torch.zeros(2))
        self._has_unrun_adapt = False

    def forward(self, images: Tensor, context: Step) -> Tensor:
        """Return `images`, N x C x H x W in 0..1, changed by draws from the step's `context`. Gradients pass through.

        Every three channels are recoloured as one RGB image, and all alike. In validation nothing is changed.
        """
        if self._has_unrun_adapt:
            raise ValueError("`adapt` does nothing by itself. Write `yield from self.NAME.adapt(logits, context)`.")
        if not context.training:
            return images
        images = at_least_fp32(images)
        draws = _Draws(context, self.probability, images.dtype)
        with full_precision(images):
            return _recoloured(_moved(images, draws), draws)

    def adapt(self, logits: Tensor, context: Step) -> Generator[Any, None, None]:
        """Learn from the whole batch: `yield from` this once a step, after the discriminator's losses are yielded.

        Args:
            logits: The discriminator's, for the augmented real images. Above 0 must mean "real", so subtract 0.5
                from those of a least-squares loss.
            context: The step's.
        """
        self._has_unrun_adapt = True
        return self._adapt(logits.detach(), context)

    def _adapt(self, logits: Tensor, context: Step) -> Generator[Any, None, None]:
        self._has_unrun_adapt = False
        if not context.training:
            return
        signs = at_least_fp32(logits).sign().reshape(len(logits), -1).mean(1)
        context.report(augmentation=self.probability, real_sign=signs.mean())
        whole = yield from context.sum(torch.stack([signs.sum(), signs.new_full((), len(signs))]))
        self._signs_and_count.add_(whole)
        if context.step % _STEPS_PER_CHANGE == 0:
            total, count = self._signs_and_count
            change = (total / count - self._target).sign() * count / self._ramp_images
            self.probability.add_(change).clamp_(0, 1)
            self._signs_and_count.zero_()


class _Draws:
    """Random amounts, one for each image. Each is 0 but with the given probability."""

    def __init__(self, context: Step, probability: Tensor, dtype: torch.dtype) -> None:
        self.context, self.probability, self.dtype = context, probability, dtype

    def whole(self, choices: int) -> Tensor:
        return self._sometimes((self.context.rand(1) * choices).floor())[:, 0]

    def uniform(self, reach: float, columns: int = 1) -> Tensor:
        return self._sometimes((2 * self.context.rand(columns) - 1) * reach).squeeze(1)

    def normal(self, spread: float, columns: int = 1) -> Tensor:
        return self._sometimes(self.context.randn(columns) * spread).squeeze(1)

    def _sometimes(self, amounts: Tensor) -> Tensor:
        return (amounts * (self.context.rand(1) < self.probability)).to(self.dtype)


def _moved(images: Tensor, draws: _Draws) -> Tensor:
    """Mirror, turn, zoom, stretch and shift, by finding where in the image each pixel of the result lies."""
    _, _, height, width = images.shape
    sides = torch.stack([images.new_full((), height), images.new_full((), width)])
    mirror = 1 - 2 * draws.whole(2)
    angle = draws.whole(4) * math.pi / 2 + draws.uniform(math.pi)
    zoom, stretch = draws.normal(0.2).exp2(), draws.normal(0.2).exp2()
    shift = (draws.uniform(0.125, 2) * sides).round() + draws.normal(0.125, 2) * sides

    rotation = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2)
    scales = torch.stack([zoom * stretch, zoom / stretch * mirror], 1)
    centre = (sides - 1) / 2
    axes = [torch.arange(side, device=images.device) for side in (height, width)]
    pixels = torch.cartesian_prod(*axes) - centre
    # Not a matrix product, which a GPU may round to TF32.
    turned = (pixels[None, :, None] * rotation[:, None]).sum(3)
    places = turned * scales[:, None] + (centre + shift)[:, None]
    return _sampled(images, *places.unbind(2))


def _sampled(images: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Bilinear sampling with mirrored edges. Unlike `grid_sample`, it has the second derivative that R1 needs."""
    _, channels, height, width = images.shape

    def at(row: Tensor, column: Tensor) -> Tensor:
        index = _reflected(row, height) * width + _reflected(column, width)
        return images.flatten(2).gather(2, index[:, None].expand(-1, channels, -1))

    top, left = rows.floor(), columns.floor()
    down, across = (rows - top)[:, None], (columns - left)[:, None]
    upper = at(top, left).lerp(at(top, left + 1), across)
    lower = at(top + 1, left).lerp(at(top + 1, left + 1), across)
    return upper.lerp(lower, down).view(images.shape)


def _reflected(places: Tensor, length: int) -> Tensor:
    folded = places.long() % (2 * length)
    return torch.minimum(folded, 2 * length - 1 - folded)


def _recoloured(images: Tensor, draws: _Draws) -> Tensor:
    """Change brightness and contrast, invert the grey part, and turn and scale what is left, which is the colour."""
    count, channels, height, width = images.shape
    amounts = [
        draws.normal(0.1),
        draws.normal(0.5).exp2(),
        1 - 2 * draws.whole(2),
        draws.uniform(math.pi),
        draws.normal(1.0).exp2(),
    ]
    brightness, contrast, inversion, hue, saturation = (each.view(-1, 1, 1, 1, 1) for each in amounts)
    planes = images.reshape(count, -1, 1 if channels % 3 else 3, height, width)
    planes = (planes - 0.5 + brightness) * contrast
    grey = planes.mean(2, keepdim=True)
    colour = planes - grey
    quarter_turned = (colour.roll(1, 2) - colour.roll(-1, 2)) / math.sqrt(3)
    colour = colour * hue.cos() + quarter_turned * hue.sin()
    return (grey * inversion + colour * saturation + 0.5).reshape(images.shape)
