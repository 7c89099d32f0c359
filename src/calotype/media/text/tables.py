"""Tables of attributes and of splits, with one row for each image."""

import logging
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from calotype.errors import CalotypeError
from calotype.media.files.finding import comparable
from calotype.media.text.rows import Row, Sheet

log = logging.getLogger(__name__)

_NO, _YES, _MINUS_ONE, _OTHER = 0, 1, 2, 255
MOST_CATEGORIES = 32


def _meanings(spellings: dict[int, str]) -> dict[str, int]:
    return {word: code for code, words in spellings.items() for word in words.split()}


# Spreadsheets write TRUE and FALSE in their user's language.
_ANSWERS = _meanings(
    {
        _YES: "1 true t yes y wahr vrai verdadero vero verdadeiro waar prawda истина",
        _NO: "0 false f no n falsch faux falso onwaar fałsz ложь",
        _MINUS_ONE: "-1",
    }
)
SPLITS = _meanings({0: "0 train training", 1: "1 val valid validation dev", 2: "2 test testing"})
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?[0-9.,_]*(e[-+]?[0-9]+)?")  # Or nothing.
_WHOLE_NUMBER = re.compile(r"\+?(-?[0-9])(?:[.,]0*)?(?:e[-+]?0+)?")


@dataclass
class AttributeTable:
    names: list[str]
    files: list[str]
    values: NDArray[np.bool_]
    """Files x names."""
    unusable: dict[str, str] = field(default_factory=dict)
    """The table's other columns, each with the reason why it is no attribute."""

    def select(self, names: Sequence[str]) -> "AttributeTable":
        """Only these attributes, in this order. Letter case does not matter, nor `_` against a space."""
        columns = {plain_name(name): column for column, name in enumerate(self.names)}
        reasons = {plain_name(name): reason for name, reason in self.unusable.items()}
        for name in names:
            if plain_name(name) not in columns:
                unknown = f"There is no attribute {name!r}. The table has: {', '.join(self.names)}."
                raise CalotypeError(reasons.get(plain_name(name), unknown))
        chosen = [columns[plain_name(name)] for name in names]
        return AttributeTable([self.names[column] for column in chosen], self.files, self.values[:, chosen])


def read_attributes(path: Path, chosen: Sequence[str] = ()) -> AttributeTable:
    """The `chosen` attributes, whatever the other columns hold; by default, every column of yes and no.

    A column of categories gives an attribute for each, such as `hair_red`, if it is chosen or there is no other.
    """
    columns = _Columns(path, _ANSWERS)
    faults = {column: _find_fault(columns, column) for column in columns.named()}
    usable = [column for column, fault in faults.items() if fault is None]
    wanted = [column for column in faults if _is_asked_for(columns.sheet.names[column], chosen, not usable)]
    categories = columns.add_categories([column for column in wanted if faults[column]])
    unusable = {}
    for column, fault in faults.items():
        if column in categories:
            usable += categories[column]
        elif fault and not chosen and _is_meant_as_attribute(columns, column):
            raise fault
        elif fault:
            unusable[columns.names[column]] = str(fault)
    if not usable:
        raise CalotypeError(next(iter(unusable.values()), f"{path} has no named column of yes and no. Add one."))
    rows = columns.distinct_rows(usable)
    codes = columns.codes[np.ix_(list(rows.values()), usable)]
    table = AttributeTable([columns.names[column] for column in usable], list(rows), codes == _YES, unusable)
    if chosen:
        members = {
            plain_name(columns.names[key]): [columns.names[each] for each in own] for key, own in categories.items()
        }
        return table.select([member for name in chosen for member in members.get(plain_name(name), [name])])
    if unusable:
        log.warning("%s: passing over the columns that are not yes or no: %s.", path, ", ".join(unusable))
    return table


def column_names(path: Path) -> list[str]:
    codes = _Codes(_ANSWERS)
    return list(Sheet(path, lambda cell: codes[cell] != _OTHER).names)


def read_partition(path: Path) -> dict[str, int]:
    """Each file's split: 0 to train, 1 to validate, 2 to test."""
    columns = _Columns(path, SPLITS)
    candidates = columns.named()
    if len(candidates) > 1:
        candidates = [
            column
            for column in candidates
            if re.search("partition|split|set$", plain_name(columns.sheet.names[column]))
        ]
    if len(candidates) != 1:
        raise CalotypeError(f"{path} needs one column of splits beside the file names. Head it 'partition'.")
    codes = columns.codes[:, candidates[0]]
    if (codes == _OTHER).any():
        raise columns.fault(codes == _OTHER, candidates[0], "Write 0 or train, 1 or validation, 2 or test.")
    return {file: int(codes[row]) for file, row in columns.distinct_rows(candidates).items()}


class _Codes(dict[str, int]):
    """The meaning of each spelling, worked out once."""

    def __init__(self, words: dict[str, int]) -> None:
        self._words = words

    def __missing__(self, cell: str) -> int:
        word = unicodedata.normalize("NFKC", cell).strip().strip("'").casefold().replace("\N{MINUS SIGN}", "-")
        number = _WHOLE_NUMBER.fullmatch(word)
        code = self._words.get(number[1] if number else word, _OTHER)
        if len(self) < 10_000:
            self[cell] = code
        return code


class _Columns:
    """A table with each cell reduced to one byte."""

    def __init__(self, path: Path, words: dict[str, int]) -> None:
        code: Callable[[str], int] = _Codes(words).__getitem__
        self.sheet = Sheet(path, lambda cell: code(cell) != _OTHER)
        self._lines, self._files, codes = [], [], bytearray()
        for line, cells in self.sheet:
            self._lines.append(line)
            self._files.append(cells[self.sheet.file_column])
            cells[self.sheet.file_column] = ""
            codes.extend(map(code, cells))
        self._faulty_rows: dict[int, Row] = {}
        self.codes = np.frombuffer(codes, np.uint8).reshape(-1, len(self.sheet.names))
        self.names = list(self.sheet.names)

    def add_categories(self, columns: list[int]) -> dict[int, range]:
        """For each of `columns` that holds categories, add a column of yes and no for each, and return those."""
        cells: dict[int, list[str]] = {column: [] for column in columns}
        for row in self.sheet if columns else ():
            for column, own in cells.items():
                own.append(plain_name(unicodedata.normalize("NFKC", row.cells[column]).strip().rstrip(".")))
        added, gaps = {}, []
        for column, own in cells.items():
            values = sorted(set(own) - {""})
            if not (1 < len(values) <= min(MOST_CATEGORIES, len(own) - 1) and all(map(_is_category, values))):
                continue
            if "" in own:
                gaps.append(self.fault(np.equal(own, ""), column, "Give every row a category."))
            else:
                added[column] = range(len(self.names), len(self.names) + len(values))
                self.names += [f"{self.names[column]}_{value}" for value in values]
                self.codes = np.hstack([self.codes, np.equal.outer(own, values).astype(np.uint8)])
        if gaps and not added:
            raise gaps[0]
        return added

    def named(self) -> list[int]:
        """The columns to look at: not the files, nor the row numbers that pandas writes before them."""
        columns: dict[str, int] = {}
        for column, name in enumerate(self.sheet.names):
            if column == self.sheet.file_column:
                continue
            if not name and column > self.sheet.file_column and (self.codes[:, column] != _OTHER).any():
                raise self.sheet.error(self.sheet.header_line, f"column {column + 1} has no name. Give it one.")
            if name and columns.setdefault(plain_name(name), column) != column:
                raise self.sheet.error(self.sheet.header_line, f"two columns are named {name!r}. Rename one.")
        return list(columns.values())

    def distinct_rows(self, columns: list[int]) -> dict[str, int]:
        rows: dict[str, int] = {}
        for row, file in enumerate(self._files):
            first = rows.setdefault(file, row)
            if first != row and (self.codes[first, columns] != self.codes[row, columns]).any():
                raise self.sheet.error(
                    self._lines[row], f"{file} has other values on line {self._lines[first]}. Keep one."
                )
        if repeats := len(self._files) - len(rows):
            log.warning("%s repeats %d row(s); each file counts once.", self.sheet.path, repeats)
        return rows

    def fault(self, wrong: NDArray[np.bool_], column: int, remedy: str) -> CalotypeError:
        row = int(wrong.argmax())
        if row not in self._faulty_rows:
            self._faulty_rows[row] = next(islice(self.sheet, row, None))
        line, cells = self._faulty_rows[row]
        found = f"{cells[column].strip()!r:.40}" if cells[column].strip() else "empty"
        return self.sheet.error(line, f"column {self.sheet.names[column]} is {found}. {remedy}")


def _find_fault(columns: _Columns, column: int) -> CalotypeError | None:
    codes = columns.codes[:, column]
    if (codes == _OTHER).any():
        return columns.fault(codes == _OTHER, column, "Write 1 for yes, and 0 or -1 for no.")
    if (codes == _NO).any() and (codes == _MINUS_ONE).any():
        rarer = min(codes == _NO, codes == _MINUS_ONE, key=np.count_nonzero)
        return columns.fault(rarer, column, "It mixes 0 and -1, so one may mean unknown. Use one of them for no.")
    return None


def comes_from(attribute: str, column: str) -> bool:
    """Whether `attribute` names the column or one of its categories, as `hair_red` does of `hair`."""
    return f"{plain_name(attribute)}_".startswith(f"{plain_name(column)}_")


def _is_asked_for(column: str, chosen: Sequence[str], by_default: bool) -> bool:
    return any(comes_from(name, column) for name in chosen) if chosen else by_default


def _is_category(value: str) -> bool:
    """Numbers and answers point to a slip or a measure. But beside "m", "f" is not "false"."""
    return not _NUMBER.fullmatch(value) and (value not in _ANSWERS or value == "f")


def _is_meant_as_attribute(columns: _Columns, column: int) -> bool:
    """Mostly yes and no, so that the rest are slips. A single row gives no ground to think otherwise."""
    answers = columns.codes[:, column] != _OTHER
    return column > columns.sheet.file_column and (len(answers) == 1 or bool(answers.mean() >= 0.5))


def plain_name(name: str) -> str:
    """What is compared of an attribute's name."""
    return "_".join(comparable(name).split())
