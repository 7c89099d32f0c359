"""Any of spandrel's architectures as one kind of module, which can be trained and tiled."""

import math
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from calotype.errors import CalotypeError, UsageError
from calotype.nn.precision import FullPrecisionConv2d, at_least_fp32, full_precision
from calotype.restoration.architectures import Architecture, brief, find_architecture
from calotype.restoration.tiling import PROBE_SIDE, Footprint, measured_footprint

_PERIOD = 16  # Most windows and strides divide this.


class SpandrelNetwork(nn.Module):
    """Maps N x 3 x H x W in 0..1, of any size, to the same `scale` times as large, as spandrel would but unclamped.

    A network for grey images is run on each channel.
    """

    def __init__(self, name: str, options: Mapping[str, Any], scale: int) -> None:
        super().__init__()
        architecture = find_architecture(name)
        self.name, self.scale = architecture.name, scale
        self.net = architecture.build(options, scale)
        descriptor = _described(self.net, architecture, scale)
        channels = descriptor.input_channels, descriptor.output_channels
        if descriptor.purpose == "Inpainting":
            raise UsageError(f"{self.name} needs a mask. Choose an architecture that takes an image alone.")
        if channels not in ((3, 3), (1, 1)):
            raise CalotypeError(
                f"This {self.name} turns {channels[0]} channels into {channels[1]}. Use one for RGB or for grey images."
            )
        self._is_grey = channels == (1, 1)
        self._sizes = descriptor.size_requirements
        self._call = descriptor._call_fn  # The public call forbids gradients.
        self._takes_batches = self.name not in ("DRUNet", "IPT") and options.get("mode") != "FDnCNN"
        self._half_types = {torch.float16: descriptor.supports_half, torch.bfloat16: descriptor.supports_bfloat16}
        _keep_images_in_fp32(self.net, channels[0], scale)
        self.footprint = self._probe()

    def forward(self, images: Tensor) -> Tensor:
        if not self._is_grey:
            return self._run(images)
        if not (self.training or torch.compiler.is_exporting()) and (images == images[:, :1]).all():
            return self._run(images[:, :1]).expand(-1, 3, -1, -1)
        planes = self._run(images.flatten(0, 1)[:, None])
        return torch.unflatten(planes[:, 0], 0, (-1, 3))

    def _run(self, images: Tensor) -> Tensor:
        height, width = images.shape[2:]
        if self.name == "GFPGAN" and max(height, width) > self._sizes.minimum:
            raise CalotypeError(f"GFPGAN takes one aligned face of {self._sizes.minimum} pixels a side. Crop it first.")
        bears_half = self._half_types.get(torch.get_autocast_dtype(images.device.type))
        padded = self._padded(images)
        batches = [padded] if self._takes_batches else padded.split(1)
        with nullcontext() if bears_half else full_precision(images):
            output = torch.cat([self._call(self.net, batch.clone()) for batch in batches])  # RCAN changes its input.
        return at_least_fp32(output).narrow(2, 0, height * self.scale).narrow(3, 0, width * self.scale)

    def _padded(self, images: Tensor) -> Tensor:
        """Mirror the lower and right edges, in steps that an ONNX graph can take at any size."""
        if self._sizes.none:
            return images
        multiple = self._sizes.multiple_of
        sides = [torch.sym_max(side, self._sizes.minimum) for side in images.shape[2:]]
        if self._sizes.square:
            sides = [torch.sym_max(*sides)] * 2
        for axis, side in enumerate(sides, 2):
            places = torch.arange((side + multiple - 1) // multiple * multiple, device=images.device)
            last = images.shape[axis] - 1
            images = images.index_select(axis, (last - (last - places).abs()).clamp(min=0))
        return images

    @torch.no_grad()
    def _probe(self) -> Footprint:
        image = self._padded(torch.zeros(1, 1 if self._is_grey else 3, PROBE_SIDE, PROBE_SIDE))
        footprint = measured_footprint(self.net.eval(), self._check_runs, image, self.scale)
        self.net.train()
        floats = footprint.floats_per_pixel * (3 if self._is_grey else 1)
        return Footprint(footprint.reach, floats, math.lcm(_PERIOD, self._sizes.multiple_of))

    def _check_runs(self, image: Tensor) -> None:
        try:
            scale = self._call(self.net, image).shape[2] / image.shape[2]
        except Exception as error:  # Options that do not go together show only now, in any way.
            raise UsageError(f"This {self.name} cannot run ({brief(error)}). Check network.options.") from error
        if scale != self.scale:
            raise UsageError(
                f"This {self.name} enlarges {scale:g} times, but the scale is {self.scale}. "
                "Check network.options: some networks need an `upsampler`, and some have one scale only."
            )


def _described(network: nn.Module, architecture: Architecture, scale: int) -> Any:
    """How the network is to be called. spandrel says so only of weights that it loads, into a copy."""
    import spandrel

    try:
        return architecture.family.load(network.state_dict())
    except CalotypeError:
        raise
    except Exception:  # Weights do not show every option. Such a network trains, though spandrel cannot open it.
        return spandrel.ImageModelDescriptor(
            network, network.state_dict(), architecture.family, "SR", [], False, True, scale, 3, 3
        )


def _keep_images_in_fp32(network: nn.Module, channels: int, scale: int) -> None:
    """bfloat16 has 8 bits, so a layer that reads or writes the image itself would band a smooth sky."""
    for layer in network.modules():
        if type(layer) is nn.Conv2d:
            feeds_pixel_shuffle = layer.out_channels == channels * scale**2 != layer.in_channels
            if feeds_pixel_shuffle or channels in (layer.in_channels, layer.out_channels):
                layer.__class__ = FullPrecisionConv2d
