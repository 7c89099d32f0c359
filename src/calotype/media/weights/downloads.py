"""Files that others publish: found on this machine by their checksum, or else downloaded once."""

import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from calotype.atomic import write_text
from calotype.errors import CalotypeError
from calotype.media.files.cache_folder import cache_folder
from calotype.media.files.log_once import log_once
from calotype.media.weights.transfer import TransferFailed, address_to_ask, file_name_of, transfer


@dataclass(frozen=True)
class Download:
    """One published file."""

    url: str
    """Its authors' address, which ends in the file's name."""
    size: int
    """In bytes."""
    sha256: str
    """In hexadecimal."""

    @property
    def name(self) -> str:
        return file_name_of(self.url)

    @property
    def cached(self) -> Path:
        return cache_folder() / f"{self.sha256[:8]}-{self.name}"

    def find(self) -> Path | None:
        """Return a sound copy on this machine, which may have any name."""
        for path in [*_files_in_model_folders(), self.cached]:
            with suppress(OSError):
                if path.stat().st_size == self.size and sha256_of(path) == self.sha256.lower():
                    return path
        return None


@dataclass(frozen=True, kw_only=True)
class NamedFiles:
    """Published files that go by one name. Those that are no model, such as a detector, need no subclass."""

    name: str
    """What `calotype models` lists and takes."""
    about: str
    """What they are good for, in a line."""
    licence: str
    """Their authors' terms, which are said at the first use."""
    downloads: tuple[Download, ...]
    """The files."""

    @property
    def size(self) -> int:
        return sum(download.size for download in self.downloads)

    def is_here(self) -> bool:
        return all(download.find() for download in self.downloads)

    def fetch(self) -> list[Path]:
        """Return a checked copy of each file, in order, downloading those that are not here."""
        try:
            paths = [download.find() or _download(download) for download in self.downloads]
        except TransferFailed as reason:
            raise CalotypeError(self._how_to_fetch_by_hand(reason)) from reason
        self._state_licence_once()
        return paths

    def _how_to_fetch_by_hand(self, reason: TransferFailed) -> str:
        lines = [f"{self.name} is not on this machine, and cannot be downloaded: {reason}. Try again, or get"]
        for download in self.downloads:
            if not download.find():
                lines.append(f"  {download.url}\n    and save it as {download.cached}")
                namesakes = [path for path in _files_in_model_folders() if path.name == download.name]
                lines += [f"    ({path} has that name, but another checksum)" for path in namesakes]
        lines.append("  Any name will do in a folder that the variable CALOTYPE_MODELS names.")
        return "\n".join(lines)

    def _state_licence_once(self) -> None:
        record = cache_folder() / f"{self.name}.licence.txt"
        if not os.path.exists(record):  # noqa: PTH110 (Path.exists raises where it may not look.)
            # Not logged, because a host that shows no log would never hear of it.
            print(f"{self.name} comes under its authors' licence: {self.licence}.", file=sys.stderr)
            with suppress(CalotypeError, OSError):  # With a read-only cache it is said each time.
                write_text(record, f"{self.licence}\n")


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _download(download: Download) -> Path:
    import pooch
    from filelock import FileLock

    def downloader(url: str, temporary: str, _: object) -> None:
        Path(temporary).unlink()  # pooch made it private, and a cache may serve other users.
        transfer(url, Path(temporary), download.size)

    url, target = address_to_ask(download.url), download.cached
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_name(f".{target.name}.lock")):  # Whoever waited here then finds the file.
            pooch.retrieve(url, f"sha256:{download.sha256}", target.name, target.parent, downloader=downloader)
    except ValueError as error:
        raise TransferFailed(f"the {download.name} that came has another checksum, and was thrown away") from error
    except OSError as error:
        raise TransferFailed(f"the cache, which CALOTYPE_CACHE moves, cannot be written ({error})") from error
    return target


def _files_in_model_folders() -> Iterator[Path]:
    for root in filter(None, os.environ.get("CALOTYPE_MODELS", "").split(os.pathsep)):
        top = Path(root).expanduser()
        if not os.path.isdir(top):  # noqa: PTH112 (Path.is_dir raises where it may not look.)
            log_once(f"CALOTYPE_MODELS names {top}, which is not a folder.")
        visited = set()
        for folder, subfolders, names in os.walk(top, followlinks=True):
            real = Path(folder).resolve()
            if real in visited:  # Links may lead in a circle.
                subfolders.clear()
                continue
            visited.add(real)
            yield from (Path(folder, name) for name in names)
