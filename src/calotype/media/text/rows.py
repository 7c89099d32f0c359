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
from calotype.media.files.finding import IMAGE_SUFFIXES
from calotype.media.files.limits import MAX_TABLE_CELLS, MAX_TABLE_COLUMNS, MAX_TABLE_ROWS
from calotype.media.text.reading import read_text
from calotype.media.text.workbooks import WORKBOOK_SUFFIXES, read_workbook

log = logging.getLogger(__name__)

_SEPARATORS = ("\t", ";", ",", "|", " ")
_SAMPLE_ROWS = 100
_SUFFIX = "|".join(map(re.escape, IMAGE_SUFFIXES))
_IMAGE_NAME = re.compile(rf"(?:{_SUFFIX})\s*$", re.IGNORECASE)
_LEADING_IMAGE_NAME = re.compile(rf"\s*(\S.*?(?:{_SUFFIX}))(?!\S)", re.IGNORECASE)
_FILE_HEADING = re.compile(r"(file|image|img|photo)[ _]?(name|id|path)?|name|path|id", re.IGNORECASE)
_TOTALS = ("total", "totals", "sum", "grand total")
_RULE = re.compile(r"[-=:+]{3,}")


class Row(NamedTuple):
    line: int
    cells: list[str]


class Sheet:
    """A table's layout, judged from its first rows. `is_value` knows the cells that the caller is after."""

    def __init__(self, path: Path, is_value: Callable[[str], bool]) -> None:
        self.path, self._is_value = path, is_value
        is_workbook = path.suffix.lower() in WORKBOOK_SUFFIXES
        text = read_workbook(path, _IMAGE_NAME) if is_workbook else read_text(path)
        if text.count("\n") > MAX_TABLE_ROWS:
            raise CalotypeError(f"{path} is past the limit of {MAX_TABLE_ROWS:,} rows. Split it into parts.")
        self._lines = text.split("\n")
        self._separator = "\t" if is_workbook else max(_SEPARATORS, key=self._count_values)
        sample = list(islice(self._split(self._separator), _SAMPLE_ROWS))
        self._start = self._find_start(sample)
        above, body = sample[: self._start], sample[self._start :]
        self._header = self._find_header(above, body)
        titles = [row for row in above if self._header is None or row.line < self._header.line]
        self._stated_count = next(filter(_is_count, titles), None)
        for row in above[len(titles) + 1 :]:
            if not self._is_remark(row):
                log.warning("%s, line %d names no image; passing over it.", path, row.line)
        self.header_line = (self._header or body[0]).line
        self.names = self._find_names(body)
        """Each column's heading. Without a header, the columns beside the file's are numbered from 0."""
        self.file_column = self._find_file_column(body)
        if self._header is None:
            self.names = [str(number) for number in range(len(self.names) - 1)]
            self.names.insert(self.file_column, "")
        if len(self.names) * len(self._lines) > MAX_TABLE_CELLS:
            raise CalotypeError(f"{path} is past the limit of {MAX_TABLE_CELLS:,} cells. Split it into parts.")

    def __iter__(self) -> Iterator[Row]:
        """The rows below the header, each with a file name and a cell for every column."""
        width, count = len(self.names), 0
        for row in islice(self._split(self._separator), self._start, None):
            line, cells = row
            if (self._header and cells == self._header.cells) or self._is_remark(row):
                continue
            if cells[0].strip().casefold() in _TOTALS:
                log.info("%s, line %d holds totals; passing over it.", self.path, line)
                continue
            if len(cells) < width or "".join(cells[width:]).strip():
                found = f"{self._lines[line - 1].strip()!r:.60}"
                raise self.error(line, f"there are {len(cells)} columns, not {width}, in {found}. Mend that row.")
            name = cells[self.file_column] = cells[self.file_column].strip().replace("\\", "/")
            if not name or "\n" in name:
                raise self.error(line, "the file name is missing, or runs over two lines. Mend that row.")
            count += 1
            yield Row(line, cells[:width])
        self._check_count(count)

    def error(self, line: int, problem: str) -> CalotypeError:
        return CalotypeError(f"{self.path}, line {line}: {problem}")

    def _check_count(self, count: int) -> None:
        if self._stated_count is None:
            return
        stated = int("".join(self._stated_count.cells))
        if stated != count:
            log.warning(
                "%s, line %d promises %s rows, but there are %d. Is it cut off?",
                self.path,
                self._stated_count.line,
                stated,
                count,
            )

    def _split(self, separator: str) -> Iterator[Row]:
        """Every row that holds anything."""
        rows = self._spaced_fields() if separator == " " else self._fields(separator)
        for row in rows:
            if any(cell.strip() and not _RULE.fullmatch(cell.strip()) for cell in row.cells):
                yield row

    def _spaced_fields(self) -> Iterator[Row]:
        for line, text in enumerate(self._lines, start=1):
            yield Row(line, self._words(text, line))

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
        if len(text) > MAX_TABLE_COLUMNS:
            words = len(text.split(maxsplit=MAX_TABLE_COLUMNS))
            fields = max(map(text.count, "\t;,|")) + 1
            if max(words, fields) > MAX_TABLE_COLUMNS:
                raise self.error(line, f"this is past the limit of {MAX_TABLE_COLUMNS:,} columns. Keep fewer.")
        return text.rstrip(" ") + "\n"

    def _words(self, text: str, line: int) -> list[str]:
        if '"' in self._bounded(text, line):
            return [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|(\S+)', text)]
        name = _LEADING_IMAGE_NAME.match(text)  # It may hold spaces.
        if name is None:
            return text.split()
        values = text[name.end() :].split()
        return [name[1], *values]

    def _count_values(self, separator: str) -> tuple[bool, int, int]:
        """The right separator lays bare the most values. CSV sniffers are misled by commas and quotes in names."""
        rows = []
        with suppress(CalotypeError):  # Under the wrong separator, quotation marks seem misplaced.
            for row in islice(self._split(separator), _SAMPLE_ROWS):
                rows.append(row)
        # Rows of images count first, since the "No" of a heading such as "No Beard" is no value.
        beside_images = sum(self._values_in(row) for row in rows if _names_image(row))
        return beside_images > 0, beside_images or sum(map(self._values_in, rows)), sum(map(_describes_image, rows))

    def _values_in(self, row: Row) -> int:
        return sum(map(self._is_value, row.cells)) if len(row.cells) > 1 else 0

    def _find_start(self, sample: list[Row]) -> int:
        counts = [self._values_in(row) for row in sample]
        if not any(counts):  # Its columns may hold categories.
            for index, row in enumerate(sample):
                if _describes_image(row):
                    return index
            raise CalotypeError(f"{self.path} has no row with a file name and its values, such as 'a.jpg,1'.")
        usual = median_low(count for count in counts if count)
        likely = [_names_image(row) and not self._is_remark(row) for row in sample]
        if not any(likely):  # The files are named without their suffixes.
            width = median_low(len(row.cells) for row, count in zip(sample, counts, strict=True) if count)
            likely = [
                count > 0 and len(row.cells) == width and not _has_file_heading(row)
                for row, count in zip(sample, counts, strict=True)
            ]
        start = next((index for index, found in enumerate(likely) if found), 0)
        # A faulty first row must not pass for the header.
        while start and 2 * counts[start - 1] >= usual and not _has_file_heading(sample[start - 1]):
            start -= 1
        return start

    def _find_header(self, above: list[Row], body: list[Row]) -> Row | None:
        width = len(_trimmed(body[0].cells))
        rows = [row for row in above if not (_is_count(row) or self._is_remark(row))]
        if self._separator != " ":  # A row of units or notes may lie under the header.
            rows = [row for row in rows if _has_file_heading(row) and len(_trimmed(row.cells)) >= width] or rows
        # NumPy writes its header as a comment.
        rows = rows or [row for row in above if self._is_remark(row) and len(self._headings(row)) == width]
        return rows[-1] if rows else None

    def _find_names(self, body: list[Row]) -> list[str]:
        widths = Counter(len(_trimmed(row.cells)) for row in body)
        width = max(widths, key=lambda width: (widths[width], width))
        if self._header is None:
            return [""] * width
        names = self._headings(self._header)
        # CelebA and R give the column of files no heading.
        if len(names) == width - 1 and not any(map(_FILE_HEADING.fullmatch, names)):
            return ["", *names]
        if not any(len(_trimmed(row.cells)) <= len(names) <= len(row.cells) for row in body):
            raise self.error(
                body[0].line,
                f"there are {len(body[0].cells)} columns, but line {self.header_line} names {len(names)}. Mend either.",
            )
        return names

    def _headings(self, row: Row) -> list[str]:
        first, *rest = _trimmed(row.cells)
        cells = rest if first == "#" and self._separator == " " else [first.removeprefix("#"), *rest]
        return [" ".join(cell.split()) for cell in cells]

    def _find_file_column(self, body: list[Row]) -> int:
        def likelihood(column: int) -> tuple[int, bool, bool]:
            cells = [cell for row in body for cell in row.cells[column : column + 1]]
            images = sum(bool(_IMAGE_NAME.search(cell)) for cell in cells)
            return images, any(cells) and bool(_FILE_HEADING.fullmatch(self.names[column])), any(cells)

        column = max(range(len(self.names)), key=likelihood)
        images, headed, _ = likelihood(column)
        cells = ["".join(row.cells[column : column + 1]) for row in body]
        if not (images or headed) and all(map(self._is_value, cells)):
            raise self.error(body[0].line, "no column holds file names. Put them first.")
        return column

    def _is_remark(self, row: Row) -> bool:
        """A comment, or a row commented out; `#1.jpg` is a file, and a lone `#` heads row numbers."""
        first = row.cells[0].lstrip()
        if first == "#":
            return self._separator == " "
        return first.startswith("# ") or (first.startswith("#") and not (self._values_in(row) or _names_image(row)))


def _is_count(row: Row) -> bool:
    return bool(re.fullmatch("[0-9]{1,12}", " ".join(row.cells).strip()))


def _has_file_heading(row: Row) -> bool:
    return any(_FILE_HEADING.fullmatch(cell.strip()) for cell in row.cells)


def _names_image(row: Row) -> bool:
    return any(map(_IMAGE_NAME.search, row.cells))


def _describes_image(row: Row) -> bool:
    return len(_trimmed(row.cells)) > 1 and _names_image(row)


def _trimmed(cells: list[str]) -> list[str]:
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]
