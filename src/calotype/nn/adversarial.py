"""Losses on a discriminator's logits, and penalties on its gradient."""

from collections.abc import Callable
from typing import Literal, get_args

import torch
from torch import Tensor
from torch.nn import functional

from calotype.errors import UsageError
from calotype.nn.precision import at_least_fp32, full_precision

Kind = Literal["logistic", "hinge", "least_squares"]
Critic = Callable[[Tensor], Tensor]


def discriminator_loss(real: Tensor, fake: Tensor, kind: Kind = "logistic") -> Tensor:
    """Return the discriminator's loss: its mean on real images plus its mean on generated ones.

    Args:
        real: Its logits for real images, in any shape.
        fake: Its logits for generated images.
        kind: "logistic" (the first GAN's, and StyleGAN's), "hinge" (BigGAN's) or "least_squares" (CycleGAN's).
    """
    _check_kind(kind)
    real, fake = at_least_fp32(real), at_least_fp32(fake)
    if kind == "hinge":
        return functional.relu(1 - real).mean() + functional.relu(1 + fake).mean()
    if kind == "least_squares":
        return (real - 1).square().mean() + fake.square().mean()
    return logistic_loss(real, real=True) + logistic_loss(fake, real=False)


def generator_loss(fake: Tensor, kind: Kind = "logistic") -> Tensor:
    """Return the generator's adversarial loss, a mean over the batch.

    Args:
        fake: The discriminator's logits for generated images, in any shape.
        kind: As in `discriminator_loss`. The logistic loss is the non-saturating one.
    """
    _check_kind(kind)
    fake = at_least_fp32(fake)
    if kind == "hinge":
        return -fake.mean()
    if kind == "least_squares":
        return (fake - 1).square().mean()
    return logistic_loss(fake, real=True)


def r1_penalty(discriminator: Critic, reals: Tensor) -> Tensor:
    """Return the mean squared norm of the logits' gradient at real images (Mescheder et al., 2018).

    The paper's weight is gamma / 2. It runs in float32 whatever the run's precision, and in validation too.

    Args:
        discriminator: Turns images into logits. Several logits for one image are summed.
        reals: A batch of real images.
    """
    return _image_gradients(discriminator, reals).square().sum(1).mean()


def gradient_penalty(discriminator: Critic, images: Tensor) -> Tensor:
    """WGAN-GP's: the mean squared distance from 1 of the norm of the logits' gradient."""
    norms: Tensor = _image_gradients(discriminator, images).norm(dim=1)
    return (norms - 1).square().mean()


def bce_with_logits(logits: Tensor, target: Tensor | float) -> Tensor:
    """The mean binary cross-entropy. Unlike PyTorch's, it takes a number as the target, and any that is smoothed."""
    return (functional.softplus(logits) - target * logits).mean()


def logistic_loss(logits: Tensor, *, real: bool) -> Tensor:
    """One side of the non-saturating GAN loss. A generator passes its fakes' logits with `real=True`."""
    return functional.softplus(-logits if real else logits).mean()


def hinge_loss(real: Tensor, fake: Tensor) -> Tensor:
    """The discriminator's hinge loss for each pair of logits. The generator's is `-fake`."""
    return functional.relu(1 - real) + functional.relu(1 + fake)


def _image_gradients(discriminator: Critic, images: Tensor) -> Tensor:
    differentiable = torch.is_grad_enabled()
    images = at_least_fp32(images.detach()).requires_grad_()
    uncompiled = torch.compiler.disable(_eagerly)  # Compiled code has no second derivative.
    with torch.enable_grad(), full_precision(images):  # An unscaled gradient would underflow in float16.
        (gradients,) = torch.autograd.grad(uncompiled(discriminator, images).sum(), images, create_graph=differentiable)
    return gradients.flatten(1)


def _eagerly(discriminator: Critic, images: Tensor) -> Tensor:
    with torch.compiler.set_stance("force_eager"):
        return discriminator(images)


def _check_kind(kind: str) -> None:
    if kind not in get_args(Kind):
        raise UsageError(f"There is no adversarial loss {kind!r}. Use one of {', '.join(get_args(Kind))}.")
