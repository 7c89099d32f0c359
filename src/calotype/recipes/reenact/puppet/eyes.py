"""Blinks and gaze: the lids slide over an eyeball that keeps its shape."""

import numpy as np

from calotype.recipes.reenact.puppet.drawing import Window, coverage, mix, smoothstep
from calotype.recipes.reenact.puppet.opening import Opening

# In widths of the eye.
_LASHES, _UPPER_SKIN, _LOWER_SKIN = 0.07, 0.36, 0.25
"""The lashes move with the lid's edge, and the skin stretches up to these distances from it."""
_TUCK = 0.04
"""A closed lid hides this much of its own edge, in case the mesh put that on the eyeball."""
_UPPER_SHARE = 0.82
_WIDEST = 1.25


class Eye:
    def __init__(self, picture: np.ndarray, upper: np.ndarray, lower: np.ndarray) -> None:
        self.opening = Opening(upper, lower)
        corners = np.array([-0.2, 1.2])[:, None] + 1j * np.array([-0.25 - _UPPER_SKIN, 0.13 + _LOWER_SKIN])
        self.window = Window.around(self.opening.in_picture(corners), 1).within(picture)
        self.layer = self.window.read(picture)
        self.local = self.opening.local(self.window.places())
        self.top, self.bottom = self.opening.edges(self.local.real)
        self.off_centre = np.abs(self.local.real - 0.5)
        # The iris moves as a whole, and the white gives way towards the corners.
        self.middle = smoothstep(self.off_centre, 0.5, 0.2)
        self.tuck = _TUCK * smoothstep(self.off_centre, 0.72, 0.45)
        self.lashes, self.lid = self._colours()

    def _colours(self) -> tuple[np.ndarray, np.ndarray]:
        """The colour of the lashes, and that of the lid's skin at each pixel."""
        along = np.linspace(0.15, 0.85, 15)
        top, bottom = self.opening.edges(along)

        def band(edge: np.ndarray, start: float, end: float) -> np.ndarray:
            return self.layer.at(self.opening.in_picture(along + 1j * (edge + np.linspace(start, end, 6)[:, None])))

        lashes = np.quantile(band(top, -0.08, 0.02), 0.1, axis=(1, 2))
        # Between eye and brow lie creases and hair, which are darker than the skin.
        skin = np.quantile(np.concatenate([band(top, -0.3, -0.08), band(bottom, 0.12, 0.25)], 1), 0.55, axis=1)
        slope, level = np.polyfit(along, skin.T, 1)[..., None, None]
        roundness = 1.03 - 0.55 * (self.local.real.clip(0, 1) - 0.5) ** 2
        return 0.8 * lashes[:, None, None], (level + slope * self.local.real) * roundness

    def white(self) -> np.ndarray:
        """The colour of its brighter pixels."""
        inside = self.opening.inside(self.window.places())
        colours = self.layer.values[:, inside >= inside.max() / 2]
        colour: np.ndarray = np.quantile(colours, 0.85, axis=1)
        return colour

    def draw(self, picture: np.ndarray, openness: float, gaze: complex) -> None:
        """Draw it `openness` times as open as it is, with the iris moved by `gaze` pixels."""
        height, soft = self.local.imag, self.opening.softness
        closing = 1 - min(max(openness, 0.0), _WIDEST)
        travel = closing * (self.bottom - self.top)
        top, bottom = self.top + _UPPER_SHARE * travel, self.bottom - (1 - _UPPER_SHARE) * travel
        upper_lid, lower_lid, eyeball = self._layers(top, bottom, max(closing, 0.0), gaze)
        above, below = coverage(top - height, soft), coverage(height - bottom, soft)
        shut = float(smoothstep(closing, 0.15, 0.9))
        if shut:
            # What the lid unfolds was hidden in the photo, and it shades the eyeball.
            unfolded = smoothstep(height - self.top, -0.17, -0.01) * smoothstep(self.off_centre, 0.64, 0.4)
            unfolded *= smoothstep(top - height + travel, 0.0, 0.06)
            upper_lid = mix(upper_lid, self.lid * (1 - 0.22 * _stretch(top - height, 0.2)), 0.8 * shut * unfolded)
            eyeball *= 1 - 0.5 * shut * _stretch(height - top, 0.12)
        lids = mix(upper_lid, lower_lid, below / np.maximum(above + below, 1e-6))
        eye = mix(eyeball, lids, np.minimum(above + below, 1))
        if shut:
            # The lashes now point down, over the lid's edge.
            thickness = max(0.035, 0.7 * soft) * (0.4 + 0.6 * self.middle)
            fringe = np.exp(-(((height - top - 0.012) / thickness) ** 2)) * smoothstep(self.off_centre, 0.53, 0.38)
            eye = mix(eye, np.minimum(eye, self.lashes), 0.9 * shut * fringe)
        self.window.write(picture, eye)

    def _layers(self, top: np.ndarray, bottom: np.ndarray, closing: float, gaze: complex) -> np.ndarray:
        """The two lids, stretched to the edges `top` and `bottom`, and the eyeball."""
        height, tuck = self.local.imag, closing * self.tuck
        drop, rise = top - self.top, self.bottom - bottom
        origins = np.stack([self.local, self.local, self.local - self.middle * (gaze / self.opening.across)])
        upper, lower, ball = origins
        upper.imag -= (drop + tuck) * _stretch(top - height - _LASHES, _UPPER_SKIN - _LASHES + drop)
        lower.imag += (rise + tuck * self.middle / 2) * _stretch(height - bottom, _LOWER_SKIN)
        highest, lowest = self.opening.edges(ball.real)
        ball.imag = np.minimum(np.maximum(ball.imag, highest), lowest)
        return self.layer.at(self.opening.in_picture(origins)).swapaxes(0, 1)


def _stretch(distance: np.ndarray, reach: np.ndarray | float) -> np.ndarray:
    """1 up to a distance of zero, falling evenly to 0 at `reach`."""
    share: np.ndarray = np.minimum(np.maximum(1 - distance / reach, 0), 1)
    return share
