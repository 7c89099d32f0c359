"""All randomness follows from the seed and a position in the run, so none of it needs saving."""

import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from enum import IntEnum

import numpy as np
import torch


class Stream(IntEnum):
    WEIGHTS = 1
    ORDER = 2
    SAMPLE = 3
    STEP = 4
    LAYERS = 5
    VALIDATION = 6


def generator(seed: int, stream: Stream, *position: int) -> np.random.Generator:
    return np.random.default_rng([stream, *position, seed])


def seed_globals(source: np.random.Generator, device: torch.device | None = None) -> None:
    """Seed the generators that dropout and other people's code draw from."""
    seed = int(source.integers(2**32))
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if device is not None and device.type != "cpu":
        torch.get_device_module(device).manual_seed(seed)


@contextmanager
def preserved_generators(device: torch.device | None = None) -> Iterator[None]:
    """Put back all that `seed_globals` changes."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state(legacy=False))
        stack.callback(torch.set_rng_state, torch.get_rng_state())
        if device is not None and device.type != "cpu":
            module = torch.get_device_module(device)
            stack.callback(module.set_rng_state, module.get_rng_state(device), device)
        yield
