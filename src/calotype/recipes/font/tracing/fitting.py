"""Moving an outline's points until it covers each pixel as the ink does, which restores its blunted corners."""

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import splu

from calotype.recipes.font.tracing.edges import Flags, Floats, Indices, Points
from calotype.recipes.font.tracing.segments import Outline, following

_NEARLY_HALFWAY = 0.15
_SAMPLE_SPACING = 0.6
_ROUNDS = 3
_DAMPING = 0.04
_GAIN = 1.5  # Read between the centres of pixels, what is missing seems less than it is.


def fit_outline(outline: Outline, ink: Floats, is_curve: Flags, is_smooth: Flags) -> Outline:
    """Segments other than curves become straight, and those that are smooth flow on from the one before."""
    free, to_nodes = _free_points(outline, is_curve, is_smooth)
    to_vertices, next_vertex = _flattening(outline)
    to_vertices = to_vertices @ to_nodes
    to_middles = (to_vertices + to_vertices[next_vertex]) / 2

    # Only a move across the edge changes a pixel. Damping keeps points from sliding along it.
    vertices = to_vertices @ free
    sides = vertices[next_vertex] - vertices
    outward = -1j * np.exp(1j * np.angle(sides))
    across = sparse.hstack([to_middles * outward.real[:, None], to_middles * outward.imag[:, None]], "csr")
    weighted = (across * np.abs(sides)[:, None]).T.tocsr()
    solver = splu((weighted @ across + _DAMPING * sparse.eye_array(2 * len(free))).tocsc())
    for _ in range(_ROUNDS):
        vertices = to_vertices @ free
        missing = ink - _coverage(vertices, vertices[next_vertex], ink.shape)
        middles = (vertices + vertices[next_vertex]) / 2
        wanted = ndimage.map_coordinates(missing, [middles.imag - 0.5, middles.real - 0.5], order=1)
        x, y = solver.solve(weighted @ (_GAIN * wanted)).reshape(2, -1)
        free = free + x + 1j * y
    starts, controls = (to_nodes @ free).reshape(-1, 2).T
    return Outline(starts, controls, outline.contour)


def _free_points(outline: Outline, is_curve: Flags, is_smooth: Flags) -> tuple[Points, sparse.csr_array]:
    """The corners and the curves' controls, and the matrix that makes every start and control from them, in turn.

    A smooth join is held on the line between the free points before and after it, and so stays smooth.
    """
    starts, controls, contour = outline
    nodes = np.stack([starts, np.where(is_curve, controls, (starts + outline.ends) / 2)], 1).ravel()
    is_free = np.stack([~is_smooth, is_curve], 1).ravel()
    free, node_contour = nodes[is_free], contour.repeat(2)
    next_free = following(node_contour[is_free])
    before = is_free.cumsum() - 1
    is_ahead_of_first = np.append(node_contour[is_free], -1)[before] != node_contour
    before[is_ahead_of_first] = next_free.argsort()[before[is_ahead_of_first] + 1]
    after = next_free[before]
    behind, ahead = np.abs(nodes - free[before]), np.abs(free[after] - nodes)
    shares = behind / (behind + ahead + 1e-12)
    # TrueType need not store a join that is halfway between two controls.
    is_between_curves = is_smooth & is_curve & is_curve[following(contour).argsort()]
    shares[::2][is_between_curves & (np.abs(shares[::2] - 0.5) < _NEARLY_HALFWAY)] = 0.5
    return free, _mixing([before, after], [1 - shares, shares], len(free))


def _flattening(outline: Outline) -> tuple[sparse.csr_array, Indices]:
    """The matrix that makes a fine polygon from the starts and controls, and the index of each vertex's next."""
    lengths = np.abs(outline.controls - outline.starts) + np.abs(outline.ends - outline.controls)
    next_segment = following(outline.contour)
    counts = (lengths / _SAMPLE_SPACING).astype(int) + 2
    firsts = counts.cumsum() - counts
    segment = np.arange(len(counts)).repeat(counts)
    t = (np.arange(len(segment)) - firsts[segment]) / counts[segment]
    nodes = [2 * segment, 2 * segment + 1, 2 * next_segment[segment]]
    next_vertex = np.arange(1, len(segment) + 1)
    next_vertex[firsts + counts - 1] = firsts[next_segment]
    return _mixing(nodes, [(1 - t) ** 2, 2 * t * (1 - t), t**2], 2 * len(counts)), next_vertex


def _mixing(sources: list[Indices], weights: list[Floats], count: int) -> sparse.csr_array:
    """The matrix whose rows are weighted sums of a few of `count` points."""
    rows = len(sources[0])
    row_starts = np.arange(rows + 1) * len(sources)
    return sparse.csr_array((np.stack(weights, 1).ravel(), np.stack(sources, 1).ravel(), row_starts), (rows, count))


def _coverage(starts: Points, ends: Points, shape: tuple[int, ...]) -> Floats:
    """The share of each pixel that a polygon covers, if its sides are under a pixel long.

    Each side changes the cover of all that lies to its right by its own height.
    """
    height, width = shape
    top = np.minimum(starts.imag, ends.imag)
    rise = starts.imag - ends.imag
    in_first_row = np.sign(rise) * np.minimum(np.abs(rise), 1 - top % 1)
    x = (starts.real + ends.real) / 2
    cell = top.astype(int).clip(0, height - 2) * width + x.astype(int).clip(0, width - 2)
    cells = np.concatenate([cell, cell + width])
    rises, beyond = np.concatenate([in_first_row, rise - in_first_row]), np.tile(x % 1, 2)
    changes = np.bincount(cells, rises * (1 - beyond), height * width)
    changes += np.bincount(cells + 1, rises * beyond, height * width)
    return changes.reshape(shape).cumsum(1, np.float64)
