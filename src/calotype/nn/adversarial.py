"""Losses on a discriminator's logits, and penalties on its gradient."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from calotype.nn.precision import full_precision


def bce_with_logits(logits: Tensor, target: Tensor | float) -> Tensor:
    """The mean binary cross-entropy. Unlike PyTorch's, it takes a number as the target, and any that is smoothed."""
    return (functional.softplus(logits) - target * logits).mean()


def logistic_loss(logits: Tensor, *, real: bool) -> Tensor:
    """The non-saturating GAN loss. A generator passes its fakes' logits with `real=True`."""
    return functional.softplus(-logits if real else logits).mean()


def hinge_loss(real: Tensor, fake: Tensor) -> Tensor:
    """The discriminator's hinge loss for each pair of logits. The generator's is `-fake`."""
    return functional.relu(1 - real) + functional.relu(1 + fake)


def gradient_norm(logits: Tensor, images: Tensor) -> Tensor:
    """The length of each logit's gradient with respect to its image, itself differentiable."""
    norms: Tensor = _image_gradients(logits, images).norm(dim=1)
    return norms


def r1_penalty(discriminator: Callable[[Tensor], Tensor], reals: Tensor) -> Tensor:
    """The mean squared norm of the logits' gradient at real images (Mescheder et al., 2018)."""
    reals = reals.detach().requires_grad_()
    with full_precision(reals):  # An unscaled gradient would underflow in float16.
        return _image_gradients(discriminator(reals), reals).square().sum(1).mean()


def _image_gradients(logits: Tensor, images: Tensor) -> Tensor:
    (gradients,) = torch.autograd.grad(logits.sum(), images, create_graph=True)
    return gradients.flatten(1)
