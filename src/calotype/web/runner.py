"""The queue of jobs, and the temporary folder that holds every upload and result."""

import os
import shutil
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from calotype.media.files.limits import MEGABYTE
from calotype.web.jobs import Job

FOLDER_BYTES = 2048 * MEGABYTE
MOST_WAITING = 16


class JobRunner:
    """Runs one job at a time, on a thread of its own, so that a job outlives the tab that asked for it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._worker = ThreadPoolExecutor(1, "calotype-job")
        self._unfinished: list[Job] = []

    def holds(self, path: str) -> bool:
        """Judged by the name alone, since looking up a network path is already a connection."""
        return Path(os.path.normpath(path)).is_relative_to(self.folder)

    def new_folder(self) -> Path:
        self.make_room()
        return Path(tempfile.mkdtemp(prefix="job-", dir=self.folder))

    def submit(self, job: Job, work: Callable[[], list[str]]) -> None:
        self._unfinished = [each for each in self._unfinished if not each.finished.is_set()]
        if len(self._unfinished) > MOST_WAITING:
            job.errors.append(f"{MOST_WAITING} jobs are waiting already. Try again later.")
            job.finished.set()
            return
        self._unfinished.append(job)
        self._worker.submit(job.run, work, self.new_folder)

    def make_room(self) -> None:
        """Delete the oldest uploads and results, once the folder is past its limit."""
        entries = []
        for entry in self.folder.iterdir():
            with suppress(FileNotFoundError):  # Another request may be moving or deleting it.
                if entry.is_dir():
                    size = sum(path.stat().st_size for path in entry.rglob("*"))
                    entries.append((entry.stat().st_mtime_ns, size, entry))
        room = FOLDER_BYTES
        for _, size, entry in sorted(entries, reverse=True):
            if room < 0:
                shutil.rmtree(entry, ignore_errors=True)
            room -= size

    def close(self) -> None:
        """Cancel every job, and wait until the running one has let go of the folder."""
        for job in self._unfinished:
            job.cancel()
        self._worker.shutdown()
