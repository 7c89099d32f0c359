"""Cutting aligned, labelled faces out of ordinary photos."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from calotype.engine.reporting.example_rows import write_rows
from calotype.engine.storage.prepared_data import preparing
from calotype.errors import CalotypeError, UsageError
from calotype.media.faces.detection import default_detector
from calotype.media.faces.mesh import face_mesh
from calotype.media.files.finding import IMAGE_SUFFIXES, warn_of
from calotype.media.files.outputs import plan_outputs
from calotype.media.files.progress import with_progress
from calotype.media.images import read_rgb, write_image
from calotype.recipes.face.alignment import aligned, is_blurred, is_turned_away, own_side
from calotype.recipes.face.collection import TEST, TRAIN, VALIDATION, Collection, hashed_splits
from calotype.recipes.face.mesh_attributes import READERS, read_from_mesh, reader_named

log = logging.getLogger(__name__)

_SPLIT_NAMES = {TRAIN: "train", VALIDATION: "validation", TEST: "test"}


class _Labels(NamedTuple):
    values: dict[str, int]
    split: int


def prepare(
    sources: list[Path], out: Path, size: int, attributes: Sequence[str], *, keep_labels: bool, overwrite: bool
) -> None:
    """Write a crop of each usable face. Labels that are kept go to a photo's largest face alone."""
    if not 16 <= size <= 1024:
        raise UsageError(f"--size should be from 16 to 1024, not {size}.")
    read = list(dict.fromkeys(map(_known, attributes)))
    dropped: Counter[str] = Counter()
    rows: list[dict[str, Any]] = []
    splits, failures = [], []
    with preparing(out, "face", sources=sources, overwrite=overwrite) as (folder, manifest):
        plan = plan_outputs(sources, folder / "images", suffixes=IMAGE_SUFFIXES)
        plan = [(source, target) for source, target in plan if not source.resolve().is_relative_to(out.resolve())]
        given = _given_labels(sources, out, read) if keep_labels else {}
        read = read or ([] if given else list(READERS))
        # All faces of one photo go to one split.
        hashed = hashed_splits([target.relative_to(folder).as_posix() for _, target in plan])
        plan = [(source, target) for source, target in plan if source in given or not given]
        for source, target in with_progress(plan, len(plan), "Photos"):
            try:
                faces = list(_usable_faces(read_rgb(source), size, dropped, only_largest=bool(given)))
            except CalotypeError as error:
                failures.append(str(error))
                continue
            labels = given.get(source) or _Labels({}, hashed[target.relative_to(folder).as_posix()])
            for number, (face, points) in enumerate(faces, 1):
                path = target.with_stem(f"{target.stem}#{number}")
                write_image(path, face)
                file = {"file": path.relative_to(folder).as_posix()}
                rows.append(file | labels.values | dict(zip(read, map(int, read_from_mesh(points, read)), strict=True)))
                splits.append(file | {"partition": _SPLIT_NAMES[labels.split]})
        left_out = [f"{reason}: {count}" for reason, count in dropped.most_common()]
        if not rows:
            raise CalotypeError("\n  ".join(["No usable face was found in these photos.", *left_out, *failures]))
        write_rows(folder / "attributes.csv", rows)
        write_rows(folder / "partition.csv", splits)
        manifest |= {"size": size, "faces": len(rows), "left_out": dropped, "model_labelled": read}
    log.info("Wrote %d faces to %s. Left out: %s.", len(rows), out, "; ".join(left_out) or "none")
    for name in read:
        log.info("%s is model-labelled, from the face mesh: %d have it.", name, sum(row[name] for row in rows))
    if not keep_labels:
        log.info("To keep the labels of a table, or of a folder for each class, add --keep-labels.")
    if failures:
        raise CalotypeError("\n  ".join([f"{len(failures)} photo(s) could not be used:", *failures]))


def _known(name: str) -> str:
    if known := reader_named(name):
        return known
    raise UsageError(f"The face mesh cannot read {name!r}. --attribute takes {' and '.join(READERS)}.")


def _given_labels(sources: list[Path], out: Path, read: list[str]) -> dict[Path, _Labels]:
    """Those of a folder's table or classes, as training would find them."""
    if len(sources) > 1 or not sources[0].is_dir():
        raise UsageError("--keep-labels takes one folder, which holds the table or a folder for each class.")
    if out.resolve().is_relative_to(sources[0].resolve()):
        raise UsageError(f"Inside {sources[0]}, {out} would be taken for more of its labels. Choose another --out.")
    collection = Collection(sources[0])
    if clash := [name for name in collection.attributes if reader_named(name) in read]:
        raise UsageError(f"{sources[0]} has labels for {clash[0]} already. Leave out that --attribute.")
    log.info("Taking the labels %s from %s.", ", ".join(collection.attributes), sources[0])
    given = {
        path: _Labels(dict(zip(collection.attributes, map(int, labels), strict=True)), split)
        for split in _SPLIT_NAMES
        for path, labels in collection.split(split)
    }
    warn_of(collection.skipped)
    if not given:
        raise CalotypeError(f"None of the labelled photos in {sources[0]} can be read.")
    return given


def _usable_faces(
    photo: np.ndarray, size: int, dropped: Counter[str], *, only_largest: bool
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each crop, from the left, with its points in the photo. Count what is `dropped`."""
    boxes = sorted(default_detector()(photo))
    if not boxes:
        dropped["photos without a face"] += 1
    if only_largest and len(boxes) > 1:
        dropped["smaller faces in labelled photos"] += len(boxes) - 1
        boxes = [max(boxes, key=lambda box: box.side)]
    for box in boxes:
        points = face_mesh().find(photo, box)
        if points is None:
            dropped["faces that the mesh does not fit"] += 1
        elif is_turned_away(points):
            dropped["profiles"] += 1
        elif own_side(points) < size / 2:
            dropped["faces under half of --size"] += 1
        elif is_blurred(photo, points):
            dropped["blurred faces"] += 1
        else:
            yield aligned(photo, points, size), points
