"""Telling a person from what is behind them, and guessing what they hide."""

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse import csgraph

_BINS = 20
_ROUNDS = 3
_SMOOTHNESS = 5.0
_CERTAIN = 50.0
"""Log odds that no colour outweighs."""
_STEPS = 16
"""SciPy's flows are whole numbers, in this fraction of a log odd."""


def cut_out(colours: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """Return the mask of the person in 3 x H x W `colours`, given the log `odds` of each place. After GrabCut.

    Infinite odds mark what is certain.
    """
    bins = _colour_bins(colours)
    neighbours = _neighbours(colours)
    # Big hair reaches well into the unlikely places, so the first guess at the background takes the least likely.
    unlikely = np.sort(odds[odds < -1])
    person, behind = odds > 0.5, odds <= (unlikely[len(unlikely) // 2] if len(unlikely) else -1)
    for _ in range(_ROUNDS):
        evidence = np.log(_likelihood(bins, person) / _likelihood(bins, behind)).clip(-6, 6)
        person = _minimum_cut((odds + evidence).clip(-_CERTAIN, _CERTAIN), neighbours)
        behind = ~person
    parts, _ = ndimage.label(person)
    attached: np.ndarray = ndimage.binary_fill_holes(np.isin(parts, parts[odds == np.inf]))
    return attached


def filled(colours: np.ndarray, hole: np.ndarray) -> np.ndarray:
    """Return `colours` with the `hole` painted from its surroundings, more vaguely the deeper it is."""
    result = np.broadcast_to(colours.mean((1, 2), keepdims=True), colours.shape)
    known = np.concatenate([colours, np.ones_like(colours[:1])]) * ~hole
    for blur in (27, 9, 3, 1):
        sums = ndimage.gaussian_filter(known, (0, blur, blur), mode="constant", truncate=3)
        trust = 1e-4 if blur == 27 else 0.08
        result = (sums[:3] + trust * result) / (sums[3] + trust)
    return np.where(hole, result, colours).astype(np.float32)


def _colour_bins(colours: np.ndarray) -> np.ndarray:
    """Brightness counts for less than hue, and dark tones are spread out."""
    red, green, blue = np.sqrt(colours / 255)
    axes = (red + green + blue) / 3, 0.5 + 1.5 * (red - green), 0.5 + 1.5 * ((red + green) / 2 - blue)
    bins: np.ndarray = np.ravel_multi_index([(axis * _BINS).astype(int) for axis in axes], (_BINS,) * 3, mode="clip")
    return bins


def _likelihood(bins: np.ndarray, known: np.ndarray) -> np.ndarray:
    counts = np.bincount(bins[known], minlength=_BINS**3).reshape((_BINS,) * 3)
    shares: np.ndarray = ndimage.gaussian_filter(counts / max(known.sum(), 1), 0.6).ravel()[bins] + 1e-4
    return shares


def _neighbours(colours: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pairs of adjacent places, and the cost of parting each: little across an edge."""
    numbers = np.arange(colours[0].size).reshape(colours[0].shape)
    first = np.concatenate([numbers[:, :-1].ravel(), numbers[:-1].ravel()])
    second = np.concatenate([numbers[:, 1:].ravel(), numbers[1:].ravel()])
    contrast = np.square(colours.reshape(3, -1)[:, first] - colours.reshape(3, -1)[:, second]).sum(0)
    return first, second, _SMOOTHNESS * (0.1 + np.exp(-contrast / (2 * contrast.sum() / max(len(first), 1) + 1)))


def _minimum_cut(odds: np.ndarray, neighbours: tuple[np.ndarray, np.ndarray, np.ndarray]) -> np.ndarray:
    first, second, costs = neighbours
    places, source, sink = np.arange(odds.size), odds.size, odds.size + 1
    likely = odds.ravel() > 0
    starts = np.concatenate([first, second, np.where(likely, source, places)])
    ends = np.concatenate([second, first, np.where(likely, places, sink)])
    capacities = (_STEPS * np.concatenate([costs, costs, np.abs(odds.ravel())])).astype(np.int32)
    graph = sparse.csr_array((capacities, (starts.astype(np.int32), ends.astype(np.int32))), shape=(sink + 1,) * 2)
    unused = graph - csgraph.maximum_flow(graph, source, sink).flow > 0
    reached = csgraph.breadth_first_order(unused, source, return_predecessors=False)
    return np.isin(places, reached).reshape(odds.shape)
