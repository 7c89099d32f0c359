"""The scores of each example, as a CSV or JSON file."""

import csv
import io
import json
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from calotype.atomic import write_text
from calotype.engine.contract.scorer import finite

_FORMULA_STARTS = ("=", "+", "-", "@")
_BYTE_ORDER_MARK = "\ufeff"  # Without it, Excel reads UTF-8 as its own code page.


def write_rows(path: Path, rows: Sequence[dict[str, Any]]) -> None:
    if path.suffix.lower() == ".json":
        write_text(path, json.dumps([finite(row) for row in rows], indent=1, ensure_ascii=False) + "\n")
        return
    columns = list(dict.fromkeys(name for row in rows for name in row))
    text = io.StringIO()
    table = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    table.writerow(map(_cell, columns))
    for row in rows:
        table.writerow(_cell(row.get(name)) for name in columns)
    write_text(path, _BYTE_ORDER_MARK + text.getvalue())


def _cell(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running a name such as "=1+1.png", which it does even in quotes."""
    if isinstance(value, str) and unicodedata.normalize("NFKC", value).lstrip().startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value
