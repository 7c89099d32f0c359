"""Pictures and scores of the fixed preview batch."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from calotype.nn.pictures import from_signed, sheet
from calotype.recipes.face.networks.base import DiscriminatorOutput
from calotype.recipes.face.networks.labels import NO, YES, opposite, soften
from calotype.recipes.face.prediction import SWEEP_STEPS, FaceModel

_MOST_ATTRIBUTES = 8


def previews(model: FaceModel, images: Tensor, labels: Tensor) -> dict[str, Tensor | dict[str, Any]]:
    """`drawn` has a column of faces under each real image's labels, `sweeps` a row along each attribute, and
    `edited` the real images above a row for each attribute turned to its opposite."""
    shape = (3, len(images), model.settings.network.noise)
    noise = torch.from_numpy(np.random.default_rng(0).standard_normal(shape, np.float32)).to(labels)
    drawn = [model.sample(row, labels) for row in noise]
    on_real = model.discriminator(images)
    columns = range(min(labels.shape[1], _MOST_ATTRIBUTES))
    sweeps = [_sweep(model, noise[0, :1], labels[:1], column) for column in columns]
    results: dict[str, Tensor | dict[str, Any]] = {"drawn": _sheet(drawn), "sweeps": _sheet(sweeps)}
    if model.adjuster is not None:
        seen = model.look(images)
        edits = [model.adjust(images, opposite(labels, column), seen) for column in columns]
        results["edited"] = _sheet([images, *edits])
    results["discriminator"] = discriminator_scores(on_real, model.discriminator(drawn[0]), labels)
    return results


def discriminator_scores(real: DiscriminatorOutput, drawn: DiscriminatorOutput, labels: Tensor) -> dict[str, Any]:
    """Beliefs in percent, and their mean squared errors, under the original's names."""
    targets = soften(labels)
    scores: dict[str, Any] = {"real_cond": _percent(targets)}
    for name, output, realness in (("real", real, YES), ("fake", drawn, NO)):
        for head, logits, target in (("pr", output.real, realness), ("c", output.attributes, targets)):
            scores[f"{name}_{head}"] = _percent(logits.sigmoid())
            scores[f"{name}_{head}_mse"] = (logits.sigmoid() - target).square().mean().item()
    return scores


def _sweep(model: FaceModel, noise: Tensor, labels: Tensor, column: int) -> Tensor:
    values = labels.repeat(SWEEP_STEPS, 1)
    values[:, column] = torch.linspace(0, 1, SWEEP_STEPS)
    return model.sample(noise.expand(SWEEP_STEPS, -1), values)


def _sheet(rows: list[Tensor]) -> Tensor:
    return sheet(*map(from_signed, rows))


def _percent(values: Tensor) -> list[list[int]]:
    return (100 * values).round().int().tolist()
