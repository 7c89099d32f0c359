"""Which part of a picture is the person, and what lies behind them."""

from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from calotype.recipes.reenact.puppet.cutout import cut_out, filled
from calotype.recipes.reenact.puppet.drawing import Layer, Window, draw_triangles, flat, mix, smoothstep
from calotype.recipes.reenact.puppet.face import NECK, ROLL, Face

REACH = 4.2
"""Nothing further than this from the neck moves."""
CELL = 0.04
_PAD = 22
"""Cells beyond the picture's edge, for what it cut off."""
_SKULL_CENTRE, _SKULL_WIDTH, _SKULL_HEIGHT = np.array([0.0, -0.1, 0.75]), 1.12, 1.45
_NARROW_RIM, _WIDE_RIM = 0.07, 0.45
"""A rim moves with the person, so that no stray hair stays behind. On a plain background it can be wide."""
_PLAIN, _STRAY_HAIR = 3.0, 0.7
"""Less contrast than this is plain, and detail that ends nearer to the person than this may be theirs."""


class Chart:
    """A grid of cells around a face, and where each lies on the person."""

    def __init__(self, face: Face) -> None:
        scale, roll, neck = face.placement.scale, face.motion[ROLL], face.placement.apply(NECK)
        self.seen = Window.around(flat(neck), REACH * scale).within(face.picture)
        height, width = self.seen.shape
        rows, columns = (max(round(side / (CELL * scale)), 1) for side in (height, width))
        left, top, right, bottom = self.seen
        pad_x, pad_y = round(_PAD * width / columns), round(_PAD * height / rows)
        self.window = Window(left - pad_x, top - pad_y, right + pad_x, bottom + pad_y)
        self.places = self.window.places((rows + 2 * _PAD, columns + 2 * _PAD))
        self.in_picture = np.s_[_PAD:-_PAD, _PAD:-_PAD]

        on_skull = (self.places - flat(face.placement.apply(_SKULL_CENTRE))) * np.exp(-1j * roll) / scale
        self.skull_radius = np.hypot(on_skull.real / _SKULL_WIDTH, on_skull.imag / _SKULL_HEIGHT)
        """1 on the outline of a usual head."""
        self.on_head = (self.places - flat(neck)) * np.exp(-1j * roll) / scale + 1j * NECK[1]
        """As on an upright face."""
        self.on_body = (self.places - flat(neck)) * np.exp(-0.6j * roll) / scale + 1j * NECK[1]
        """The same, over shoulders that tilt less than it does."""

        points, triangles = face.points, face.mesh.triangles
        far_to_near = triangles[np.argsort(-points[triangles, 2].sum(1))]
        values = np.stack([points[:, 2] - neck[2], np.ones(len(points))])
        drawn = draw_triangles(flat(points), values, far_to_near, self.window, CELL * scale)
        depth, covered = drawn.at(self.places, "nearest")
        distance, (row, column) = ndimage.distance_transform_edt(covered < 0.5, return_indices=True)
        self.off_face = CELL * distance
        self.face_depth = depth[row, column] / scale
        """How far the nearest part of the face lies behind the neck."""

    def odds(self) -> np.ndarray:
        """The log odds that each cell shows the person, before its colour is known."""
        across, down, radius = np.abs(self.on_body.real), self.on_body.imag, self.skull_radius
        shoulders = np.minimum(5 * (down - 1.5 - 0.3 * across), 4 * (2.2 - across))
        odds: np.ndarray = np.maximum(
            np.interp(radius, [0.7, 1.25, 1.6, 2.6], [3, 0, -1.5, -3]), np.minimum(shoulders, 2)
        )
        odds[(radius > 2.6) & (shoulders < -4)] = -np.inf
        odds[(self.off_face < 0.06) | (radius < 0.72) | ((across < 0.35) & (down > 0))] = np.inf
        return odds


class Silhouette(NamedTuple):
    person: np.ndarray
    opacity: np.ndarray
    """Of the layer that moves, in each cell of the chart."""
    background: np.ndarray
    """The whole picture without that layer."""


def usual_silhouette(picture: np.ndarray, chart: Chart) -> Silhouette:
    """A head and shoulders of the usual shape, with the whole picture as one layer."""
    return Silhouette(chart.odds() > 0, np.ones(chart.places.shape), picture)


def cut_silhouette(picture: np.ndarray, chart: Chart) -> Silhouette:
    odds = chart.odds()[chart.in_picture]
    small = Image.fromarray(picture[chart.seen.slices]).resize(odds.shape[::-1], Image.Resampling.BOX)
    colours = np.asarray(small).transpose(2, 0, 1).astype(np.float32, order="C")
    person = _continued(cut_out(colours, odds), chart)
    outside = CELL * ndimage.distance_transform_edt(~person)
    rim = _rim(colours, outside[chart.in_picture], chart.on_body[chart.in_picture])

    hole = outside[chart.in_picture] <= rim - CELL / 2
    paint = Layer(filled(colours, hole), chart.seen).enlarged()
    painted = Layer(hole[None].astype(np.float32), chart.seen).enlarged()
    background = picture.copy()
    chart.seen.write(background, mix(chart.seen.read(picture).values, paint, painted))
    # Beyond the picture lies its mirror image, of which a wide rim would show too much.
    opacity = smoothstep(outside, 1.5 * CELL, 0.0)
    opacity[chart.in_picture] = smoothstep((outside[chart.in_picture] - rim) / (0.4 * rim + CELL), 1.0, 0.0)
    return Silhouette(person, ndimage.maximum_filter(opacity, 3), background)


def _continued(person: np.ndarray, chart: Chart) -> np.ndarray:
    """Extend a mask past the picture's edge: a body goes straight on, and what is cut off a head is rounded."""
    beyond = np.pad(np.zeros_like(person), _PAD, constant_values=True)
    straight = np.pad(person, _PAD, mode="edge")
    # The cap is higher the wider the cut is, and is filled with the mirror image of what is below it.
    cap = ndimage.distance_transform_edt(beyond) ** 2 < 5 * (ndimage.distance_transform_edt(straight) - 5)
    cap &= ndimage.binary_erosion(np.pad(person, _PAD, mode="symmetric"), iterations=2)
    continued: np.ndarray = straight & (~beyond | cap | (chart.on_body.imag > NECK[1]))
    return continued


def _rim(colours: np.ndarray, outside: np.ndarray, on_body: np.ndarray) -> np.ndarray:
    """Its width near each cell: wide, but ending well before any detail that reaches far from the person."""
    detail = np.abs(colours - ndimage.uniform_filter(colours, (0, 3, 3))).max(0) > _PLAIN
    detail &= (on_body.imag < 1.4) | (np.abs(on_body.real) > 2.4)  # There it is a shirt of the background's colour.
    parts, _ = ndimage.label(ndimage.binary_dilation(detail & (outside > 2 * _NARROW_RIM)))
    scenery = np.isin(parts, parts[outside > _STRAY_HAIR]) & (parts > 0)
    if not scenery.any():
        return np.full(outside.shape, _WIDE_RIM)
    gap = outside + CELL * ndimage.distance_transform_edt(~scenery)
    return np.where(scenery, _NARROW_RIM, np.clip(gap / 1.5 - 0.2, _NARROW_RIM, _WIDE_RIM))
