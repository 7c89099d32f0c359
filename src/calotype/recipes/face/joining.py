"""Which image each row of a table means."""

from collections import defaultdict
from os.path import commonprefix
from pathlib import Path

from calotype.media.files.finding import IMAGE_SUFFIXES, Skipped, comparable


def index_by_name(images: list[Path], folder: Path) -> dict[str, list[Path]]:
    """Images under every ending of their relative path, with and without the suffix."""
    index, depth = defaultdict(list), len(folder.parts)
    for path in images:
        name = comparable("/".join(path.parts[depth:]))
        while name:
            index[name].append(path)
            index[name.rpartition(".")[0] + "/"].append(path)
            name = name.partition("/")[2]
    return index


def foreign_folders(index: dict[str, list[Path]], names: list[str]) -> str:
    """The fewest leading folders without which a name finds its image. They may be another machine's."""
    folders = commonprefix(names).split("/")[:-1]  # noqa: RUF071 (Only whole folders are taken.)
    for count in range(len(folders) + 1):
        prefix = "".join(f"{folder}/" for folder in folders[:count])
        if any(lookup(index, name.removeprefix(prefix)) for name in names):
            return prefix
    return ""


def lookup(index: dict[str, list[Path]], name: str) -> list[Path]:
    """The images that a table's name could mean. It is only ever compared, so it cannot lead elsewhere."""
    matches = index.get(comparable(name).removeprefix("./")) or index.get(stem_of(name) + "/", [])
    if len(matches) > 1:
        exact = [path for path in matches if path.name == name.rpartition("/")[2]]
        return exact or matches
    return matches


def stem_of(name: str) -> str:
    name = comparable(name).removeprefix("./")
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix in IMAGE_SUFFIXES else name


def ambiguity(matches: list[Path]) -> str:
    return f"could be {matches[0]} or {matches[1]}; choose a folder with --set data.images=FOLDER"


def without_a_row(images: list[Path], used: set[Path], table: Path) -> list[Skipped]:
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
