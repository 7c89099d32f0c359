import gc
import os

import numpy as np
import torch

import calotype
from calotype.engine.step.batches import StepBatches, load_steps


class Collecting(calotype.Samples):
    def __len__(self):
        return 2

    def sample(self, index, random):
        gc.collect()
        beyond_numpy = {"half": torch.ones(2, dtype=torch.bfloat16), "quarter": torch.ones(2, dtype=torch.float8_e5m2)}
        return {"pixels": np.full(3, index, np.uint8), "name": str(index)} | beyond_numpy


def first_batch(workers):
    batches = StepBatches(Collecting(), calotype.Settings(batch_size=2), [slice(0, 2)])
    with load_steps(batches, range(1, 2), workers, torch.device("cpu")) as loader:
        return next(loader)[0]


def test_a_worker_hands_over_the_same_tensors():
    here, there = first_batch(workers=0), first_batch(workers=1)
    assert here.pop("name") == there.pop("name")
    torch.testing.assert_close(there, here)


def test_a_worker_never_finalises_its_parents_garbage(tmp_path):
    class Cycle:
        def __init__(self):
            self.itself = self

        def __del__(self):
            (tmp_path / str(os.getpid())).touch()

    gc.disable()
    try:
        Cycle()
        first_batch(workers=1)
    finally:
        gc.enable()
    gc.collect()
    assert [path.name for path in tmp_path.iterdir()] == [str(os.getpid())]
