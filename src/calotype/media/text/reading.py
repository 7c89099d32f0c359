"""Text files, however they were saved."""

import codecs
import logging
import re
from pathlib import Path

from calotype.errors import CalotypeError
from calotype.media.files.finding import open_file
from calotype.media.files.limits import MAX_TEXT_BYTES, MEGABYTE

log = logging.getLogger(__name__)

# UTF-32 comes first because its little-endian mark begins with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_OFFICE_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"{\\rtf")
# Western text has its few high bytes one or two at a time. Other scripts put them in longer runs.
_WESTERN = re.compile(
    rb"(?<=[A-Za-z])[\xdf-\xff]{2}(?![\x80-\xff])"
    rb"|(?<![\x80-\xff])[\x80\x85\x91-\x97\x9c\xa0-\xff](?![\x80-\xff])"
)
# Text pasted from Markdown with its code fence. Blanking the first line keeps the others' numbers.
_FENCED = re.compile(r"(\s*```\w*)(\n.*\n)```\s*", re.DOTALL)


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """The file's text, with no byte-order mark and with line feeds for line ends. `limit` is in bytes."""
    with open_file(path) as file:
        if path.stat().st_size > limit:
            raise CalotypeError(f"{path} is past the limit of {limit // MEGABYTE} MB. Check the path, or split it.")
        data = file.read()
    if data.startswith(_OFFICE_SIGNATURES):
        raise CalotypeError(f"{path} is a workbook, document or archive. Save it as CSV or plain text.")
    text = _plain_lines(_decode(data, path)).lstrip("\ufeff").removesuffix("\x1a")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise CalotypeError(f"{path}, line {line}: this is not text, or it is damaged. Save it as UTF-8 text.")
    if fenced := _FENCED.fullmatch(text):
        return "\n" * fenced[1].count("\n") + fenced[2]
    return text


def _decode(data: bytes, path: Path) -> str:
    marked = next((name for mark, name in _MARKS.items() if data.startswith(mark)), None)
    encoding = marked or _unmarked_encoding(data[:4096])
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = _plain_lines(data[: error.start].decode(encoding, "replace")).count("\n") + 1
        if encoding == "utf-8" and not marked and _WESTERN.sub(b"", data).isascii():
            log.warning("%s is not UTF-8 (line %d); reading it as Western European text.", path, line)
            return data.decode("cp1252")
        raise CalotypeError(
            f"{path}, line {line}: this is not valid {encoding.upper()} text. Save the file as UTF-8."
        ) from None


def _unmarked_encoding(start: bytes) -> str:
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) > max(len(start) / 8, 4 * min(even, odd)):
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8"


def _plain_lines(text: str) -> str:
    # Python's csv module, misused on Windows, ends its lines with two returns and a line feed.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
