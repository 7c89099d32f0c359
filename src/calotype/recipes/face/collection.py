"""A folder of images, joined by file name with a table of attributes or sorted into classes."""

import logging
import re
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from calotype.engine.storage.prepared_data import read_manifest
from calotype.errors import CalotypeError
from calotype.media.files.finding import IMAGE_SUFFIXES, Skipped, find_files, inside
from calotype.media.images import survey_images
from calotype.media.text.tables import (
    AttributeTable,
    column_names,
    comes_from,
    plain_name,
    read_attributes,
    read_partition,
)
from calotype.media.text.workbooks import WORKBOOK_SUFFIXES
from calotype.recipes.face.classes import read_classes
from calotype.recipes.face.joining import ambiguity, foreign_folders, index_by_name, lookup, stem_of, without_a_row
from calotype.recipes.face.mesh_attributes import read_from_mesh, reader_named
from calotype.recipes.face.meshes import NO_FACE, meshes_of
from calotype.recipes.face.settings import PAPER_ATTRIBUTES

log = logging.getLogger(__name__)

TRAIN, VALIDATION, TEST = range(3)

_TABLE_SUFFIXES = frozenset({".txt", ".csv", ".tsv"})
_PARTITION_NAME = re.compile("partition|split", re.IGNORECASE)
_TABLE_NAME = re.compile("attr|label", re.IGNORECASE)
_NOTES_NAME = re.compile("readme|licen[cs]e|notes|sources", re.IGNORECASE)
_TEST_ONE_IN = 10


class Labelled(NamedTuple):
    path: Path
    labels: np.ndarray


class Collection:
    """What a data folder holds. `root` may also be the attribute table, with the images under its folder."""

    def __init__(self, root: Path, attributes: Sequence[str] = (), images_folder: str | None = None) -> None:
        """Those of `attributes` that the data does not label are read from the face mesh, if it can."""
        folder = root.parent if root.is_file() else root
        found = find_files(folder, IMAGE_SUFFIXES | _TABLE_SUFFIXES | WORKBOOK_SUFFIXES)
        texts = [path for path in found if path.suffix.lower() in _TABLE_SUFFIXES]
        workbooks = [path for path in found if path.suffix.lower() in WORKBOOK_SUFFIXES and path.name[0] != "~"]
        texts += [path for path in workbooks if not _was_exported(path, texts)]
        images = [path for path in found if path.suffix.lower() in IMAGE_SUFFIXES]
        if images_folder:
            images = find_files(inside(folder, images_folder), IMAGE_SUFFIXES)
        if not images:
            raise CalotypeError(f"There are no images in {folder}. Give --data a folder of images and their table.")
        table_path = root if root.is_file() else _find_table(folder, texts)
        partitions = [path for path in texts if path != table_path and _PARTITION_NAME.search(path.name)]
        self.skipped: list[Skipped] = []
        self._splits: dict[int, list[Labelled]] = {TRAIN: [], VALIDATION: [], TEST: []}
        if table_path:
            table = _read_table(table_path, attributes)
            self._join(table, table_path, partitions, folder, images)
        else:
            table, splits = _read_folders(folder, images, attributes)
            self._sort(table, splits or _read_splits(partitions, table, ""), folder, images)

        self._from_mesh = list(dict.fromkeys(filter(None, (_left_to_mesh(name, table.names) for name in attributes))))
        for name in self._from_mesh:
            log.warning("The data has no labels for %s, so it is model-labelled, from the face mesh.", name)
        names, asked = table.names + self._from_mesh, [plain_name(name) for name in attributes]
        as_asked = sorted(asked) == sorted(map(plain_name, names))
        self._order = [[*map(plain_name, names)].index(name) for name in asked] if as_asked else [*range(len(names))]
        self.attributes = [names[column] for column in self._order]
        prepared = (read_manifest(folder, "face") or {}).get("model_labelled", [])
        self.model_labelled = [name for name in self.attributes if name in prepared + self._from_mesh]

    def split(self, which: int) -> list[Labelled]:
        """The readable images of one split, in the order of their names. The others join `skipped`."""
        items = sorted(self._splits[which], key=lambda item: str(item.path))
        sizes, unreadable = survey_images(item.path for item in items)
        self.skipped += unreadable
        items = [item for item in items if item.path in sizes]
        return self._with_mesh_labels(items) if self._from_mesh else items

    def count(self, which: int) -> int:
        return len(self._splits[which])

    def _sort(self, table: AttributeTable, splits: dict[str, int], folder: Path, images: list[Path]) -> None:
        labelled = dict(zip(table.files, table.values, strict=True))
        for path in images:
            name = path.relative_to(folder).as_posix()
            if name not in labelled:
                self.skipped.append(Skipped(path, "it is in no class's folder"))
            elif name not in splits:
                self.skipped.append(Skipped(path, "the partition file does not list it"))
            else:
                self._splits[splits[name]].append(Labelled(path, labelled[name]))

    def _join(
        self, table: AttributeTable, table_path: Path, partitions: list[Path], folder: Path, images: list[Path]
    ) -> None:
        index, used = index_by_name(images, folder), set()
        prefix = foreign_folders(index, table.files)
        table.files = [name.removeprefix(prefix) for name in table.files]
        splits = _read_splits(partitions, table, prefix)
        for name, labels in zip(table.files, table.values, strict=True):
            matches = lookup(index, name)
            if len(matches) != 1:
                reason = ambiguity(matches) if matches else "is not among the images"
                self.skipped.append(Skipped(table_path, f"{name!r} {reason}"))
            elif matches[0] in used:
                self.skipped.append(Skipped(table_path, f"{name!r} is a second row for {matches[0]}"))
            elif name not in splits:
                self.skipped.append(Skipped(matches[0], "the partition file does not list it"))
            else:
                self._splits[splits[name]].append(Labelled(matches[0], labels))
            used.update(matches)
        if not any(self._splits.values()):
            path, reason = self.skipped[0]
            raise CalotypeError(f"No row of {table_path} has a usable image under {folder}. {path}: {reason}.")
        self.skipped += without_a_row(images, used, table_path)

    def _with_mesh_labels(self, items: list[Labelled]) -> list[Labelled]:
        labelled = []
        for (path, labels), mesh in zip(items, meshes_of([item.path for item in items]), strict=True):
            if np.isnan(mesh).any():
                self.skipped.append(Skipped(path, NO_FACE))
            else:
                labelled.append(Labelled(path, np.append(labels, read_from_mesh(mesh, self._from_mesh))[self._order]))
        return labelled


def _left_to_mesh(name: str, labelled: Sequence[str]) -> str | None:
    """The mesh's name for an attribute that it reads and the data does not label."""
    return None if any(comes_from(name, column) for column in labelled) else reader_named(name)


def _read_table(path: Path, attributes: Sequence[str]) -> AttributeTable:
    columns = column_names(path) if any(map(reader_named, attributes)) else []
    own = [name for name in attributes if not _left_to_mesh(name, columns)]
    table = read_attributes(path, own)
    if not attributes and len(table.names) == 40 and set(PAPER_ATTRIBUTES) <= set(table.names):
        return table.select(PAPER_ATTRIBUTES)
    return table.select(()) if attributes and not own else table


def _read_folders(folder: Path, images: list[Path], attributes: Sequence[str]) -> tuple[AttributeTable, dict[str, int]]:
    folders = [part for parent in {path.parent for path in images} for part in parent.relative_to(folder).parts]
    own = [name for name in attributes if not _left_to_mesh(name, folders)]
    if attributes and not own:
        files = [path.relative_to(folder).as_posix() for path in images]
        return AttributeTable([], files, np.empty((len(files), 0), bool)), {}
    table, splits = read_classes(folder, images)
    return table.select(own) if own else table, splits


def _was_exported(workbook: Path, texts: list[Path]) -> bool:
    """Whether a text file beside it does its job."""
    if _PARTITION_NAME.search(workbook.name):
        return any(_PARTITION_NAME.search(path.name) for path in texts)
    tables = _likely_tables(texts)
    if _TABLE_NAME.search(workbook.name):
        return any(_TABLE_NAME.search(path.name) or path.suffix.lower() != ".txt" for path in tables)
    return bool(tables)


def _likely_tables(texts: list[Path]) -> list[Path]:
    others = [path for path in texts if not _PARTITION_NAME.search(path.name)]
    tables = [path for path in texts if _TABLE_NAME.search(path.name)]
    tables = [path for path in tables if path in others] or tables
    return tables or [path for path in others if not _NOTES_NAME.search(path.name)]


def _find_table(folder: Path, texts: list[Path]) -> Path | None:
    tables = _likely_tables(texts)
    if len(tables) > 1:
        raise CalotypeError(
            f"{folder} holds {len(tables)} files that could be the attribute table, such as {tables[0]} and "
            f"{tables[1]}. Put the right one at the top of the folder, and give its path to --data."
        )
    return tables[0] if tables else None


def hashed_splits(names: list[str]) -> dict[str, int]:
    """By a hash of the name, so that neither the order of the rows nor new ones move an image."""
    splits = {name: TRAIN if zlib.crc32(stem_of(name).encode()) % _TEST_ONE_IN else TEST for name in names}
    return splits if TRAIN in splits.values() else dict.fromkeys(splits, TRAIN)


def _read_splits(paths: list[Path], table: AttributeTable, prefix: str) -> dict[str, int]:
    """The split of each of the table's files, which have lost their `prefix`."""
    if not paths:
        return hashed_splits(table.files)
    partition = read_partition(paths[0])
    for other in paths[1:]:
        if read_partition(other) != partition:
            raise CalotypeError(f"The partition files {paths[0]} and {other} differ. Keep one in the data folder.")
    partition = {name.removeprefix(prefix): split for name, split in partition.items()}
    if all(name in partition for name in table.files):
        return partition
    by_stem = {stem_of(name): split for name, split in partition.items()}
    listed = [name for name in table.files if stem_of(name) in by_stem]
    return {name: partition.get(name, by_stem[stem_of(name)]) for name in listed}
