"""One file for each kind of generator, and one row of `KINDS`."""

from calotype.recipes.reenact.networks.base import Generator
from calotype.recipes.reenact.networks.dpe import Dpe
from calotype.recipes.reenact.networks.mesh import MeshGenerator
from calotype.recipes.reenact.networks.warp import Warper

KINDS: dict[str, type[Generator]] = {"published": Dpe, "warp": Warper, "mesh": MeshGenerator}
