"""The table of networks. Each is one file, and meets `base.DepthNetwork`."""

from calotype.recipes.depth.networks.base import DepthNetwork
from calotype.recipes.depth.networks.blend import BlendNet
from calotype.recipes.depth.networks.costdcnet import CostDCNet
from calotype.recipes.depth.networks.universal import UniversalNet

KINDS: dict[str, type[DepthNetwork]] = {"published": CostDCNet, "blend": BlendNet, "universal": UniversalNet}
