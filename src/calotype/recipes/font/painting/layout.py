"""Where a font puts its strokes, compared with the content face: its size and slant, and its way with each part."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from calotype.recipes.font.filters import GRID, blur, shrunk, slopes
from calotype.recipes.font.glyphs.rendering import BASELINE, is_ideograph, is_wide
from calotype.recipes.font.painting.alignment import align, directions, resampled
from calotype.recipes.font.painting.distances import identity, inked, moved

_SIDE = 16
_BATCH = 8
_FEWEST_IDEOGRAPHS = 8
_NEIGHBOURS = ((0, 0), (0, 1), (1, 0), (0, -1), (-1, 0))
_CONTEXT, _SMOOTHING = 8.0, 3.5  # How far around a place glyphs are compared, and shifts are averaged.
_CHOOSINESS = 14.0
_RIDGE = 0.5
_EXACT, _ROUGH = 0.02, 0.15  # Differences of slope.
_RULED, _FREEHAND = 0.5, 0.35  # Of the edges that run in roughly one direction, the share that do so exactly.
_CROSSWISE = (..., [0, 1], [1, 0])  # Of a frame: how x depends on y, and y on x.


class Layout:
    """Learnt from the distances of content glyphs and of the font's own, for the same characters.

    Every glyph gets a frame, which is an affine map. Letters all share one, so that they keep to their lines.
    """

    def __init__(self, characters: Sequence[str], content: Tensor, target: Tensor) -> None:
        pairs = zip(content.split(_BATCH), target.split(_BATCH), strict=True)
        grids = resampled(torch.cat([align(*pair) for pair in pairs]), _SIDE)
        frames = _affine_part(grids - identity(grids), shrunk(inked(target), _SIDE) + 0.01)
        ruling = _Ruling(content, target)
        frames = ruling.straightened(frames)

        wide = [row for row, character in enumerate(characters) if is_wide(character)]
        narrow = [row for row, character in enumerate(characters) if not is_wide(character)]
        self.wide_frame, self.narrow_frame = (
            frames[rows or wide or narrow].median(0).values for rows in (wide, narrow)
        )
        if not wide:  # Letters say nothing of how ideographs fill their square.
            self.wide_frame.diagonal().zero_()
        self.wide_frame[:, 2] = 0
        self.narrow_frame[:, 2] = self.narrow_frame[:, 1] * (1 - 2 * BASELINE)  # The baseline stays in its place.

        rows = [row for row, character in enumerate(characters) if is_ideograph(character)]
        is_enough = len(rows) >= _FEWEST_IDEOGRAPHS
        self.ideographs = _Ideographs(content[rows], grids[rows], frames[rows], ruling) if is_enough else None

    def grid(self, character: str, content: Tensor) -> Tensor:
        """For one glyph's 1 x 1 x S x S distances."""
        if self.ideographs and is_ideograph(character):
            return self.ideographs.grid(content)
        return _framing((self.wide_frame if is_wide(character) else self.narrow_frame)[None], GRID)


class _Ruling:
    """How a font's upright and level strokes lean, and how free they are to stray from that, from 0 to 1."""

    def __init__(self, content: Tensor, target: Tensor) -> None:
        (plain_leans, _), (leans, exact_shares) = self._measure(inked(content)), self._measure(inked(target))
        self.leans = leans - plain_leans
        self.freedom = ((_RULED - exact_shares) / (_RULED - _FREEHAND)).clamp(0, 1)

    def straightened(self, frames: Tensor) -> Tensor:
        frames = frames.clone()
        frames[_CROSSWISE] = self.leans.lerp(frames[_CROSSWISE], self.freedom)
        return frames

    def smoothed(self, shifts: Tensor, weights: Tensor) -> Tensor:
        """In a ruled font whole columns and rows move together, so that strokes stay straight."""
        free = blur(shifts * weights, _SMOOTHING) / blur(weights, _SMOOTHING)
        columns = (free[:, :1] * weights).sum(2, keepdim=True) / weights.sum(2, keepdim=True)
        rows = (free[:, 1:] * weights).sum(3, keepdim=True) / weights.sum(3, keepdim=True)
        return torch.cat(torch.broadcast_tensors(columns, rows), 1).lerp(free, self.freedom[:, None, None])

    @staticmethod
    def _measure(ink: Tensor) -> tuple[Tensor, Tensor]:
        dx, dy = slopes(blur(ink, 0.6))
        leans, shares = [], []
        for across, along in ((dx, dy), (dy, dx)):
            is_near = (across.abs() > 0.1) & (along.abs() < 0.4 * across.abs())
            each = along[is_near] / across[is_near]
            leans.append(each.nanmedian().nan_to_num())
            errors = (each - leans[-1]).abs()
            shares.append(((errors < _EXACT).sum() + 1) / ((errors < _ROUGH).sum() + 1))
        return torch.stack(leans), torch.stack(shares).to(ink)


class _Ideographs:
    """An ideograph's frame follows from its proportions, by regression. Within it, each place moves as it did in the
    references whose content looks most alike there, which carries the font's own radicals over."""

    def __init__(self, content: Tensor, grids: Tensor, frames: Tensor, ruling: _Ruling) -> None:
        self.ruling = ruling
        traits = _proportions(content)
        self.least, self.most = traits.aminmax(dim=0)
        self.usual_traits, self.usual_frame = traits.mean(0), frames.mean(0)
        traits = traits - self.usual_traits
        gram = traits.T @ traits + _RIDGE * torch.eye(traits.shape[1]).to(traits)
        self.regression = torch.linalg.solve(gram, traits.T @ (frames - self.usual_frame).flatten(1))

        framing = _framing(self._frames(content), _SIDE)
        looks, shifts = _looks(moved(content, framing)), grids - framing
        self.looks = torch.cat([looks.roll(each, (2, 3)) for each in _NEIGHBOURS])
        self.shifts = torch.cat([shifts.roll(each, (2, 3)) for each in _NEIGHBOURS])

    def grid(self, content: Tensor) -> Tensor:
        framing = _framing(self._frames(content), GRID)
        looks = _looks(moved(content, framing))
        unlikeness = blur((self.looks - looks).square_().sum(1, keepdim=True), _CONTEXT)
        attention = (unlikeness * (-_CHOOSINESS / (unlikeness.mean(0) + 1e-9))).softmax(0)
        shifts = (attention * self.shifts).sum(0, keepdim=True)
        shifts = self.ruling.smoothed(shifts, looks.sum(1, keepdim=True) + 0.01)
        return framing + functional.interpolate(shifts, (GRID, GRID), mode="bicubic")

    def _frames(self, content: Tensor) -> Tensor:
        traits = _proportions(content).clamp(self.least, self.most) - self.usual_traits
        frames: Tensor = self.usual_frame + (traits @ self.regression).view(-1, 2, 3)
        return frames


def _framing(frames: Tensor, side: int) -> Tensor:
    """The grids of N x 2 x 3 frames, which say how an affine map differs from the identity."""
    places = identity(frames.new_empty(side))
    return places + (frames @ _homogeneous(places)).view(-1, 2, side, side)


def _homogeneous(places: Tensor) -> Tensor:
    return torch.cat([places, torch.ones_like(places[:1])]).flatten(1)


def _affine_part(shifts: Tensor, weights: Tensor) -> Tensor:
    """The frames that come nearest to `shifts`, by weighted least squares."""
    places = _homogeneous(identity(shifts))
    weighted = weights.flatten(2) * places
    frames: Tensor = torch.linalg.solve(weighted @ places.T, weighted @ shifts.flatten(2).mT).mT
    return frames


def _proportions(content: Tensor) -> Tensor:
    """The logarithms of each glyph's width, height and amount of ink."""
    ink = inked(content)
    return (torch.cat([ink.amax(2).mean(2), ink.amax(3).mean(2), ink.mean((2, 3))], 1) + 0.02).log()


def _looks(content: Tensor) -> Tensor:
    edges = directions(shrunk(inked(content), GRID)) / 2
    return blur(shrunk(edges, _SIDE), 2.0)
