"""A folder of images joined by file name with a table of attributes."""

import logging
import math
import re
import zlib
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import compress
from os.path import commonprefix
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from calotype.engine.contract.model import Facts
from calotype.engine.contract.samples import Samples
from calotype.errors import CalotypeError
from calotype.media.faces.boxes import crop
from calotype.media.files.cache import DecodedCache
from calotype.media.files.finding import IMAGE_SUFFIXES, Skipped, comparable, find_files, inside
from calotype.media.images import read_rgb, survey_images
from calotype.media.text.tables import AttributeTable, read_attributes, read_partition
from calotype.media.text.workbooks import WORKBOOK_SUFFIXES
from calotype.recipes.face.codes import Coder
from calotype.recipes.face.framing import central_square, measure_framing
from calotype.recipes.face.meshes import meshes_of
from calotype.recipes.face.networks import shapes
from calotype.recipes.face.settings import PAPER_ATTRIBUTES, FaceSettings

log = logging.getLogger(__name__)

TRAIN, VALIDATION, TEST = range(3)

_TABLE_SUFFIXES = frozenset({".txt", ".csv", ".tsv"})
_PARTITION_NAME = re.compile("partition|split", re.IGNORECASE)
_TABLE_NAME = re.compile("attr|label", re.IGNORECASE)
_NOTES_NAME = re.compile("readme|licen[cs]e|notes|sources", re.IGNORECASE)
_TEST_ONE_IN = 10
_SURVEYED_IMAGES = 24
_CODED_IMAGES = 10_000


class Labelled(NamedTuple):
    path: Path
    labels: np.ndarray


class Pair(NamedTuple):
    """A training item: each step takes two batches. Images are uint8, and labels are 0 or 1."""

    image: Any
    labels: Any
    other_image: Any
    other_labels: Any


class MeshedPair(NamedTuple):
    """A `Pair` with the face mesh and the code of its second image."""

    image: Any
    labels: Any
    other_image: Any
    other_labels: Any
    other_mesh: Any
    other_code: Any


class Example(NamedTuple):
    image: Any
    labels: Any
    position: Any


class Faces(Samples):
    """Labelled images, each cut to its central square and resized."""

    examples_per_batch = 32

    def __init__(self, items: list[Labelled], settings: FaceSettings, training: Sequence[Labelled] = ()) -> None:
        self.items, self.size = items, settings.size
        self.training = training
        """For a split that is scored: the images that the probe learns from."""
        self.meshes = np.empty(0)
        self.coder: Coder | None = None
        self.cache = DecodedCache(settings.cache_megabytes)

    def __len__(self) -> int:
        return len(self.items)

    def sample(self, index: int, random: np.random.Generator) -> Pair | MeshedPair:
        first = self.example(index)
        other = self.example(int(random.integers(len(self))))
        pair = Pair(first.image, first.labels, other.image, other.labels)
        if self.coder is None:
            return pair
        mesh = self.meshes[other.position].astype(np.float32)
        return MeshedPair(*pair, mesh, self.coder(other.image, mesh, other.labels))

    def find_meshes(self) -> list[Skipped]:
        """Give training items their meshes, and leave out the images that have none."""
        meshes = meshes_of([item.path for item in self.items])
        found = ~np.isnan(meshes[:, 0, 0])
        skipped = [Skipped(item.path, "the face mesh finds no face in it") for item in compress(self.items, ~found)]
        self.items, self.meshes = list(compress(self.items, found)), meshes[found]
        return skipped

    def fit_coder(self) -> Coder:
        chosen = np.arange(0, len(self), math.ceil(len(self) / _CODED_IMAGES))
        labels = np.array([self.items[index].labels for index in chosen], float)
        self.coder = Coder((self.example(index).image for index in chosen), self.meshes[chosen], labels)
        return self.coder

    def example(self, index: int) -> Example:
        path, labels = self.items[index]
        return Example(self.cache.get(path, lambda: self._read(path)), labels.astype(np.float32), index)

    def identify(self, index: int) -> dict[str, str | int]:
        return {"name": str(self.items[index].path)}

    def facts(self, attributes: list[str]) -> Facts:
        """What prediction needs to know of these training images."""
        shares = np.mean([item.labels for item in self.items], axis=0)
        for name, share in zip(attributes, shares, strict=True):
            if share in (0, 1):
                log.warning("%s is the same in every training image, so it cannot be learnt.", name)
        surveyed = []
        for index in range(0, len(self), math.ceil(len(self) / _SURVEYED_IMAGES)):
            with suppress(CalotypeError):  # Training reports it.
                surveyed.append(self.example(index).image)
        facts = {
            "attributes": attributes,
            "attribute_shares": shares.round(4).tolist(),
            "framing": measure_framing(surveyed),
        }
        return facts if self.coder is None else facts | {shapes.FACT: self.coder.shape_rows()}

    def _read(self, path: Path) -> np.ndarray:
        picture = read_rgb(path)
        return crop(picture, central_square(picture), self.size)


class Collection:
    """What a data folder holds. `root` may also be the attribute table, with the images under its folder."""

    def __init__(self, root: Path, settings: FaceSettings, attributes: Sequence[str]) -> None:
        folder = root.parent if root.is_file() else root
        found = find_files(folder, IMAGE_SUFFIXES | _TABLE_SUFFIXES | WORKBOOK_SUFFIXES)
        texts = [path for path in found if path.suffix.lower() in _TABLE_SUFFIXES]
        workbooks = [path for path in found if path.suffix.lower() in WORKBOOK_SUFFIXES and path.name[0] != "~"]
        texts += [path for path in workbooks if not _was_exported(path, texts)]
        images = [path for path in found if path.suffix.lower() in IMAGE_SUFFIXES]
        if settings.data.images:
            images = find_files(inside(folder, settings.data.images), IMAGE_SUFFIXES)
        if not images:
            raise CalotypeError(f"There are no images in {folder}. Give --data a folder of images and their table.")
        table_path = root if root.is_file() else _find_table(folder, texts)
        table = _read_table(table_path, attributes)
        index, used = _index_by_name(images, folder), set()
        prefix = _foreign_folders(index, table.files)
        table.files = [name.removeprefix(prefix) for name in table.files]
        splits = _read_splits([path for path in texts if path != table_path], table, prefix)

        self.attributes = table.names
        self.skipped: list[Skipped] = []
        self._splits: dict[int, list[Labelled]] = {TRAIN: [], VALIDATION: [], TEST: []}
        for name, labels in zip(table.files, table.values, strict=True):
            matches = _lookup(index, name)
            if len(matches) != 1:
                reason = _ambiguity(matches) if matches else "is not among the images"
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
        self.skipped += _without_a_row(images, used, table_path)

    def split(self, which: int) -> list[Labelled]:
        """The readable images of one split, in the order of their names. The others join `skipped`."""
        items = sorted(self._splits[which], key=lambda item: str(item.path))
        sizes, unreadable = survey_images(item.path for item in items)
        self.skipped += unreadable
        return [item for item in items if item.path in sizes]

    def count(self, which: int) -> int:
        return len(self._splits[which])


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


def _find_table(folder: Path, texts: list[Path]) -> Path:
    tables = _likely_tables(texts)
    if not tables:
        raise CalotypeError(
            f"There is no attribute table in {folder}. Add one, such as attributes.csv with the header "
            "'file,Smiling' and rows like 'a.jpg,1'."
        )
    if len(tables) > 1:
        raise CalotypeError(
            f"{folder} holds {len(tables)} files that could be the attribute table, such as {tables[0]} and "
            f"{tables[1]}. Put the right one at the top of the folder, and give its path to --data."
        )
    return tables[0]


def _read_table(path: Path, attributes: Sequence[str]) -> AttributeTable:
    table = read_attributes(path, attributes)
    if not attributes and len(table.names) == 40 and set(PAPER_ATTRIBUTES) <= set(table.names):
        return table.select(PAPER_ATTRIBUTES)
    return table


def _read_splits(texts: list[Path], table: AttributeTable, prefix: str) -> dict[str, int]:
    """The split of each of the table's files, which have lost their `prefix`."""
    paths = [path for path in texts if _PARTITION_NAME.search(path.name)]
    if not paths:
        # By a hash of the name, so that neither the order of the rows nor new ones move an image.
        splits = {name: TRAIN if zlib.crc32(_stem(name).encode()) % _TEST_ONE_IN else TEST for name in table.files}
        return splits if TRAIN in splits.values() else dict.fromkeys(splits, TRAIN)
    partition = read_partition(paths[0])
    for other in paths[1:]:
        if read_partition(other) != partition:
            raise CalotypeError(f"The partition files {paths[0]} and {other} differ. Keep one in the data folder.")
    partition = {name.removeprefix(prefix): split for name, split in partition.items()}
    if all(name in partition for name in table.files):
        return partition
    by_stem = {_stem(name): split for name, split in partition.items()}
    listed = [name for name in table.files if _stem(name) in by_stem]
    return {name: partition.get(name, by_stem[_stem(name)]) for name in listed}


def _index_by_name(images: list[Path], folder: Path) -> dict[str, list[Path]]:
    """Images under every ending of their relative path, with and without the suffix."""
    index, depth = defaultdict(list), len(folder.parts)
    for path in images:
        name = comparable("/".join(path.parts[depth:]))
        while name:
            index[name].append(path)
            index[name.rpartition(".")[0] + "/"].append(path)
            name = name.partition("/")[2]
    return index


def _foreign_folders(index: dict[str, list[Path]], names: list[str]) -> str:
    """The fewest leading folders without which a name finds its image. They may be another machine's."""
    folders = commonprefix(names).split("/")[:-1]  # noqa: RUF071 (Only whole folders are taken.)
    for count in range(len(folders) + 1):
        prefix = "".join(f"{folder}/" for folder in folders[:count])
        if any(_lookup(index, name.removeprefix(prefix)) for name in names):
            return prefix
    return ""


def _lookup(index: dict[str, list[Path]], name: str) -> list[Path]:
    """The images that a table's name could mean. It is only ever compared, so it cannot lead elsewhere."""
    matches = index.get(comparable(name).removeprefix("./")) or index.get(_stem(name) + "/", [])
    if len(matches) > 1:
        exact = [path for path in matches if path.name == name.rpartition("/")[2]]
        return exact or matches
    return matches


def _stem(name: str) -> str:
    name = comparable(name).removeprefix("./")
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix in IMAGE_SUFFIXES else name


def _ambiguity(matches: list[Path]) -> str:
    return f"could be {matches[0]} or {matches[1]}; choose a folder with --set data.images=FOLDER"


def _without_a_row(images: list[Path], used: set[Path], table: Path) -> list[Skipped]:
    """A folder that has no labelled image, such as CelebAMask-HQ's masks, is listed once."""
    unused = defaultdict(list)
    for path in images:
        if path not in used:
            unused[path.parent].append(path)
    labelled = {path.parent for path in used} if unused else set()
    skipped = []
    for folder, paths in unused.items():
        if folder in labelled or len(paths) == 1:
            skipped += [Skipped(path, f"it has no row in {table.name}") for path in paths]
        else:
            skipped.append(Skipped(folder, f"none of its {len(paths):,} images has a row in {table.name}"))
    return skipped
