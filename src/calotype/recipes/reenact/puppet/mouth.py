"""What parted lips show: the source's own teeth where it has any, or else drawn ones in its light."""

import numpy as np

from calotype.media.faces import landmarks
from calotype.recipes.reenact.puppet.drawing import Window, coverage, flat, mix, smoothstep
from calotype.recipes.reenact.puppet.face import GAP, JAW, Face
from calotype.recipes.reenact.puppet.opening import Opening

_OWN_TEETH = 0.055
"""A mouth that is open by this much may show enough of its own teeth."""
_TOOTH_HEIGHT = 0.115
_UPPER_TEETH, _LOWER_TEETH = [0.0, 0.092, 0.16, 0.215, 0.255, 0.29], [0.0, 0.058, 0.12, 0.18, 0.23, 0.27]
"""Where teeth meet, from the middle outward."""
_SHOWING, _OVERBITE = 0.045, 0.02
"""How far the upper teeth reach below the line of closed lips, and the lower ones begin above their edge."""
_JAW_DROP = 0.58
"""The lower teeth sink by this share of the gap between the lips."""
_SEAM = 0.055
"""Teeth may lie this far beyond the opening that the mesh found."""
_IVORY = np.array([1.0, 0.98, 0.93])


class Mouth:
    def __init__(self, face: Face, eye_white: np.ndarray) -> None:
        places = flat(face.points)
        self.gap = float(face.motion[GAP])
        self.opening = Opening(places[landmarks.UPPER_LIP], places[landmarks.LOWER_LIP])
        edges = places[landmarks.UPPER_LIP + landmarks.LOWER_LIP]
        self.lips = Window.around(edges, _SEAM * face.placement.scale).within(face.picture)
        self.layer = Window.around(places, 2).within(face.picture).read(face.picture)

        # Teeth belong to the skull, so they have a frame of their own, which lips do not move.
        placement = face.placement
        self.origin = complex(places[landmarks.LIPS_INNER[0]])
        self.down = complex(placement.scale * flat(placement.rotation[:, 1]))
        self.across = complex(placement.scale * flat(placement.rotation[:, 0]))
        self.pixel = 1 / placement.scale
        # They stand behind the lips, which shows in a turned head.
        self.origin += 0.05 * placement.scale * complex(flat(placement.rotation[:, 2]))

        lips = (places[landmarks.LIPS_INNER] + places[landmarks.LIPS_OUTER]) / 2
        self.flesh = self.layer.at(lips).mean(1)[:, None, None]
        self.lip_colour = np.median(self.layer.at(places[landmarks.LOWER_LIP_MIDDLE]), axis=1)[:, None, None]
        self.bite, brightest = self._find_bite()
        enamel = _enamel(self.layer.at(places), eye_white)
        self.own_teeth = self.gap >= _OWN_TEETH and brightest[1] > 0.6 * enamel[1]
        self.enamel = (brightest if self.own_teeth else enamel)[:, None, None]
        own_height = (self.bite - self.opening.edges(np.array(0.5))[0]) * abs(self.opening.across) * self.pixel
        self.edge = own_height + 0.03 if self.own_teeth else _SHOWING + min(self.gap, _OWN_TEETH) / 2
        """Where the upper teeth end, below the photo's upper lip."""

    def _find_bite(self) -> tuple[float, np.ndarray]:
        """Return the height in the opening at which the first bright band, the upper teeth, ends; and its colour."""
        top, bottom = self.opening.edges(np.array(0.5))
        heights = np.linspace(top, bottom, 24)
        rows = self.layer.at(self.opening.in_picture(np.linspace(0.35, 0.65, 9) + 1j * heights[:, None])).mean(2)
        light = rows[1]  # Lips and gums have little green.
        start = int(np.argmax(light >= 0.9 * light.max()))
        darker = np.flatnonzero(light[start:] < 0.72 * light.max())
        return float(heights[start + darker[0]] if len(darker) else bottom), rows[:, start]

    def _sealing(self, change: np.ndarray) -> float:
        """From 0 to 1 as lips that the photo shows parted come together."""
        return float(smoothstep(-change[GAP], 0.003, 0.02) * smoothstep(self.gap + change[GAP], 0.035, 0.012))

    def hide_teeth(self, picture: np.ndarray, change: np.ndarray) -> None:
        """Paint over the photo's teeth before the lips close, since the mesh often takes their edge for lip."""
        sealing = self._sealing(change)
        if not sealing:
            return
        local = self.opening.local(self.lips.places())
        top, bottom = self.opening.edges(local.real)
        outside = np.maximum(top - local.imag, local.imag - bottom) * abs(self.opening.across) * self.pixel
        near = smoothstep(outside, _SEAM, _SEAM / 2) * smoothstep(np.abs(local.real - 0.5), 0.53, 0.45)
        colours = self.lips.read(picture).values
        lips = mix(np.minimum(colours, self.lip_colour), 0.9 * self.lip_colour, smoothstep(outside, _SEAM / 2, 0.0))
        self.lips.write(picture, mix(colours, lips, sealing * near))

    def draw(self, picture: np.ndarray, moved: np.ndarray, change: np.ndarray) -> None:
        """Fill the opening between the lips, whose points are now among `moved`."""
        upper, lower = moved[landmarks.UPPER_LIP], moved[landmarks.LOWER_LIP]
        opening = Opening(upper, lower)
        window = Window.around(np.concatenate([upper, lower]), 2 + 0.03 * abs(opening.across)).within(picture)
        places = window.places()
        local = opening.local(places)
        top, bottom = opening.edges(local.real)
        under_lip = (local.imag - top) * abs(opening.across) * self.pixel
        jaw_drop = float(_JAW_DROP * change[GAP] + change[JAW] / 2)

        x, y = self._on_skull(places)
        edge = self.edge - 0.25 * x * x
        inside = self._cavity(x, y - edge, jaw_drop)
        inside = self._with_row(inside, _LOWER_TEETH, x, y - edge - jaw_drop + _OVERBITE, light=0.72)
        if not self.own_teeth:
            inside = self._with_row(inside, _UPPER_TEETH, x, edge - y, light=1.0)
        inside *= 0.6 + 0.4 * smoothstep(under_lip, -0.005, 0.03)
        inside *= 0.35 + 0.65 * smoothstep(np.abs(local.real - 0.5), 0.48, 0.2)
        if self.own_teeth:
            inside = self._with_own_teeth(inside, places, jaw_drop)
        # The photo itself serves until the lips part further, or would squeeze its teeth.
        shown = smoothstep(abs(change[GAP]) if self.own_teeth else change[GAP], 0.003, 0.025)
        opacity = shown * opening.inside(places) * coverage(0.5 - np.abs(local.real - 0.5), opening.pixel)
        # Lips that have just met get the dark line between them that the photo lacks.
        seam = np.exp(-np.square((local.imag - (top + bottom) / 2) / max(0.7 * opening.pixel, 0.012)))
        seam *= self._sealing(change) * smoothstep(np.abs(local.real - 0.5), 0.54, 0.46)
        mouth = mix(window.read(picture).values, inside, opacity)
        window.write(picture, mix(mouth, 0.4 * self.lip_colour, 0.9 * seam))

    def _on_skull(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        offsets = places - self.origin
        area = (self.across.conjugate() * self.down).imag
        return (offsets.conjugate() * self.down).imag / area, (self.across.conjugate() * offsets).imag / area

    def _cavity(self, x: np.ndarray, below_teeth: np.ndarray, jaw_drop: float) -> np.ndarray:
        """Darkness, and a tongue that lies in the jaw."""
        tongue = smoothstep(below_teeth - jaw_drop - 1.2 * x * x, -0.13, -0.02)
        redness = self.flesh * (self.flesh / self.flesh.max().clip(1)) ** 0.6
        cavity: np.ndarray = redness * (0.16 + 0.34 * tongue) * (0.6 + 0.4 * smoothstep(below_teeth, 0.0, 0.06))
        return cavity

    def _with_row(
        self, inside: np.ndarray, seams: list[float], x: np.ndarray, depth: np.ndarray, *, light: float
    ) -> np.ndarray:
        """Draw a row of teeth, where `depth` runs from their edge towards the gums."""
        tooth = np.interp(np.abs(x), seams, np.arange(len(seams)))
        to_seam = (2 * (tooth % 1) - 1) ** 2
        shade = light * (1 - 0.06 * to_seam - 0.2 * to_seam**6) * np.exp(-((x / 0.3) ** 2))
        gums = smoothstep(depth + 0.02 * to_seam, _TOOTH_HEIGHT - 0.015, _TOOTH_HEIGHT)
        opacity = coverage(depth - 0.009 * to_seam**3, max(1.3 * self.pixel, 0.005))
        return mix(inside, shade * mix(self.enamel, self.flesh, gums), opacity)

    def _with_own_teeth(self, inside: np.ndarray, places: np.ndarray, jaw_drop: float) -> np.ndarray:
        """What the photo shows above the bite stays, and what it shows below sinks with the jaw."""
        unit = self.opening.pixel / self.pixel
        soft = max(1.5 * self.opening.pixel, 0.012)

        colour, height, top, bottom = self._own(places - jaw_drop * self.down)
        below_bite = coverage(height - self.bite + soft, soft) * smoothstep(
            bottom - self.bite, 0.02 * unit, 0.04 * unit
        )
        inside = mix(inside, colour, below_bite)

        colour, height, top, bottom = self._own(places)
        above_bite = coverage(np.minimum(self.bite, bottom) - height, soft) * smoothstep(bottom - top, 0.0, 0.03 * unit)
        return mix(inside, colour, above_bite)

    def _own(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The photo's inner mouth, with gums beyond it; and the heights of `places` and of the lips' edges."""
        opening, unit = self.opening, self.opening.pixel / self.pixel
        local = opening.local(places)
        top, bottom = opening.edges(local.real)
        margin = np.minimum(0.012 * unit, (bottom - top) / 2)
        within = np.clip(local.imag, top + margin, bottom - margin)
        colour = self.layer.at(opening.in_picture(local.real + 1j * within))
        beyond = smoothstep(np.abs(local.imag - within), 0.015 * unit, 0.045 * unit)
        return mix(colour, 0.7 * self.flesh, beyond), local.imag, top, bottom


def _enamel(skin: np.ndarray, eye_white: np.ndarray) -> np.ndarray:
    """Teeth are about as bright as the whites of the eyes or the skin's highlights, and take the light's tint."""
    highlight = np.quantile(skin, 0.9, axis=1)
    brightness = min(max(1.2 * eye_white.max(), 1.05 * highlight.max()), 240)
    tint = 0.25 + 0.55 * eye_white / max(eye_white.max(), 1) + 0.2 * highlight / max(highlight.max(), 1)
    colourful = smoothstep(np.ptp(highlight), 2, 12)  # A grey photo gets grey teeth.
    enamel: np.ndarray = brightness * tint * _IVORY**colourful
    return enamel
