"""What is asked of any image that a network draws."""

from torch import Tensor
from torch.nn import functional

from calotype.nn.adversarial import bce_with_logits
from calotype.recipes.face.networks.base import DiscriminatorOutput, Terms
from calotype.recipes.face.networks.labels import YES, soften
from calotype.recipes.face.networks.settings import LossSettings


def image_terms(
    images: Tensor, output: DiscriminatorOutput, examples: Tensor, labels: Tensor, weights: LossSettings
) -> Terms:
    """Images should look real, show `labels`, and be near real `examples` that have those labels."""
    terms = {
        "adversarial": bce_with_logits(output.real_given(labels), YES),
        "attributes": weights.attributes * bce_with_logits(output.attributes, soften(labels)),
    }
    if weights.l1:
        terms["l1"] = weights.l1 * functional.l1_loss(images, examples)
    return terms
