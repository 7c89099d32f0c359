"""Scores and losses over a whole split, shared among processes with each sample counted once."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from calotype.engine.contract.context import Context
from calotype.engine.contract.model import Model
from calotype.engine.contract.recipe import Mean
from calotype.engine.contract.registry import RecipeType
from calotype.engine.contract.samples import DataSource, Samples
from calotype.engine.contract.scorer import Scorer, Scores
from calotype.engine.runtime.distributed import ALONE, Processes
from calotype.engine.runtime.seeding import Stream, generator, seed_globals
from calotype.engine.step.batches import collate
from calotype.engine.step.data import find_test_data
from calotype.engine.step.update import Updater, advance, stages
from calotype.errors import CalotypeError, UsageError

log = logging.getLogger(__name__)


@torch.no_grad()
def score(scorer: Scorer[Any], processes: Processes = ALONE) -> Scores:
    samples, runtime = scorer.samples, scorer.model.runtime
    own = []
    for first, items in _own_batches(len(samples), samples.examples_per_batch, samples.example, processes):
        rows = scorer.measure(runtime.move(collate(list(items.values()))))
        own.append((first, list(items), {name: values.cpu() for name, values in rows.items()}))
    scored, parts = [], defaultdict(list)
    for _, indices, rows in sorted(chain.from_iterable(processes.all_gather(own))):
        scored += indices
        for name, values in rows.items():
            parts[name].append(values)
    if not parts:
        raise CalotypeError(f"None of the {len(samples)} samples could be scored. Check the data folder.")
    columns = {name: torch.cat(values) for name, values in parts.items()}
    result = _summary(scorer, columns, len(scored))
    if not scorer.in_training:
        result.rows = _example_rows(samples, scored, columns, result)
    return result


def score_test_split(recipe: RecipeType, model: Model[Any], source: DataSource) -> Scores:
    if recipe.scorer_type is None:
        raise UsageError(f"{recipe.__name__} cannot be scored: it has no `scorer_type`.")
    return score(recipe.scorer_type(model, find_test_data(recipe, source, model), in_training=False))


def _summary(scorer: Scorer[Any], columns: dict[str, Tensor], count: int) -> Scores:
    """A score may come as a tensor or as one of NumPy's numbers, which JSON lacks."""
    result = scorer.summarise(dict(columns))
    if not isinstance(result, Scores):
        raise TypeError(f"`summarise` gave a {type(result).__name__}. Return calotype.Scores({{name: value, ...}}).")
    for scores in (result.scores, *result.baselines.values()):
        scores.update({name: float(value) for name, value in scores.items() if hasattr(value, "item")})
    result.count = result.count or count
    return result


def _example_rows(
    samples: Samples, indices: list[int], columns: dict[str, Tensor], result: Scores
) -> list[dict[str, Any]]:
    """Features are left out, and so are integers that are no score: they only serve `summarise`."""
    rows: list[dict[str, Any]] = [{"index": index} | samples.identify(index) for index in indices]
    for name, column in columns.items():
        is_score = column.is_floating_point() or name.rpartition("/")[2] in result.scores
        if is_score and len(column) == column.numel() == len(rows):
            for row, value in zip(rows, column.double().flatten().tolist(), strict=True):
                row[name] = value
    return rows


def validation_losses(updater: Updater, samples: Samples, step: int) -> dict[str, float]:
    """The recipe's own losses, on samples drawn as in training but the same each time."""
    settings, runtime, processes = updater.settings, updater.runtime, updater.processes
    size = settings.batch_size // (processes.world_size * settings.accumulate)
    sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))

    def draw(index: int) -> Any:
        return samples.sample(index, generator(settings.seed, Stream.VALIDATION, 0, index))

    for first, items in _own_batches(len(samples), size, draw, processes):
        random, count = generator(settings.seed, Stream.VALIDATION, 1, first), len(items)
        context = Context(step, False, random, runtime, slice(0, count), count, None)
        run, finished = stages(updater.recipe, runtime.move(collate(list(items.values()))), context), False
        while not finished:
            losses, finished = advance(run, runtime)
            for group, terms in losses.items():
                for name, term in terms.items():
                    total, weight = term if isinstance(term, Mean) else (term.item() * count, count)
                    sums[f"{group}/{name}"] += float(total), float(weight)

    parts, means = processes.all_gather(dict(sums)), defaultdict[str, float](float)
    for name in dict.fromkeys(chain.from_iterable(parts)):
        total, weight = np.sum([part[name] for part in parts if name in part], axis=0).tolist()
        means[name] = total / (weight or 1)
        means[name.partition("/")[0]] += means[name]
    return dict(means)


def _own_batches(
    count: int, size: int, make: Callable[[int], Any], processes: Processes
) -> Iterator[tuple[int, dict[int, Any]]]:
    """Yield each batch's first index, and its readable items by theirs."""
    for first in range(0, count, size)[processes.rank :: processes.world_size]:
        seed_globals(np.random.default_rng(first))
        items = {}
        for index in range(first, min(first + size, count)):
            try:
                items[index] = make(index)
            except CalotypeError as error:
                log.warning("A sample is left out of the scores. %s", error)
        if items:
            yield first, items
