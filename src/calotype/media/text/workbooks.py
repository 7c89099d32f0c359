"""An Excel workbook, as the text of a table."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from calotype.errors import CalotypeError
from calotype.media.files.finding import open_file
from calotype.media.files.limits import MAX_TABLE_CELLS, MAX_TABLE_ROWS, MAX_TEXT_BYTES, MEGABYTE

_UNREAD = frozenset({".xls", ".xlsb", ".ods", ".numbers"})
WORKBOOK_SUFFIXES = _UNREAD | {".xlsx", ".xlsm"}


def read_workbook(path: Path) -> str:
    """The sheet that was open when it was saved, with tabs between the cells. A formula gives its last result."""
    if path.suffix.lower() in _UNREAD:
        raise CalotypeError(f"{path} is a kind of workbook that is not read. Save it as .xlsx or CSV.")
    text = io.StringIO()
    # The warnings are of styles and extensions that openpyxl would not write back.
    with open_file(path) as file, warnings.catch_warnings(action="ignore"):
        try:
            csv.writer(text, delimiter="\t", lineterminator="\n").writerows(_rows(file, path))
        except CalotypeError:
            raise
        except Exception as error:  # A damaged archive, or its XML, can raise anything at all.
            raise CalotypeError(f"{path} is damaged, or has a password. Save it again, as .xlsx or CSV.") from error
    return text.getvalue()


def _rows(file: BinaryIO, path: Path) -> Iterator[Any]:
    import openpyxl

    if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > MAX_TEXT_BYTES:
        raise CalotypeError(f"{path} unpacks to over {MAX_TEXT_BYTES // MEGABYTE} MB. Save it as CSV.")
    sheet = openpyxl.load_workbook(file, read_only=True, data_only=True).active
    sheet.reset_dimensions()  # Some programs state a wrong size.
    rows, width = [], 0
    for row in sheet.iter_rows(values_only=True):
        rows.append(row)
        width = max(width, len(row))
        if len(rows) > MAX_TABLE_ROWS or len(rows) * width > MAX_TABLE_CELLS:
            raise CalotypeError(f"{path} is past the limit of {MAX_TABLE_CELLS:,} cells. Split it into parts.")
    return ([*row, *[None] * (width - len(row))] for row in rows)
