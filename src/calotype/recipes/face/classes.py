"""A folder for each class, in place of an attribute table."""

from pathlib import Path

import numpy as np

from calotype.errors import CalotypeError
from calotype.media.text.tables import MOST_CATEGORIES, SPLITS, AttributeTable


def read_classes(folder: Path, images: list[Path]) -> tuple[AttributeTable, dict[str, int]]:
    """An attribute for each class, and the splits if folders name them.

    A class is the first folder that tells images apart, and may lie in `train`, `validation` or `test`.
    """
    names = {path.relative_to(folder).as_posix(): path.relative_to(folder).parts[:-1] for path in images}
    names = {name: parts for name, parts in names.items() if parts}
    splits: dict[str, int] = {}
    while names and all(names.values()):
        first = {name: parts[0] for name, parts in names.items()}
        if len(set(first.values())) > 1:
            if splits or not all(part.casefold() in SPLITS and not part.isdigit() for part in first.values()):
                return _table(folder, first), splits
            splits = {name: SPLITS[part.casefold()] for name, part in first.items()}
        names = {name: parts[1:] for name, parts in names.items() if len(parts) > 1}
    raise CalotypeError(
        f"There is no attribute table in {folder}. Add one, such as attributes.csv with the header 'file,Smiling' and "
        "rows like 'a.jpg,1'. Or give each class a folder, or label photos of faces with `calotype prepare face`."
    )


def _table(folder: Path, classes: dict[str, str]) -> AttributeTable:
    names = sorted(set(classes.values()))
    if len(names) > MOST_CATEGORIES:
        raise CalotypeError(
            f"{folder} has no attribute table, and {len(names):,} folders are too many to be classes: "
            f"the limit is {MOST_CATEGORIES}. Add a table, or label photos of faces with `calotype prepare face`."
        )
    return AttributeTable(names, list(classes), np.equal.outer(list(classes.values()), names))
