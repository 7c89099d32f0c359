"""Scores and losses over a whole split, shared among processes with each sample counted once."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch

from calotype.engine.contract.context import Context
from calotype.engine.contract.model import Model
from calotype.engine.contract.recipe import Mean
from calotype.engine.contract.registry import RecipeType
from calotype.engine.contract.samples import Samples
from calotype.engine.contract.scorer import Scorer, Scores
from calotype.engine.runtime.distributed import ALONE, Processes
from calotype.engine.runtime.seeding import Stream, generator, seed_globals
from calotype.engine.step.batches import collate
from calotype.engine.step.update import Updater, advance, stages
from calotype.errors import CalotypeError, UsageError

log = logging.getLogger(__name__)


@torch.no_grad()
def score(scorer: Scorer[Any], processes: Processes = ALONE) -> Scores:
    samples, runtime = scorer.samples, scorer.model.runtime
    own = []
    for first, items in _own_batches(len(samples), samples.examples_per_batch, samples.example, processes):
        rows = scorer.measure(runtime.move(collate(items)))
        own.append((first, {name: values.cpu() for name, values in rows.items()}))
    gathered = dict(chain.from_iterable(processes.all_gather(own)))
    columns = defaultdict(list)
    for _, rows in sorted(gathered.items()):
        for name, values in rows.items():
            columns[name].append(values)
    if not columns:
        raise CalotypeError(f"None of the {len(samples)} samples could be scored. Check the data folder.")
    return scorer.summarise({name: torch.cat(parts) for name, parts in columns.items()})


def score_test_split(recipe: RecipeType, model: Model[Any], root: Path) -> Scores:
    if recipe.scorer_type is None:
        raise UsageError(f"{recipe.__name__} cannot be scored: it has no `scorer_type`.")
    if not root.exists():
        raise CalotypeError(f"The data folder {root} does not exist. Check --data.")
    samples = recipe.test_data(root, model)
    if not len(samples):
        raise CalotypeError(f"No test samples were found in {root}. Check --data.")
    return score(recipe.scorer_type(model, samples, in_training=False))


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
        run, finished = stages(updater.recipe, runtime.move(collate(items)), context), False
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
) -> Iterator[tuple[int, list[Any]]]:
    for first in range(0, count, size)[processes.rank :: processes.world_size]:
        seed_globals(np.random.default_rng(first))
        items = []
        for index in range(first, min(first + size, count)):
            try:
                items.append(make(index))
            except CalotypeError as error:
                log.warning("A sample is left out of the scores. %s", error)
        if items:
            yield first, items
