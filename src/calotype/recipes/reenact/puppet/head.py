"""The head as it turns, tilts and shifts on its neck, in front of a background that stays."""

import math

import numpy as np
from scipy import ndimage

from calotype.recipes.reenact.puppet.drawing import (
    Layer,
    Window,
    coverage,
    draw_triangles,
    mix,
    resampled,
    shifted,
    smoothstep,
)
from calotype.recipes.reenact.puppet.face import POSITION, ROLL, ZOOM, Face
from calotype.recipes.reenact.puppet.lattice import Lattice
from calotype.recipes.reenact.puppet.relief import Relief, Turned
from calotype.recipes.reenact.puppet.silhouette import REACH, Chart, cut_silhouette, usual_silhouette

_FLOW_CELL = 0.045
_CONTOUR_BLUR = 0.015
_LEAST_HIDDEN = 0.3
"""Pixels. Where the two layers differ by less, one is enough."""
_UPRIGHT_TILT, _LEAN = math.radians(8), 0.45
"""The shoulders take that share of a tilt beyond this one."""


class Head:
    """With `cut`, the head is lifted off its background. Otherwise the background near it stretches along."""

    def __init__(self, face: Face, *, cut: bool) -> None:
        self.neck, self.scale = face.neck, face.placement.scale
        self.step = max(_FLOW_CELL * self.scale, 1)
        chart = Chart(face)
        person, opacity, self.background = (cut_silhouette if cut else usual_silhouette)(face.picture, chart)
        self.seen, self.opacity = chart.seen, Layer(opacity[None].astype(np.float32), chart.window)

        lattice = Lattice(face, chart.window)
        self.head, self.body = map(lattice.sample, _shares(chart, cut=cut))
        # In a narrow picture the shoulders swing aside, so that a tilted head stays in view.
        room = min(self.neck.real, face.picture.shape[1] - self.neck.real) / self.scale
        self.lean_centre = self.neck + 1j * self.scale * np.interp(room, [2.0, 3.5], [-1.8, 0.3])

        self.relief = Relief(face, chart, lattice, person, self.head)
        # Beyond the picture lies its mirror image, which at the sides would soon show a second face.
        self.origins, margin = lattice.places.flatten(), 0.1 * self.scale
        self.origins.real = self.origins.real.clip(self.seen.left - margin, self.seen.right + margin)
        triangles = lattice.triangles()
        visible = lattice.sample(ndimage.maximum_filter(opacity, 5), "zeros").ravel() > 0
        triangles = triangles[visible[triangles].any(1)]
        # What is only near the person lies behind them, and the head in front of the shoulders.
        on_person = lattice.sample(person).ravel() > 0.5
        nearness = 2 * on_person[triangles].any(1) + self.head.ravel()[triangles].mean(1)
        self.triangles = triangles[np.argsort(nearness)]

    def draw(self, picture: np.ndarray, change: np.ndarray) -> np.ndarray:
        """Return `picture`, which is the source under any expression, with the head moved by `change`."""
        turned = self.relief.turned(change)
        result = self.background.copy()
        self._draw_person(result, picture, self._carried(turned.behind, change))
        self._draw_far_cheek(result, picture, turned, change)
        return result

    def _carried(self, places: np.ndarray, change: np.ndarray) -> np.ndarray:
        """Where the tilt, the zoom and the shift take the vertices."""
        lean = _LEAN * (change[ROLL] - np.clip(change[ROLL], -_UPRIGHT_TILT, _UPRIGHT_TILT))
        offsets = (places - self.neck) * np.exp(self.head * complex(change[ZOOM], change[ROLL] - lean))
        places = self.neck + offsets + self.head * complex(*change[POSITION])
        leaning: np.ndarray = self.lean_centre + (places - self.lean_centre) * np.exp(1j * lean * self.body)
        return leaning.ravel()

    def _draw_person(self, result: np.ndarray, picture: np.ndarray, places: np.ndarray) -> None:
        window = Window.around(places[self.triangles]).within(picture)
        flow = self._flow(places, np.ones(len(places)), window)
        across, down, covered = flow.values
        covered *= self.opacity.at(shifted(window.places(covered.shape), across, down), "bilinear")[0]
        across, down, opacity = flow.enlarged()
        colours = resampled(picture, self.seen, shifted(window.places(), across, down))
        window.write(result, mix(window.read(result).values, colours, opacity))

    def _draw_far_cheek(self, result: np.ndarray, picture: np.ndarray, turned: Turned, change: np.ndarray) -> None:
        """Draw the face again where it passes in front of its own ear, hair and neck."""
        hiding = np.abs(turned.in_front - turned.behind) > _LEAST_HIDDEN
        hiding &= self.relief.off_face < 0.1
        if not hiding.any():
            return
        places = self._carried(turned.in_front, change)
        window = Window.around(places[hiding.ravel()], 0.15 * self.scale).within(picture)
        across, down, within = self._flow(places, turned.within_cheek.ravel(), window).enlarged()
        origins = shifted(window.places(), across, down)
        colours = resampled(picture, Window.around(origins, 2).within(picture), origins)
        softness = max(_CONTOUR_BLUR * self.scale, 1.2)
        window.write(result, mix(window.read(result).values, colours, coverage(within - softness / 2, softness)))

    def _flow(self, places: np.ndarray, extra: np.ndarray, window: Window) -> Layer:
        """The way from each cell back to the photo, across and down, and one `extra` value of the vertices."""
        back = self.origins - places
        return draw_triangles(places, np.stack([back.real, back.imag, extra]), self.triangles, window, self.step)


def _shares(chart: Chart, *, cut: bool) -> tuple[np.ndarray, np.ndarray]:
    """How much each cell takes of the head's movement, and of the shoulders' lean."""
    across, down = np.abs(chart.on_body.real), chart.on_body.imag
    head = 1 - smoothstep(down, 0.2, 1.7) * smoothstep(chart.off_face, 0.05, 0.85)
    if not cut:
        head *= smoothstep(chart.skull_radius, 2.3, 1.15)
        return head, head
    shoulders = smoothstep(down, REACH + 1, 2.2) * smoothstep(across, REACH, 2.3)
    return head, np.maximum(head, shoulders)
