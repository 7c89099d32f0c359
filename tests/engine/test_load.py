"""`calotype.load` as a guest in another program."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn

import calotype
from calotype.engine.storage.parameter_budget import ParameterBudget
from tests.runs import ROOT


def huge_layer():
    return nn.Linear(10_000, 10_000, device="meta")


@pytest.mark.parametrize("build", [huge_layer, lambda: nn.ParameterList([nn.Parameter(torch.empty(10**8))])])
def test_the_budget_stops_a_network_that_its_weights_cannot_fill(build):
    with pytest.raises(calotype.CalotypeError, match="far larger network than small"), ParameterBudget({}, "small"):
        build()


def test_the_budget_counts_a_parameter_once_and_no_other_threads():
    with ParameterBudget({}, "small"), ThreadPoolExecutor(1) as pool:
        theirs = pool.submit(huge_layer).result()
        ours = nn.Linear(3000, 3000, device="meta")
    assert (theirs.in_features, ours.in_features) == (10_000, 3000)


@pytest.mark.parametrize("recipe", ["deblur", "depth", "face", "font", "reenact"])
def test_loading_leaves_the_random_generator_as_it_was(recipe):
    before = torch.get_rng_state()
    calotype.load(ROOT / f"tests/formats/1/{recipe}.safetensors", device="cpu")
    assert torch.equal(torch.get_rng_state(), before)
