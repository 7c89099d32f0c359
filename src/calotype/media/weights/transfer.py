"""Copying one address into one file: bounded in size and in silence, with progress on standard error."""

import io
import os
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from calotype.errors import CalotypeError

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

TIMEOUT_SECONDS = 20
_CHUNK_BYTES = 2**16


class TransferFailed(CalotypeError):
    """Its message is the bare reason. The caller knows the remedy."""


def file_name_of(url: str) -> str:
    return url.rpartition("/")[2].partition("?")[0]


def address_to_ask(url: str) -> str:
    """Return `url`, or its file's address on the user's mirror. In offline mode there is none."""
    if os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE"):
        raise TransferFailed("HF_HUB_OFFLINE is set")
    mirror = os.environ.get("CALOTYPE_MIRROR")
    return f"{mirror.rstrip('/')}/{file_name_of(url)}" if mirror else url


def transfer(url: str, target: Path, most_bytes: int) -> None:
    """Write what `url` holds to `target`, which a failure may leave partly written."""
    import requests
    from pooch import HTTPDownloader

    server = urlsplit(url).hostname
    download = HTTPDownloader(chunk_size=_CHUNK_BYTES, timeout=TIMEOUT_SECONDS)
    try:
        with _MeteredFile(target, file_name_of(url), most_bytes) as file:
            download(url, file, None)
    except requests.HTTPError as error:
        assert error.response is not None
        raise TransferFailed(f"{server} answered {error.response.status_code} {error.response.reason}") from error
    except requests.exceptions.SSLError as error:
        raise TransferFailed(f"no secure connection to {server}: {error}") from error
    except (requests.ConnectionError, requests.Timeout) as error:
        raise TransferFailed(f"{server} cannot be reached, or was silent for {TIMEOUT_SECONDS} s") from error
    except requests.exceptions.ChunkedEncodingError as error:
        raise TransferFailed(f"the connection to {server} was cut") from error
    except requests.RequestException as error:
        raise TransferFailed(str(error)) from error


class _MeteredFile(io.BufferedWriter):
    """Shows a bar from the first byte on, and takes no more than `most_bytes`."""

    def __init__(self, path: Path, label: str, most_bytes: int) -> None:
        from rich import progress
        from rich.console import Console

        super().__init__(io.FileIO(path, "w"))
        self._most_bytes = most_bytes
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.DownloadColumn(),
            progress.TransferSpeedColumn(),
            console=Console(stderr=True),
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._bar.add_task(label, total=most_bytes)

    def write(self, chunk: "ReadableBuffer", /) -> int:
        written = super().write(chunk)
        if self.tell() > self._most_bytes:
            raise TransferFailed(f"it holds more than the {self._most_bytes:,} bytes expected")
        self._bar.start()
        self._bar.advance(self._task, written)
        return written

    def close(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()
        super().close()
