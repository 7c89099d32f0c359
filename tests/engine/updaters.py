"""Stepping a toy recipe by hand, without a run folder."""

import copy

import torch

from calotype.engine.config.resolve import resolve
from calotype.engine.runtime.device import Runtime
from calotype.engine.step.batches import StepBatches
from calotype.engine.step.update import Updater
from tests.engine import toys

EXACT = Runtime(precision="fp64")


def build(recipe, runtime=EXACT, **changes):
    settings = resolve(toys.ToySettings, {key.replace("__", "."): value for key, value in changes.items()})
    torch.manual_seed(0)
    updater = Updater(recipe(recipe.model_type(settings, {})), runtime)
    batches = StepBatches(toys.Squares(), settings, updater.rows)
    return updater, lambda step: runtime.move(batches[step][0])


def state(updater):
    groups = {name: group.state() for name, group in updater.groups.items()}
    return copy.deepcopy({"weights": updater.recipe.state_dict(), "groups": groups})
