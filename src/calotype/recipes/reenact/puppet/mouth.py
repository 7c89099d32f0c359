"""What parted lips show: the source's own teeth where it has any, or else drawn ones in its light."""

import numpy as np

from calotype.media.faces import landmarks
from calotype.recipes.reenact.puppet.drawing import Window, coverage, flat, mix, smoothstep
from calotype.recipes.reenact.puppet.face import GAP, JAW, Face
from calotype.recipes.reenact.puppet.opening import Opening

_OWN_TEETH = 0.055
"""A mouth that is open by this much shows enough of its own teeth."""
_TOOTH_HEIGHT = 0.115
_UPPER_TEETH, _LOWER_TEETH = [0.0, 0.092, 0.16, 0.215, 0.255, 0.29], [0.0, 0.058, 0.12, 0.18, 0.23, 0.27]
"""Where teeth meet, from the middle outward."""
_SHOWING, _OVERBITE = 0.045, 0.02
"""How far the upper teeth reach below the line of closed lips, and the lower ones begin above their edge."""
_JAW_DROP = 0.58
"""The lower teeth sink by this share of the gap between the lips."""
_IVORY = np.array([1.0, 0.98, 0.93])


class Mouth:
    def __init__(self, face: Face, eye_white: np.ndarray) -> None:
        places = flat(face.points)
        self.gap = float(face.motion[GAP])
        self.opening = Opening(places[landmarks.UPPER_LIP], places[landmarks.LOWER_LIP])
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
        self.enamel = _enamel(self.layer.at(places), eye_white)[:, None, None]

    def draw(self, picture: np.ndarray, moved: np.ndarray, change: np.ndarray) -> None:
        """Fill the opening between the lips, whose points are now among `moved`."""
        upper, lower = moved[landmarks.UPPER_LIP], moved[landmarks.LOWER_LIP]
        opening = Opening(upper, lower)
        window = Window.around(np.concatenate([upper, lower]), 2).within(picture)
        places = window.places()
        local = opening.local(places)
        top, _bottom = opening.edges(local.real)
        under_lip = (local.imag - top) * abs(opening.across) * self.pixel
        jaw_drop = float(_JAW_DROP * change[GAP] + change[JAW] / 2)

        x, y = self._on_skull(places)
        inside = self._cavity(x, y - jaw_drop)
        if self.gap >= _OWN_TEETH:
            inside = self._with_own_teeth(inside, places, jaw_drop)
            shown = smoothstep(abs(change[GAP]), 0.0, 0.01)
        else:
            inside = self._with_drawn_teeth(inside, x, y, jaw_drop)
            inside *= 0.6 + 0.4 * smoothstep(under_lip, -0.005, 0.03)
            inside *= 0.35 + 0.65 * smoothstep(0.5 - np.abs(local.real - 0.5), 0.02, 0.3)
            shown = smoothstep(change[GAP], 0.003, 0.025)
        opacity = shown * opening.inside(places) * coverage(0.5 - np.abs(local.real - 0.5), opening.pixel)
        window.write(picture, mix(window.read(picture).values, inside, opacity))

    def _on_skull(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        offsets = places - self.origin
        area = (self.across.conjugate() * self.down).imag
        return (offsets.conjugate() * self.down).imag / area, (self.across.conjugate() * offsets).imag / area

    def _cavity(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Darkness, and a tongue that lies in the jaw."""
        tongue = smoothstep(y - 1.2 * x * x, -0.09, 0.01)
        redness = self.flesh * (self.flesh / self.flesh.max().clip(1)) ** 0.6
        cavity: np.ndarray = redness * (0.2 + 0.3 * tongue)
        return cavity

    def _with_drawn_teeth(self, inside: np.ndarray, x: np.ndarray, y: np.ndarray, jaw_drop: float) -> np.ndarray:
        edge = _SHOWING + self.gap / 2 - 0.25 * x * x
        soft = max(1.3 * self.pixel, 0.005)
        for seams, depth, light in (
            (_LOWER_TEETH, y - edge - jaw_drop + _OVERBITE, 0.72),
            (_UPPER_TEETH, edge - y, 1.0),
        ):
            tooth = np.interp(np.abs(x), seams, np.arange(len(seams)))
            to_seam = np.abs(2 * (tooth % 1) - 1)
            shade = light * (1 - 0.06 * to_seam**2 - 0.2 * to_seam**12) * np.exp(-((x / 0.3) ** 2))
            gums = smoothstep(depth, _TOOTH_HEIGHT - 0.015 - 0.02 * to_seam**2, _TOOTH_HEIGHT - 0.02 * to_seam**2)
            colour = mix(self.enamel, self.flesh, gums) * shade
            inside = mix(inside, colour, coverage(depth - 0.009 * to_seam**6, soft))
        return inside

    def _with_own_teeth(self, inside: np.ndarray, places: np.ndarray, jaw_drop: float) -> np.ndarray:
        """What lay within a tooth's height of the upper lip stays, and the rest sinks with the jaw."""
        opening, unit = self.opening, self.opening.pixel / self.pixel
        for drop, is_upper in ((jaw_drop, False), (0.0, True)):
            local = opening.local(places - drop * self.down)
            top, bottom = opening.edges(local.real)
            bite = np.minimum(top.min() + _TOOTH_HEIGHT * unit, bottom)
            margin = np.minimum(0.012 * unit, (bottom - top) / 2)
            heights = np.clip(local.imag, top + margin, bottom - margin)
            colour = self.layer.at(opening.in_picture(local.real + 1j * heights))
            # Past the edge of what the photo shows, there are gums.
            colour = mix(colour, 0.7 * self.flesh, smoothstep(np.abs(local.imag - heights), 0.015 * unit, 0.045 * unit))
            soft = max(1.5 * opening.pixel, 0.012)
            if is_upper:
                opacity = coverage(bite - local.imag, soft)
            else:
                opacity = coverage(local.imag - bite + soft, soft) * smoothstep(bottom - bite, 0.0, 0.02 * unit)
            inside = mix(inside, colour, opacity * smoothstep(bottom - top, 0.0, 0.03 * unit))
        return inside


def _enamel(skin: np.ndarray, eye_white: np.ndarray) -> np.ndarray:
    """Teeth are about as bright as the whites of the eyes or the skin's highlights, and take the light's tint."""
    highlight = np.quantile(skin, 0.9, axis=1)
    brightness = min(max(1.2 * eye_white.max(), 1.05 * highlight.max()), 240)
    tint = 0.4 + 0.5 * eye_white / max(eye_white.max(), 1) + 0.1 * highlight / max(highlight.max(), 1)
    colourful = smoothstep(np.ptp(highlight), 2, 12)  # A grey photo gets grey teeth.
    enamel: np.ndarray = brightness * tint * _IVORY**colourful
    return enamel
