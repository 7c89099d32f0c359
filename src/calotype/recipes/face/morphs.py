"""What each attribute does to the shape and the shading of a face, by regression over the training images."""

from collections.abc import Iterable

import numpy as np
import scipy  # Its parts load when first used, which prediction never does.
import torch

from calotype.media.faces import landmarks
from calotype.media.faces.landmarks import span
from calotype.media.faces.mesh import face_mesh
from calotype.recipes.face.networks.morph_adjuster import Head, spots

_MIRROR = (-1, 1, 1)
_BLACK = 16
"""Added to a level before its logarithm, so that noise in the dark does not count."""
_FURTHEST_COLOUR = 0.6
"""From the face's own, as a logarithm. What lies further is hair, a hand or sunglasses."""
_REGION_REACH, _FAINT = 0.15, (0.22, 0.36)
"""Effects are averaged over this many eye distances, and fade out between these shares of their greatest."""
_PLAIN_SEPARATION, _MOST_EXAGGERATION = 3.0, 2.0
"""An effect of fewer standard deviations than the first is hard to see, and is exaggerated up to the second."""
_PARTED = 0.06
"""The gap between the lips, in eye distances, from which teeth show."""
_OPENING = 0.25
"""An attribute that widens the gap by this share of `_PARTED` is taken to open the mouth."""
_RIDGE = 1e-3


def fit_morphs(images: Iterable[np.ndarray], meshes: np.ndarray, labels: np.ndarray) -> dict[str, list[object]]:
    """The buffers of `MorphAdjuster`. Each image runs from -1 to 1 in its mesh."""
    typical, triangles = torch.from_numpy(face_mesh().typical), torch.from_numpy(face_mesh().triangles)
    points = torch.from_numpy(meshes[:, : len(typical)]).double()
    mean = Head.fit(typical, points).shapes.mean(0)
    head = Head.fit(mean, points)
    shapes, facing = (head.shapes - mean).numpy(), (head.axes / head.scale)[:, 2, :2].numpy()
    places = (spots(own[None, :, :2], triangles)[0].numpy() for own in points)
    colours = np.array([_colours(*pair) for pair in zip(images, places, strict=True)], np.float32)
    # An edit can neither turn the head nor paint teeth, so effects are those at one turn and with the lips as they are.
    gap = span(head.shapes.numpy(), landmarks.LIPS_INNER)[:, 1]
    known = np.column_stack([facing, gap, gap.clip(max=_PARTED)])

    surface = spots(typical[None], triangles)[0].numpy()
    moves, shades = _effects(shapes, labels, known), _effects(colours, labels, known)
    moves = (moves + moves[:, _twins(typical.numpy())] * _MIRROR) / 2
    shades = _without_tint((shades + shades[:, _twins(surface)]) / 2) * _inside(surface)[:, None]
    readers, separations = _readers(shapes.reshape(len(shapes), -1), labels)
    gains = (_PLAIN_SEPARATION / separations).clip(1, _MOST_EXAGGERATION)[:, None] * _regions(moves, shades, surface)
    morphs = {
        "mean": mean.numpy(),
        "triangles": triangles.numpy(),
        "moves": gains[:, : len(typical), None] * moves,
        "shades": gains[..., None] * shades,
        "openings": np.where(_effects(gap, labels, facing) > _OPENING * _PARTED, 1.0, 0.0),
        "readers": readers,
    }
    return {name: values.round(4).tolist() for name, values in morphs.items()}


def _colours(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Logarithms of the colour at each place, without the face's own colour and the light's."""
    pixels = (places[:, ::-1].T + 1) * len(image) / 2 - 0.5
    planes = np.moveaxis(image.astype(np.float32), 2, 0)
    levels = np.stack([scipy.ndimage.map_coordinates(plane, pixels, order=1, mode="nearest") for plane in planes], 1)
    colours = np.log(_BLACK + levels)
    own: np.ndarray = (colours - np.median(colours, 0)).clip(-_FURTHEST_COLOUR, _FURTHEST_COLOUR)
    return own


def _effects(values: np.ndarray, labels: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Inputs are centred, so that each of several classes is measured from their middle."""
    inputs = np.hstack([labels, known])
    weights = np.linalg.pinv(inputs - inputs.mean(0), rcond=1e-6)[: labels.shape[1]]
    effects = np.tensordot(weights, values, 1)
    # With few faces most of an effect is chance, so each is shrunk by its squared standard error.
    errors = np.multiply.outer(np.square(weights).sum(1), values.var(0))
    shrunk: np.ndarray = effects * effects**2 / (effects**2 + errors + 1e-20)
    return shrunk


def _twins(places: np.ndarray) -> np.ndarray:
    """The index of each place's twin on the other side of a symmetric face."""
    twins: np.ndarray = scipy.spatial.distance.cdist(places * _MIRROR, places).argmin(1)
    return twins


def _without_tint(shades: np.ndarray) -> np.ndarray:
    """Most of the face keeps its colour, and changes of hue, which owe much to make-up and lamps, are halved."""
    shades = shades - np.median(shades, 1, keepdims=True)
    greyer: np.ndarray = (shades + shades.mean(2, keepdims=True)) / 2
    return greyer


def _inside(surface: np.ndarray) -> np.ndarray:
    """From 0 at the face's outline, where hair and background come in, to 1 a little way inside."""
    return _ramp(scipy.spatial.distance.cdist(surface[:, :2], surface[landmarks.OUTLINE, :2]).min(1), 0.05, 0.25)


def _regions(moves: np.ndarray, shades: np.ndarray, surface: np.ndarray) -> np.ndarray:
    """Attributes x spots: 1 in the part of the face that an attribute concerns, and 0 in the rest."""
    nearness = np.exp(-((scipy.spatial.distance.cdist(surface, surface) / _REGION_REACH) ** 2) / 2)
    shares = []
    for effects in (moves, shades):
        weights = nearness[: effects.shape[1]]
        sizes = np.linalg.norm(effects, axis=2) @ weights / weights.sum(0)
        shares.append(sizes / sizes.max(1, keepdims=True).clip(1e-9))
    return _ramp(np.mean(shares, 0), *_FAINT)


def _ramp(values: np.ndarray, low: float, high: float) -> np.ndarray:
    ramp: np.ndarray = ((values - low) / (high - low)).clip(0, 1)
    return ramp


def _readers(shapes: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Linear discriminants, and by how many standard deviations each parts the faces with and without its attribute.

    They give 0 and 1 at the two groups' means.
    """
    covariance = shapes.T @ shapes / len(shapes) + _RIDGE * np.eye(shapes.shape[1])
    with_it, without = (side.T @ shapes / side.sum(0).clip(1)[:, None] for side in (labels, 1 - labels))
    weights = np.linalg.solve(covariance, (with_it - without).T).T
    weights /= (weights * (with_it - without)).sum(1, keepdims=True).clip(1e-6)
    offsets = -(weights * without).sum(1)
    spreads = (shapes @ weights.T + offsets - labels).std(0)
    return np.column_stack([weights, offsets]), 1 / spreads.clip(1e-3)
