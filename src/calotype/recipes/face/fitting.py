"""What is fitted to the training images' meshes before the first step, and kept among the model's facts."""

import logging

import numpy as np

from calotype.engine.contract.model import Facts
from calotype.errors import CalotypeError
from calotype.media.files.finding import Skipped
from calotype.recipes.face import categories
from calotype.recipes.face.codes import Coder
from calotype.recipes.face.data import Faces
from calotype.recipes.face.morphs import fit_morphs
from calotype.recipes.face.networks import ADJUSTERS, KINDS, morph_adjuster, shapes
from calotype.recipes.face.networks.settings import NetworkSettings

log = logging.getLogger(__name__)

_FEWEST_FACES, _PLENTY = 16, 300
_ROUNDING = 0.02
"""How far another machine's arithmetic may move a fitted number, as a share of the largest."""


def fit_to_meshes(faces: Faces, held_out: Faces, network: NetworkSettings, skipped: list[Skipped]) -> Facts:
    """If the networks need meshes, images without one leave their split and join `skipped`."""
    adjuster = ADJUSTERS[network.adjuster]
    is_guided, is_morphed = KINDS[network.kind].needs_meshes, adjuster and adjuster.needs_meshes
    if not (is_guided or is_morphed):
        return {}
    total = len(faces)
    skipped += faces.find_meshes() + held_out.find_meshes()
    if len(faces) < _FEWEST_FACES:
        raise CalotypeError(
            f"These networks learn from at least {_FEWEST_FACES} faces, and the face mesh finds {len(faces)} in the "
            f"{total} training images. For other pictures, use --preset small --set network.kind=compact."
        )
    facts: Facts = {}
    if is_guided:
        faces.coder = held_out.coder = Coder(*faces.meshed_images())
        facts[shapes.FACT] = faces.coder.shape_rows()
    if is_morphed:
        if len(faces) < _PLENTY:
            log.warning("An editor fitted to %d faces is faint or blotchy. One from --init is kept.", len(faces))
        facts[morph_adjuster.FACT] = fit_morphs(*faces.meshed_images())
    return facts


def lasting_facts(stored: Facts, found: Facts) -> Facts:
    """The facts of a run that resumes, perhaps on another machine, or that begins from a model.

    The editor learns nothing, so it is kept. Shapes follow the data, as the generator will.
    """
    facts = {name: value for name, value in found.items() if name in stored or name != categories.FACT}
    if morph_adjuster.FACT in stored and morph_adjuster.FACT in found:
        facts[morph_adjuster.FACT] = stored[morph_adjuster.FACT]
    if shapes.FACT in stored and shapes.FACT in found:
        old, new = stored[shapes.FACT], found[shapes.FACT]
        facts[shapes.FACT] = old if np.allclose(old, new, rtol=0, atol=_ROUNDING * np.abs(old).max()) else new
    return facts
