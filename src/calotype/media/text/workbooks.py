"""An Excel workbook, as the text of a table."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from calotype.errors import CalotypeError
from calotype.media.files.finding import open_file
from calotype.media.files.limits import MAX_TABLE_CELLS, MAX_TABLE_ROWS, MAX_TEXT_BYTES, MEGABYTE

_SAMPLE_ROWS = 100
_UNREAD = frozenset({".xls", ".xlsb", ".ods", ".numbers"})
WORKBOOK_SUFFIXES = _UNREAD | {".xlsx", ".xlsm"}


def read_workbook(path: Path, wanted: re.Pattern[str]) -> str:
    """One sheet, with tabs between the cells. A formula gives its last result.

    It is the sheet that was open when the file was saved, unless only another has a cell that `wanted` finds.
    """
    if path.suffix.lower() in _UNREAD:
        raise CalotypeError(f"{path} is a kind of workbook that is not read. Save it as .xlsx or CSV.")
    text = io.StringIO()
    # The warnings are of styles and extensions that openpyxl would not write back.
    with open_file(path) as file, warnings.catch_warnings(action="ignore"):
        try:
            csv.writer(text, delimiter="\t", lineterminator="\n").writerows(_rows(file, path, wanted))
        except CalotypeError:
            raise
        except Exception as error:  # A damaged archive, or its XML, can raise anything at all.
            raise CalotypeError(f"{path} is damaged, or has a password. Save it again, as .xlsx or CSV.") from error
    return text.getvalue()


def _rows(file: BinaryIO, path: Path, wanted: re.Pattern[str]) -> Iterator[Any]:
    import openpyxl

    if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > MAX_TEXT_BYTES:
        raise CalotypeError(f"{path} unpacks to over {MAX_TEXT_BYTES // MEGABYTE} MB. Save it as CSV.")
    book = openpyxl.load_workbook(file, read_only=True, data_only=True)
    sheets = sorted(book.worksheets, key=lambda sheet: sheet is not book.active)
    for sheet in sheets:
        sheet.reset_dimensions()  # Some programs state a wrong size.
    sheet = next((sheet for sheet in sheets if _holds(sheet, wanted)), sheets[0])
    rows, width = [], 0
    for row in sheet.iter_rows(values_only=True):
        rows.append(row)
        width = max(width, len(row))
        if len(rows) > MAX_TABLE_ROWS or len(rows) * width > MAX_TABLE_CELLS:
            raise CalotypeError(f"{path} is past the limit of {MAX_TABLE_CELLS:,} cells. Split it into parts.")
    return ([*row, *[None] * (width - len(row))] for row in rows)


def _holds(sheet: Any, wanted: re.Pattern[str]) -> bool:
    cells = chain.from_iterable(sheet.iter_rows(max_row=_SAMPLE_ROWS, values_only=True))
    return any(isinstance(cell, str) and wanted.search(cell) for cell in cells)
