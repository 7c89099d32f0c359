"""A model's bare network as a file that spandrel opens, and so chaiNNer and ComfyUI."""

import io
from typing import Any, NamedTuple

import safetensors.torch
import torch
from torch import Tensor

from calotype.engine.contract.model import Model
from calotype.engine.runtime.seeding import preserved_generators
from calotype.engine.storage.model_file import plain_tensors
from calotype.errors import CalotypeError
from calotype.restoration.architectures import architectures, brief
from calotype.restoration.model import ImageModel
from calotype.restoration.settings import scale_of
from calotype.restoration.tiling import round_up

_TOLERANCE = 1e-3
_LARGEST_SIDE = 64


class BareNetwork(NamedTuple):
    architecture: str
    weights: dict[str, Tensor]
    error: float
    """The largest difference between spandrel's picture and ours, in 0..1."""
    differences: list[str]
    """Where the pictures will differ all the same."""

    def encoded(self, suffix: str, metadata: dict[str, str]) -> bytes:
        if suffix.lower() == ".safetensors":
            return safetensors.torch.save(self.weights, metadata)
        content = io.BytesIO()
        torch.save({"params": self.weights}, content)  # BasicSR's form.
        return content.getvalue()


def bare_network(model: Model[Any]) -> BareNetwork:
    """Take the network out of `model`, which is not folded, and check that spandrel gives the same picture with it."""
    if not isinstance(model, ImageModel):
        raise CalotypeError("spandrel opens only models that turn one image into another. Export to .onnx instead.")
    weights = _recognised_weights(model)
    with preserved_generators():
        descriptor = _opened(weights)
        error = _difference(model.eval(), descriptor)
    if not error <= _TOLERANCE:
        raise CalotypeError(
            f"spandrel would give another picture than this model does (by {error:.2g}, in 0..1). It reads options "
            "from the weights, and takes the default of any that they do not show; and it runs the network alone, "
            "without what `forward` adds. Export to .onnx instead."
        )
    return BareNetwork(descriptor.architecture.name, weights, error, model.differences_in_spandrel())


def _recognised_weights(model: ImageModel[Any]) -> dict[str, Tensor]:
    """The outermost part that has the tensor names of an architecture, whether or not spandrel's class built it."""
    families = [each.family for each in architectures().values()]
    types = tuple(each.network_type for each in architectures().values())
    for part in model.modules():
        weights = part.state_dict()
        if isinstance(part, types) or any(family.detect(weights) for family in families):
            return plain_tensors(weights)
    raise CalotypeError(
        "This model is none of spandrel's architectures. Export to .onnx instead, or train one of those: "
        "deblur's are network.kind nafnet, fftformer and spandrel."
    )


def _opened(weights: dict[str, Tensor]) -> Any:
    import spandrel

    try:
        return spandrel.ModelLoader().load_from_state_dict(dict(weights))
    except Exception as error:  # Its loaders guess each option from the weights, and a wrong guess fails anywhere.
        raise CalotypeError(
            f"spandrel cannot open a network with these options ({brief(error)}). Export to .onnx instead."
        ) from error


@torch.no_grad()
def _difference(model: ImageModel[Any], descriptor: Any) -> float:
    side = round_up(min(model.settings.size // scale_of(model.settings), _LARGEST_SIDE), model.stride)
    image = torch.rand(1, 1, side, side) / 2 + torch.rand(1, 3, side, side) / 2
    if descriptor.input_channels == 1:
        image = image[:, :1].expand(-1, 3, -1, -1)
    noise = torch.get_rng_state()  # Some networks draw their own.
    ours = model.at_any_size(image).clamp(0, 1)
    torch.set_rng_state(noise)
    theirs = descriptor(image[:, : descriptor.input_channels].clone())
    return float((ours - theirs).abs().max()) if ours.shape[2:] == theirs.shape[2:] else torch.inf
