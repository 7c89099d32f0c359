"""Whether a run whose batch was split did what one with a whole batch did.

Rounding always parts the two a little, and dropout or a batch's statistics part them further with no fault in the
recipe. So the weights must agree only where the first step did, and the rest as closely as the weights do.
"""

import json
import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from calotype.engine.step.split_watch import batch_norm_buffers
from calotype.engine.storage.checkpoints import checkpoint_path, checkpoint_steps, read_checkpoint
from calotype.engine.storage.run_folder import RunFolder
from calotype.nn.weights import plain_name

_ROUNDING = 1e-4
_LOSS_TOLERANCE = 0.02
# These two are shares of the way that a tensor went in the second half of the run.
_WEIGHT_TOLERANCE = 0.1
_STATE_TOLERANCE = 0.01
_STATE_PER_WEIGHT_GAP = 10


@dataclass(frozen=True)
class SplitRun:
    recipe: nn.Module
    whole: Path
    split: Path
    how: str
    """The split, in words."""

    def check_first_losses(self) -> None:
        expected, found = _first_step(self.whole), _first_step(self.split)
        for group in expected["rates"]:
            one, two = expected["losses"][group], found["losses"][group]
            if not math.isclose(one, two, rel_tol=_LOSS_TOLERANCE):
                raise AssertionError(
                    f"The first loss of {group} is {one} with a whole batch but {two} {self.how}. Return means over "
                    "the batch, masked ones as calotype.Mean, and take noise from `context.randn`."
                )

    def check_final_state(self, suspects: Collection[str] = ()) -> None:
        """The `suspects` are tensors that drew a warning, and may differ only by rounding."""
        halfway, expected, found = _weights(self.whole, 0), _weights(self.whole, -1), _weights(self.split, -1)
        gaps = {name: expected[name] - found.get(name, expected[name]) for name in expected}
        ways = {name: expected[name] - halfway.get(name, expected[name]) for name in expected}
        parameters = self.recipe.named_parameters(remove_duplicate=False)
        learning = {plain_name(name) for name, each in parameters if each.requires_grad}
        by_network = _typical_gaps({name: gaps[name] for name in gaps if name in learning}, ways)
        weight_gap = max(by_network.values(), default=0.0)

        others = expected.keys() - learning - {plain_name(name) for name in batch_norm_buffers(self.recipe)}
        for name in sorted(others):
            share = 0 if name in suspects else max(_STATE_TOLERANCE, _STATE_PER_WEIGHT_GAP * weight_gap)
            if gaps[name].norm() > share * ways[name].norm() + _ROUNDING * expected[name].norm():
                raise AssertionError(
                    f"{name} ends up different {self.how}: each part of the batch changes it in its own way. "
                    "Keep it in a buffer, and change it by what `context.sum` or `context.gather` returns."
                )
        if weight_gap > _WEIGHT_TOLERANCE and self._began_alike():
            raise AssertionError(
                f"The weights of {max(by_network, key=by_network.__getitem__)} end up different {self.how}, though "
                "the first step agrees. In later steps too, return means over the batch, masked ones as "
                "calotype.Mean, and take noise from `context.randn`."
            )

    def _began_alike(self) -> bool:
        expected, found = _first_step(self.whole), _first_step(self.split)
        return all(
            math.isclose(expected[key][group], found[key][group], rel_tol=_ROUNDING)
            for key in ("losses", "gradient_norms")
            for group in expected["rates"]
        )


def _typical_gaps(gaps: dict[str, Tensor], ways: dict[str, Tensor]) -> dict[str, float]:
    """By network, the median of gap over way. Adam blows rounding up in a few weights, such as a bias before a norm."""
    shares = defaultdict(list)
    for name, gap in gaps.items():
        moved = ways[name] != 0
        if moved.any():
            shares[name.partition(".")[0]].append((gap[moved] / ways[name][moved]).abs())
    return {network: torch.cat(parts).median().item() for network, parts in shares.items()}


def _weights(run: Path, index: int) -> dict[str, Tensor]:
    """Of the run's first checkpoint or its last."""
    folder = RunFolder(run).checkpoints
    weights = read_checkpoint(checkpoint_path(folder, checkpoint_steps(folder)[index])).weights
    return {name: tensor.double() for name, tensor in weights.items()}


def _first_step(run: Path) -> Any:
    with (run / "metrics.jsonl").open() as lines:
        return json.loads(next(lines))
