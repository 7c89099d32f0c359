"""Pictures and scores of the fixed preview batch."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from calotype.nn.pictures import sheet
from calotype.recipes.face.networks.littlegan import Verdict
from calotype.recipes.face.prediction import NO, SWEEP_STEPS, YES, FaceModel, soften

_MOST_ATTRIBUTES = 8


def previews(model: FaceModel, images: Tensor, labels: Tensor) -> dict[str, Tensor | dict[str, Any]]:
    """`drawn` has a column of faces under each real image's labels, `sweeps` a row along each attribute, and
    `edited` the real images above a row for each attribute turned to its opposite."""
    shape = (3, len(images), model.settings.network.noise)
    noise = torch.from_numpy(np.random.default_rng(0).standard_normal(shape, np.float32)).to(labels)
    drawn = [model.generate(row, labels) for row in noise]
    verdict = model.discriminator(images)
    sweeps, edits = [], [images]
    for column in range(min(labels.shape[1], _MOST_ATTRIBUTES)):
        values = labels[:1].repeat(SWEEP_STEPS, 1)
        values[:, column] = torch.linspace(0, 1, SWEEP_STEPS)
        sweeps.append(model.generate(noise[0, :1].expand(SWEEP_STEPS, -1), values))
        if model.adjuster is not None:
            wishes = torch.full_like(labels, math.nan)
            wishes[:, column] = 1 - labels[:, column]
            edits.append(model.adjust(images, wishes, verdict))
    pictures = {"drawn": drawn, "sweeps": sweeps} | ({} if model.adjuster is None else {"edited": edits})
    results: dict[str, Tensor | dict[str, Any]] = {
        name: sheet(*((row + 1) / 2 for row in rows)) for name, rows in pictures.items()
    }
    return results | {"discriminator": discriminator_scores(verdict, model.discriminator(drawn[0]), labels)}


def discriminator_scores(real: Verdict, drawn: Verdict, labels: Tensor) -> dict[str, Any]:
    """Beliefs in percent, and their mean squared errors, under the original's names."""
    targets = soften(labels)
    scores: dict[str, Any] = {"real_cond": _percent(targets)}
    for name, verdict, realness in (("real", real, YES), ("fake", drawn, NO)):
        for head, logits, target in (("pr", verdict.real, realness), ("c", verdict.attributes, targets)):
            scores[f"{name}_{head}"] = _percent(logits.sigmoid())
            scores[f"{name}_{head}_mse"] = (logits.sigmoid() - target).square().mean().item()
    return scores


def _percent(values: Tensor) -> list[list[int]]:
    return (100 * values).round().int().tolist()
