"""What is fitted to the training images' meshes before the first step, and kept among the model's facts."""

from typing import Any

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

_FEWEST_FACES = 16
_ROUNDING = 0.02
"""How far another machine's arithmetic may move a fitted number, as a share of the largest beside it."""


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
            f"{total} training images. For other pictures, use --preset small."
        )
    facts: Facts = {}
    if is_guided:
        faces.coder = held_out.coder = Coder(*faces.meshed_images())
        facts[shapes.FACT] = faces.coder.shape_rows()
    if is_morphed:
        facts[morph_adjuster.FACT] = fit_morphs(*faces.meshed_images())
    return facts


def lasting_facts(stored: Facts, found: Facts) -> Facts:
    """`found`, but `stored` where the data is the same, so that a run may resume on another machine or version."""
    facts = {name: value for name, value in found.items() if name in stored or name != categories.FACT}
    for name in (shapes.FACT, morph_adjuster.FACT):
        if name in stored and name in found and _is_near(stored[name], found[name]):
            facts[name] = stored[name]
    return facts


def _is_near(stored: Any, found: Any) -> bool:
    if isinstance(stored, dict):
        return all(_is_near(values, found[name]) for name, values in stored.items())
    return np.allclose(stored, found, rtol=0, atol=_ROUNDING * np.abs(stored).max())
