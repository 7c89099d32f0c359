"""Drawing, editing and scoring from files to files. Every picture is labelled as synthetic."""

import json
import logging
import secrets
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from calotype import atomic
from calotype.errors import UsageError
from calotype.media.files.background import WriteBehind
from calotype.media.files.finding import IMAGE_SUFFIXES
from calotype.media.files.outputs import check_outputs, plan_outputs, process_each
from calotype.media.files.progress import with_progress
from calotype.media.images import read_picture, read_rgb, write_image, write_picture
from calotype.media.text.tables import read_attributes
from calotype.recipes.face.prediction import FaceModel

log = logging.getLogger(__name__)

_MOST_FACES = 1_000_000

Where = Mapping[str, Any]
"""The model's arguments `crop`, `face` and `box`."""


def draw(
    model: FaceModel,
    attributes: Mapping[str, float],
    out: Path,
    *,
    seed: int | None,
    count: int | None,
    table: Path | None,
    sweep: str | None,
    overwrite: bool,
    skip_existing: bool = False,
) -> None:
    labels = read_attributes(table, model.attributes).values if table else None
    if count is None:
        count = 1 if labels is None else len(labels)
    if not 1 <= count <= _MOST_FACES:
        raise UsageError(f"--count should be from 1 to {_MOST_FACES:,}, not {count}.")
    if out.is_dir() or not (out.suffix.lower() in IMAGE_SUFFIXES or out.is_file()):
        targets = [out / f"{number:06}.png" for number in range(count)]
    elif count == 1:
        targets = [out]
    else:
        raise UsageError(f"{out} names one file, but {count} faces are asked for. Give --out a folder.")
    check_outputs(targets, (), overwrite or skip_existing, can_skip=True)
    if seed is None:
        seed = secrets.randbelow(10**6)
        log.info("Drawing with --seed %d.", seed)
    faces = model.draw(attributes, seed=seed, count=count, labels=labels, sweep=sweep)
    with WriteBehind() as writer:
        for target, face in zip(targets, with_progress(faces, count, "Drawing faces"), strict=True):
            if not (skip_existing and target.exists()):
                writer.submit(partial(write_image, synthetic=True), target, face)


def edit(
    model: FaceModel,
    photos: list[Path],
    attributes: Mapping[str, float],
    out: Path,
    *,
    sweep: str | None,
    where: Where,
    overwrite: bool,
    skip_existing: bool = False,
) -> None:
    model.require_adjuster()
    if sweep:
        model.target_attributes({sweep: 0})
    elif not attributes:
        log.warning("No --attribute asks for a change. This model has: %s.", ", ".join(model.attributes))

    def edit_one(source: Path, target: Path) -> None:
        picture = read_picture(source)
        plain = picture.alpha is None and picture.profile is None and picture.pixels.dtype == np.uint8
        photo = picture.pixels if plain else read_rgb(source)
        if sweep:
            write_image(target, model.sweep(photo, sweep, attributes, **where), synthetic=True)
            return
        pixels = model.predict(photo, attributes, **where)
        if not plain:  # Only the change is carried over, so the rest keeps its depth and gamut.
            peak = np.iinfo(picture.pixels.dtype).max
            change = (pixels.astype(np.int32) - photo) * (peak // 255)
            pixels = (picture.pixels + change).clip(0, peak).astype(picture.pixels.dtype)
        write_picture(target, replace(picture, pixels=pixels), synthetic=True)

    plan = plan_outputs(photos, out, suffixes=IMAGE_SUFFIXES, overwrite=overwrite, skip_existing=skip_existing)
    process_each(plan, edit_one)


def score(model: FaceModel, photos: list[Path], out: Path, *, where: Where, **existing: bool) -> None:
    if not out.is_dir() and out.suffix.lower() in IMAGE_SUFFIXES:
        raise UsageError(f"--scores writes JSON, not {out}. Give --out a .json file or a folder.")

    def score_one(source: Path, target: Path) -> None:
        scores = model.scores(read_rgb(source), **where)
        atomic.write_text(target, json.dumps(scores, indent=1, ensure_ascii=False) + "\n")

    plan = plan_outputs(photos, out, suffixes=IMAGE_SUFFIXES, suffix_for=lambda _: ".json", **existing)
    process_each(plan, score_one)
