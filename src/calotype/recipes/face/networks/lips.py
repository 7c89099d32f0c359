"""Closing a mouth. A smooth warp would only squeeze the teeth; here the lips slide over them."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from calotype.media.faces import landmarks

_PULL, _SEAM, _OVERLAP = 0.22, 0.012, 1.05
"""How far from the lips the skin follows and how wide their seam is, in eye distances; and a margin against teeth."""
_SEAM_DARKNESS = 0.45


class Closing(NamedTuple):
    """Maps, N x side x side x C, which are all smooth and so may be enlarged."""

    below: Tensor
    """The distance below the middle of the mouth, in eye distances."""
    pull: Tensor
    """How far down the lower side finds its pixels. The upper side looks as far up."""
    seam: Tensor

    def flow(self) -> Tensor:
        return self.pull * (4 * self.below / _SEAM).tanh()

    def gain(self) -> Tensor:
        return 1 - self.seam * (self.below / _SEAM).square().neg().exp()


def close_lips(points: Tensor, unit: Tensor, places: Tensor, share: Tensor) -> Closing:
    """Close `share`, N x 1, of the gap between the lips of `points`, as seen from `places`, N x side x side x 2."""
    left, right = points[:, landmarks.UPPER_LIP[0]], points[:, landmarks.UPPER_LIP[-1]]
    across = functional.normalize(right - left)
    down = torch.stack([-across[:, 1], across[:, 0]], 1)
    frame = torch.stack([across, down], 2) / unit
    along, height = (places.flatten(1, 2) @ frame).unbind(2)
    upper, lower = (_curve(points[:, lip] @ frame, along) for lip in (landmarks.UPPER_LIP, landmarks.LOWER_LIP))
    below, gap = height - (upper + lower) / 2, (lower - upper).relu()
    pull = _OVERLAP * share * gap / 2 * (below / _PULL).square().neg().exp()
    seam = _SEAM_DARKNESS * share**4 * (gap / _SEAM / 2).clamp(max=1)
    maps = below[..., None], pull[..., None] * down[:, None] * unit, seam[..., None]
    return Closing(*(each.unflatten(1, places.shape[1:3]) for each in maps))


def _curve(knots: Tensor, along: Tensor) -> Tensor:
    """The height at `along`, N x M, of the line through `knots`, N x K x 2."""
    widths, rises = (knots[:, None, 1:] - knots[:, None, :-1]).unbind(3)
    passed = ((along[..., None] - knots[:, None, :-1, 0]) / widths.clamp(min=1e-4)).clamp(0, 1)
    return knots[:, :1, 1] + (passed * rises).sum(2)
