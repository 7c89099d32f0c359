"""Where results go: never onto an input, onto each other, or unasked onto an older file."""

import logging
import re
import tempfile
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from itertools import chain, count
from os.path import commonpath
from pathlib import Path
from typing import Self, TypeVar

from calotype.errors import CalotypeError, UsageError
from calotype.media.files.finding import (
    IMAGE_SUFFIXES,
    VIDEO_SUFFIXES,
    WRITTEN_IMAGE_SUFFIXES,
    WRITTEN_VIDEO_SUFFIXES,
    comparable,
    find_files,
)
from calotype.media.files.progress import with_progress

log = logging.getLogger(__name__)

T = TypeVar("T")

_MEDIA_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES


def check_output(path: Path, *, inputs: Iterable[Path] = (), overwrite: bool = False) -> None:
    """Refuse to write the file `path` if that would replace one of `inputs` or, without `overwrite`, any file."""
    check_outputs([path], inputs, overwrite)


def check_outputs(targets: Sequence[Path], inputs: Iterable[Path], overwrite: bool, *, can_skip: bool = False) -> None:
    """`check_output` for many files at once. `can_skip` says that the command obeys --skip-existing."""
    try:
        for folder in {target.parent for target in targets}:
            _check_folder(folder)
        existing = [target for target in targets if _is_taken(target)]
        protected = {_identity(path) for path in inputs if path.exists()} if existing else set()
    except OSError as error:
        raise CalotypeError(f"Cannot use {error.filename}: {error.strerror}. Choose another --out.") from error
    for target in existing:
        if _identity(target) in protected:
            raise CalotypeError(f"{target} is an input, and inputs are never replaced. Choose another --out.")
        if not target.is_file():
            raise CalotypeError(f"{target} is a folder or a device, not a file. Choose another --out.")
    if existing and not overwrite:
        others = f", as do {len(existing) - 1} more outputs" if len(existing) > 1 else ""
        flags = "--overwrite or --skip-existing" if can_skip and len(targets) > 1 else "--overwrite"
        raise CalotypeError(f"{existing[0]} already exists{others}. Choose another --out, or pass {flags}.")


def unfinished(plan: Sequence[tuple[Path, Path]]) -> list[tuple[Path, Path]]:
    """The part of a plan whose results are not there yet. A result that is there is whole."""
    left = [(source, target) for source, target in plan if not target.exists()]
    waiting = {_shared_name(*pair): pair[0] for pair in left}
    for source, target in set(plan).difference(left):
        if namesake := waiting.get(_shared_name(source, target)):
            raise CalotypeError(f"{target} may be the result of {source} or of {namesake}. Delete it, and go on.")
    if len(left) < len(plan):
        log.info("%d of %d results exist already, and are kept.", len(plan) - len(left), len(plan))
    return left


def plan_outputs(
    inputs: Sequence[Path],
    out: Path,
    *,
    suffixes: Collection[str],
    suffix_for: Callable[[Path], str] = lambda _: ".png",
    overwrite: bool = False,
    skip_existing: bool = False,
) -> list[tuple[Path, Path]]:
    """Give each input file its output: `out` itself, or its place in `out` as a mirror of the input."""
    sources = _list_sources(inputs, out, suffixes)
    suffix = "" if out.is_dir() else out.suffix.lower()
    if (
        len(inputs) == 1
        and inputs[0].is_file()
        and (suffix in _MEDIA_SUFFIXES or re.fullmatch(r"\.[a-z]{2,4}", suffix))
    ):
        _check_format(out, suffix_for(inputs[0]))
        targets = [out]
    elif suffix in _MEDIA_SUFFIXES or out.is_file():
        raise UsageError(f"{out} names one file, but the input is a folder or several files. Give --out a folder.")
    else:
        names = _distinct_names([(name, suffix_for(source)) for source, name in sources.items()])
        targets = [out / name for name in names]
    check_outputs(targets, sources, overwrite or skip_existing, can_skip=True)
    plan = list(zip(sources, targets, strict=True))
    return unfinished(plan) if skip_existing else plan


class Failures:
    """Lets the work on a plan go on past bad files, on any thread. Leaving the context raises them all, in order."""

    def __init__(self, plan: Sequence[tuple[Path, Path]]) -> None:
        self._sources = [source for source, _ in plan]
        self._messages: dict[Path, str] = {}  # Not the errors, whose tracebacks would keep every failed picture.

    def __enter__(self) -> Self:
        return self

    def attempt(self, source: Path, work: Callable[..., T], *arguments: object) -> T | None:
        """Return `work(*arguments)`, or note its failure against `source`. A lone file's error is raised as it is."""
        try:
            return work(*arguments)
        except CalotypeError as error:
            if len(self._sources) == 1:
                raise
            self._messages[source] = str(error) if str(source) in str(error) else f"{source}: {error}"
            return None

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if self._messages and failure is None:
            failed, total = len(self._messages), len(self._sources)
            summary = f"{failed} of {total} files failed; {total - failed} were written."
            messages = [self._messages[source] for source in self._sources if source in self._messages]
            raise CalotypeError("\n  ".join([summary, *messages]))


def process_each(plan: Sequence[tuple[Path, Path]], work: Callable[[Path, Path], None]) -> None:
    """Call `work(source, target)` for the whole plan; the files that failed are listed at the end."""
    with Failures(plan) as failures:
        for source, target in with_progress(plan, len(plan), "Files"):
            failures.attempt(source, work, source, target)


def say_written(plan: Sequence[tuple[Path, Path]]) -> None:
    targets = [target for _, target in plan]
    if targets:
        log.info("Wrote %s.", targets[0] if len(plan) == 1 else f"{len(plan)} files in {commonpath(targets)}")


def _shared_name(source: Path, target: Path) -> str:
    """Which of two namesakes got this name depends on which of them were there at the time."""
    return comparable(str(target.with_name(source.stem + target.suffix)))


def _check_folder(folder: Path) -> None:
    """Only writing tells: permissions say nothing of a read-only disk."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if nearest.is_file():
        raise CalotypeError(f"{nearest} is a file, so nothing can go inside it. Choose another --out.")
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise CalotypeError(f"Cannot write in {nearest}: {error.strerror}. Choose another --out.") from error


def _list_sources(inputs: Sequence[Path], out: Path, suffixes: Collection[str]) -> dict[Path, Path]:
    """Each input file, with its path relative to the mirror."""
    if not inputs:
        raise UsageError("No input was given. Name a file or a folder.")
    sources: dict[Path, Path] = {}
    for root in inputs:
        found = find_files(root, suffixes)
        if not root.is_dir():
            sources.setdefault(root, Path(root.name))
            continue
        if root.resolve() in out.resolve().parents:
            results = root / out.resolve().relative_to(root.resolve())
            found = [path for path in found if not path.is_relative_to(results)]
        if not found:
            raise CalotypeError(f"Found nothing to read in {root}. Looked for: {' '.join(sorted(suffixes))}.")
        top = Path(root.resolve().name if len(inputs) > 1 else "")
        for path in found:
            sources.setdefault(path, top / path.relative_to(root))
    return sources


def _check_format(out: Path, usual_suffix: str) -> None:
    suffix = out.suffix.lower()
    for written in (WRITTEN_IMAGE_SUFFIXES, WRITTEN_VIDEO_SUFFIXES):
        if usual_suffix in written and suffix in _MEDIA_SUFFIXES - written:
            raise UsageError(f"This result cannot be written as {out}. Use one of: {' '.join(sorted(written))}.")


def _distinct_names(wanted: Sequence[tuple[Path, str]]) -> list[Path]:
    """`a.png` keeps its name, `a.jpg` beside it becomes `a.jpg.png`, and a further namesake `a-2.png`."""
    names = [name.with_suffix(suffix) for name, suffix in wanted]
    taken = {comparable(str(folder)) for name in names for folder in name.parents}
    clashes = []
    for index in sorted(range(len(names)), key=lambda index: wanted[index][0] != names[index]):
        if comparable(str(names[index])) in taken:
            clashes.append(index)
        taken.add(comparable(str(names[index])))
    for index in clashes:
        name, suffix = wanted[index]
        numbered = (f"{name.stem}-{number}" for number in count(2))
        stems = chain([name.name] if name.suffix.lower() != suffix else [], numbered)
        candidates = (name.with_name(stem + suffix) for stem in stems)
        names[index] = next(candidate for candidate in candidates if comparable(str(candidate)) not in taken)
        taken.add(comparable(str(names[index])))
    return names


def _is_taken(path: Path) -> bool:
    """Since Python 3.14, `exists` would hide a name that is too long."""
    with suppress(FileNotFoundError):
        return bool(path.stat())
    return False


def _identity(path: Path) -> object:
    status = path.stat()
    # Some network drives number no files.
    return (status.st_dev, status.st_ino) if status.st_ino else comparable(str(path.resolve()))
