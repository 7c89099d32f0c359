"""Finding the separator, header and rows of a table with one row for each file."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

from calotype.errors import CalotypeError
from calotype.media.files import IMAGE_SUFFIXES
from calotype.media.limits import MAX_TABLE_CELLS, MAX_TABLE_COLUMNS, MAX_TABLE_ROWS
from calotype.media.text import read_text

logger = logging.getLogger(__name__)

_SEPARATORS = ("\t", ";", ",", "|", " ")
_SAMPLE_ROWS = 100
_SUFFIX = "|".join(map(re.escape, IMAGE_SUFFIXES))
_IMAGE_NAME = re.compile(rf"(?:{_SUFFIX})\s*$", re.IGNORECASE)
_LEADING_IMAGE_NAME = re.compile(rf"\s*(\S.*?(?:{_SUFFIX}))(?!\S)", re.IGNORECASE)
_FILE_HEADING = re.compile(r"(file|image|img|photo)[ _]?(name|id|path)?|name|path|id", re.IGNORECASE)
_RULE = re.compile(r"[-=:+]{3,}")


class Row(NamedTuple):
    line: int
    cells: list[str]


class Sheet:
    """A table's layout, judged from its first rows. `is_value` knows the cells that the caller is after."""

    def __init__(self, path: Path, is_value: Callable[[str], bool]) -> None:
        self.path, self._is_value = path, is_value
        text = read_text(path)
        if text.count("\n") > MAX_TABLE_ROWS:
            raise CalotypeError(f"{path} is past the limit of {MAX_TABLE_ROWS:,} rows. Split it into parts.")
        self._lines = text.split("\n")
        self._separator = max(_SEPARATORS, key=self._count_values)
        sample = list(islice(self._split(self._separator), _SAMPLE_ROWS))
        self._start = self._find_start(sample)
        above, body = sample[: self._start], sample[self._start :]
        self._stated_count = next(
            (row for row in above if re.fullmatch("[0-9]{1,12}", "".join(row.cells))), None
        )
        self._header = above[-1] if above and above[-1] is not self._stated_count else None
        self.header_line = (self._header or body[0]).line
        self.names = self._find_names(body)
        """Each column's heading. Without a header, the columns beside the file's are numbered from 0."""
        self.file_column = self._find_file_column(body)
        if self._header is None:
            self.names = [str(number) for number in range(len(self.names) - 1)]
            self.names.insert(self.file_column, "")
        if len(self.names) * len(self._lines) > MAX_TABLE_CELLS:
            raise CalotypeError(
                f"{path} is past the limit of {MAX_TABLE_CELLS:,} cells. Split it into parts."
            )

    def __iter__(self) -> Iterator[Row]:
        """The rows below the header, each with a file name and a cell for every column."""
        width, count = len(self.names), 0
        for line, cells in islice(self._split(self._separator), self._start, None):
            if (self._header and cells == self._header.cells) or self._is_remark(cells):
                continue
            if len(cells) < width or "".join(cells[width:]).strip():
                raise self.error(line, f"there are {len(cells)} columns, not {width}. Mend that row.")
            cells[self.file_column] = cells[self.file_column].strip().replace("\\", "/")
            if not cells[self.file_column]:
                raise self.error(line, "the file name is missing. Add it, or remove that row.")
            count += 1
            yield Row(line, cells[:width])
        if self._stated_count and int(stated := "".join(self._stated_count.cells)) != count:
            logger.warning(
                "%s, line %d promises %s rows, but there are %d. Is it cut off?",
                self.path,
                self._stated_count.line,
                stated,
                count,
            )

    def error(self, line: int, problem: str) -> CalotypeError:
        return CalotypeError(f"{self.path}, line {line}: {problem}")

    def _split(self, separator: str) -> Iterator[Row]:
        """Every row that holds anything."""
        if separator == " ":
            rows = (Row(line, self._words(text, line)) for line, text in enumerate(self._lines, start=1))
        else:
            rows = (row for row in self._fields(separator))
        for row in rows:
            if len(row.cells) > MAX_TABLE_COLUMNS:
                raise self.error(row.line, f"this is past the limit of {MAX_TABLE_COLUMNS:,} columns.")
            if any(cell.strip() and not _RULE.fullmatch(cell.strip()) for cell in row.cells):
                yield row

    def _fields(self, separator: str) -> Iterator[Row]:
        lines = (self._bounded(text, line) for line, text in enumerate(self._lines, start=1))
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        line = 1
        try:
            for cells in reader:
                yield Row(line, cells)
                line = reader.line_num + 1
        except csv.Error:
            raise self.error(line, "a quotation mark is misplaced or never closed. Mend that row.") from None

    def _bounded(self, text: str, line: int) -> str:
        if len(text) > 100 * MAX_TABLE_COLUMNS:
            raise self.error(line, f"this is past the limit of {100 * MAX_TABLE_COLUMNS:,} characters a row.")
        return text.rstrip(" ")

    def _words(self, text: str, line: int) -> list[str]:
        if '"' in self._bounded(text, line):
            return [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|(\S+)', text)]
        name = _LEADING_IMAGE_NAME.match(text)  # It may hold spaces.
        return [name[1], *text[name.end() :].split()] if name else text.split()

    def _count_values(self, separator: str) -> int:
        count = 0
        with suppress(CalotypeError):  # Under the wrong separator, quotation marks seem misplaced.
            for row in islice(self._split(separator), _SAMPLE_ROWS):
                count += self._values_in(row)
        return count

    def _values_in(self, row: Row) -> int:
        return sum(map(self._is_value, row.cells)) if len(row.cells) > 1 else 0

    def _find_start(self, sample: list[Row]) -> int:
        counts = [self._values_in(row) for row in sample]
        if not any(counts):
            raise CalotypeError(f"{self.path} has no row with a file name and its values, such as 'a.jpg,1'.")
        usual = median_low(count for count in counts if count)
        named = (
            index for index, row in enumerate(sample) if _names_image(row) and not self._is_remark(row.cells)
        )
        start = next(named, None)
        if start is None:
            start = max(index for index, count in enumerate(counts) if count == usual)
            width = len(sample[start].cells)
            start = next(
                index
                for index, row in enumerate(sample)
                if counts[index] >= usual and len(row.cells) == width
            )
        # A faulty first row must not pass for the header.
        while (
            start
            and 2 * counts[start - 1] >= usual
            and not _FILE_HEADING.fullmatch(sample[start - 1].cells[0])
        ):
            start -= 1
        return start

    def _find_names(self, body: list[Row]) -> list[str]:
        widths = Counter(len(_trimmed(row.cells)) for row in body)
        width = max(widths, key=lambda width: (widths[width], width))
        if self._header is None:
            return [""] * width
        names = [" ".join(cell.split()) for cell in _trimmed(self._header.cells)]
        # NumPy writes its header as a comment.
        if names[0] == "#" and self._separator == " ":
            del names[0]
        elif names[0].startswith("#"):
            names[0] = names[0].lstrip("# ")
        # CelebA and R give the column of files no heading.
        if len(names) == width - 1 and not any(map(_FILE_HEADING.fullmatch, names)):
            return ["", *names]
        if not any(len(_trimmed(row.cells)) <= len(names) <= len(row.cells) for row in body):
            raise self.error(
                body[0].line,
                f"there are {len(body[0].cells)} columns, but line {self._header.line} names {len(names)}. Mend either.",
            )
        return names

    def _find_file_column(self, body: list[Row]) -> int:
        def likelihood(column: int) -> tuple[int, bool, bool]:
            cells = [cell for row in body for cell in row.cells[column : column + 1]]
            images = sum(bool(_IMAGE_NAME.search(cell)) for cell in cells)
            return images, bool(_FILE_HEADING.fullmatch(self.names[column])), any(cells)

        return max(range(len(self.names)), key=likelihood)

    def _is_remark(self, cells: list[str]) -> bool:
        """A comment, or a row commented out; `#1.jpg` is a file."""
        first = cells[0].lstrip()
        return first.startswith("# ") or (first.startswith("#") and not _IMAGE_NAME.search(first))


def _names_image(row: Row) -> bool:
    return any(map(_IMAGE_NAME.search, row.cells))


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((index + 1 for index, cell in enumerate(cells) if cell.strip()), default=0)]
