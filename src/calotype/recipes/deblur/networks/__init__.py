"""The kinds of deblurring network. A new one is a file here and a row below."""

from calotype.recipes.deblur.networks.base import Generator
from calotype.recipes.deblur.networks.deconvolver import Deconvolver
from calotype.recipes.deblur.networks.deepdeblur import MultiScale
from calotype.recipes.deblur.networks.fftformer import FFTformer
from calotype.recipes.deblur.networks.nafnet import NAFNet
from calotype.recipes.deblur.networks.spandrel import ByName
from calotype.recipes.deblur.networks.unet import UNet

KINDS: dict[str, type[Generator]] = {
    "published": MultiScale,
    "nafnet": NAFNet,
    "fftformer": FFTformer,
    "unet": UNet,
    "deconvolver": Deconvolver,
    "spandrel": ByName,
}
