"""Text files, however they were saved."""

import logging
from pathlib import Path

from calotype.errors import CalotypeError
from calotype.media.files.finding import open_file
from calotype.media.files.limits import MAX_TEXT_BYTES, MEGABYTE

log = logging.getLogger(__name__)

_CERTAIN = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32")
_GUESSED = ("cp1252", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
# Candidates only so that they do not pass for cp1252. A few words are too little to tell them from each other.
_REFUSED = ("gb18030", "big5", "cp932", "cp949", "cp1251", "cp1253", "cp1255", "cp1256")
_OFFICE_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"{\\rtf")


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """The file's text, with no byte-order mark and with line feeds for line ends. `limit` is in bytes."""
    with open_file(path) as file:
        if path.stat().st_size > limit:
            raise CalotypeError(f"{path} is past the limit of {limit // MEGABYTE} MB. Check the path, or split it.")
        data = file.read()
    if data.startswith(_OFFICE_SIGNATURES):
        raise CalotypeError(f"{path} is a workbook, document or archive. Save it as CSV or plain text.")
    encoding = _encoding_of(data)
    try:
        text = _plain_lines(data.decode(encoding))
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(encoding, "replace")
        line = _plain_lines(before).count("\n") + 1
        raise CalotypeError(f"{path}, line {line}: this text cannot be decoded. Save the file as UTF-8.") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise CalotypeError(f"{path}, line {line}: this is not text, or it is damaged. Save it as UTF-8 text.")
    if encoding in _GUESSED:
        _show_guess(path, encoding, text)
    return text.lstrip("\ufeff").removesuffix("\x1a")


def _encoding_of(data: bytes) -> str:
    import chardet

    accepted = _CERTAIN + _GUESSED
    candidates = chardet.detect_all(
        data,
        ignore_threshold=True,
        include_encodings=accepted + _REFUSED,
        no_match_encoding="utf-8",
        max_bytes=MAX_TEXT_BYTES,
        compat_names=False,
    )
    # A lone accent, as in "José", ties with Cyrillic.
    best = max(candidates, key=lambda each: (each["confidence"], each["encoding"] in accepted))["encoding"]
    return best if best in accepted else "utf-8"


def _show_guess(path: Path, encoding: str, text: str) -> None:
    """Quote the first line that a wrong guess would garble."""
    for number, line in enumerate(text.split("\n"), start=1):
        if not line.isascii():
            advice = f"If {line.strip()!r:.80} looks wrong, save the file as UTF-8."
            log.warning("%s is not UTF-8 (line %d); reading it as %s. %s", path, number, encoding, advice)
            return


def _plain_lines(text: str) -> str:
    # Python's csv module, misused on Windows, ends its lines with two returns and a line feed.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
