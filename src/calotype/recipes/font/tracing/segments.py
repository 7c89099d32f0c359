"""Parting edges into the fewest lines and quadratic curves that follow them closely."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from calotype.recipes.font.tracing.edges import Floats, Indices, Points

# Lengths are in pixels, at about 100 to the em.
_BREAK_TOLERANCE = 0.12  # A segment may end where a polygon that is this close to the edge has a vertex.
_MOST_BREAKS_SPANNED = 20
_BLUNTED = 0.5  # How far from a corner the pixels have rounded it off,
_CUT_OFF = 0.55  # and how far from its sides that leaves the edge.
_ERROR_PER_POINT = 0.07  # The squared error, summed along the edge, that is worth one more point.
_CURVE_POINTS = 1.3  # Two, or one where it flows into another curve.
_MOST_LOPSIDED = 0.6  # How far a control point starts from the middle of its chord toward an end.
_LEAST_STRAIGHTNESS = 0.85  # Chord over arc. One curve follows little more than a quarter of a circle.

_BINS = 12
_BASIS = legendre.legvander(np.linspace(-1, 1, 2 * _BINS + 1)[1::2], 3)
_ORTHONORMAL, _TRIANGLE = np.linalg.qr(_BASIS)


class Outline(NamedTuple):
    """Quadratic segments, in order along each contour. Each ends where the next starts."""

    starts: Points
    controls: Points
    """A line's is its middle."""
    contour: Indices

    @property
    def ends(self) -> Points:
        return self.starts[following(self.contour)]


def following(contour: Indices) -> Indices:
    """The next index, which after a contour's last is its first."""
    indices = np.arange(1, len(contour) + 1)
    is_last = np.diff(contour, append=-1) != 0
    indices[is_last] = np.flatnonzero(np.diff(contour, prepend=-1))
    return indices


class _Path:
    """All the edges, one after another."""

    def __init__(self, edges: list[Points]) -> None:
        self.points = np.concatenate(edges)
        self.contour = np.repeat(np.arange(len(edges)), [len(edge) for edge in edges])
        steps = np.abs(np.diff(self.points))
        self.distances = np.append(0, steps.cumsum())
        middles = (self.points[1:] + self.points[:-1]) / 2
        self._integral = np.append(0, (middles * steps).cumsum())

    def at(self, distances: Floats) -> Points:
        return np.interp(distances, self.distances, self.points)

    def bin_means(self, start: Floats, length: Floats) -> Points:
        """The mean point of each of some equal stretches. Unlike samples, they miss no small bump."""
        bounds = start[:, None] + length[:, None] * np.linspace(0, 1, _BINS + 1)
        means: Points = np.diff(np.interp(bounds, self.distances, self._integral)) * (_BINS / length[:, None])
        return means

    def breaks(self) -> Indices:
        """Douglas and Peucker's vertices, found on all stretches at once."""
        is_kept = np.diff(self.contour, prepend=-1) + np.diff(self.contour, append=len(self.contour)) > 0
        while True:
            kept = np.flatnonzero(is_kept)
            stretch = is_kept.cumsum() - 1
            chords = np.diff(self.points[kept], append=0)[stretch]
            offsets = self.points - self.points[kept][stretch]
            nearest = ((offsets * chords.conj()).real / (np.abs(chords) ** 2 + 1e-12)).clip(0, 1)
            errors = np.abs(offsets - nearest * chords)
            is_worst = errors == np.maximum.reduceat(errors, kept)[stretch]
            added = np.flatnonzero(is_worst & (errors > _BREAK_TOLERANCE))
            if not len(added):
                return kept
            _, firsts = np.unique(stretch[added], return_index=True)
            is_kept[added[firsts]] = True


class _Fits:
    """A line and a curve for each span of a path, as polynomials in the distance from the span's chord."""

    def __init__(self, path: _Path, first: Indices, last: Indices) -> None:
        self.start, self.end = path.points[first], path.points[last]
        self.length = path.distances[last] - path.distances[first]
        trimmed = np.minimum(_BLUNTED, self.length / 4)
        inner_start, inner_length = path.distances[first] + trimmed, self.length - 2 * trimmed
        self.origin = path.at(inner_start)
        chord = path.at(inner_start + inner_length) - self.origin
        self.direction = np.exp(1j * np.angle(chord))
        self.straightness = np.minimum(np.abs(chord) / inner_length, 1)
        self.reach = self.length / inner_length  # Where the ends lie, if the trimmed span is -1..1.
        means = path.bin_means(inner_start, inner_length)
        offsets = ((means - self.origin[:, None]) * self.direction.conj()[:, None]).imag
        self.weights = offsets @ _ORTHONORMAL
        self.unexplained = (offsets**2).sum(1) - (self.weights**2).sum(1)

    def coefficients(self, degree: int) -> Floats:
        """Of Legendre's polynomials, as terms x spans."""
        terms = degree + 1
        coefficients: Floats = np.linalg.inv(_TRIANGLE[:terms, :terms]) @ self.weights[:, :terms].T
        return coefficients

    def misses(self, degree: int) -> tuple[Floats, Floats]:
        """How far to the side of the span's start, and of its end, the fit passes."""
        fitted = legendre.legval(np.stack([-self.reach, self.reach]), self.coefficients(degree), tensor=False)
        real = ((np.stack([self.start, self.end]) - self.origin) * self.direction.conj()).imag
        at_start, at_end = fitted - real
        return at_start, at_end

    def costs(self) -> tuple[Floats, Floats]:
        """A line's and a curve's, in points."""
        bow, lopsidedness = self.weights[:, 2] ** 2, self.weights[:, 3] ** 2
        line = (self.unexplained + lopsidedness + bow) / _BINS + self._end_error(1)
        curve = (self.unexplained + lopsidedness) / _BINS + self._end_error(3)
        # How far a parabola strays from an arc of a circle that turns as much.
        half_turn = np.sqrt(6 * (1 - self.straightness))
        curve += (self.length * half_turn**3 / 64) ** 2
        scale = self.length / _ERROR_PER_POINT
        return 1 + line * scale, _CURVE_POINTS + curve * scale

    def _end_error(self, degree: int) -> Floats:
        """A segment that passes its end by more than a blunted corner explains would be pulled askew."""
        excess = np.maximum(np.abs(self.misses(degree)) - _CUT_OFF, 0)
        error: Floats = (excess**2).sum(0) / 3
        return error


def find_segments(edges: list[Points]) -> Outline:
    path = _Path(edges)
    first, last = _cheapest_spans(path)
    fits = _Fits(path, first, last)
    line_cost, curve_cost = fits.costs()
    is_curve = curve_cost < line_cost
    sideways = 1j * fits.direction
    at_start, at_end = np.where(is_curve, fits.misses(3), fits.misses(1))
    starts, ends = fits.start + sideways * at_start, fits.end + sideways * at_end

    _, _, bow, lopsidedness = fits.coefficients(3)
    height = -1.5 * bow * fits.reach**2
    along = (5 / 3 * lopsidedness * bow / (bow**2 + 1e-9)).clip(-_MOST_LOPSIDED, _MOST_LOPSIDED)
    bulge = 2 * height * sideways + along * (ends - starts) / 2
    contour = path.contour[first]
    joins = (starts + ends[following(contour).argsort()]) / 2
    return Outline(joins, (starts + ends) / 2 + bulge * is_curve, contour)


def _cheapest_spans(path: _Path) -> tuple[Indices, Indices]:
    """The first and last point of each segment: the shortest way through a graph whose nodes are the breaks."""
    breaks = path.breaks()
    count, contour = len(breaks), path.contour[breaks]
    sources = np.repeat(np.arange(count), _MOST_BREAKS_SPANNED)
    targets = sources + np.tile(np.arange(_MOST_BREAKS_SPANNED) + 1, count)
    sources, targets = sources[targets < count], targets[targets < count]
    chords = np.abs(path.points[breaks[targets]] - path.points[breaks[sources]])
    lengths = path.distances[breaks[targets]] - path.distances[breaks[sources]]
    is_straight_enough = chords > _LEAST_STRAIGHTNESS * lengths - np.minimum(_BLUNTED, lengths / 10)
    # Neighbours are always linked, which also leads from each contour to the next.
    is_linked = (targets == sources + 1) | ((contour[sources] == contour[targets]) & is_straight_enough)
    sources, targets = sources[is_linked], targets[is_linked]

    costs = np.minimum(*_Fits(path, breaks[sources], breaks[targets]).costs())
    graph = csr_array((costs, (sources.astype(np.int32), targets.astype(np.int32))), (count, count))
    _, previous = dijkstra(graph, indices=0, return_predecessors=True)
    way = [count - 1]
    while way[-1]:
        way.append(previous[way[-1]])
    stops = breaks[way[::-1]]
    is_segment = np.diff(path.contour[stops]) == 0
    return stops[:-1][is_segment], stops[1:][is_segment]
