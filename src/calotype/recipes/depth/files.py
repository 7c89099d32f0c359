"""Completing files. Threads decode and encode while the network works."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from calotype.errors import CalotypeError, UsageError
from calotype.media.depth import DEPTH_SUFFIXES, read_depth, write_depth
from calotype.media.files.background import WriteBehind, read_ahead
from calotype.media.files.finding import IMAGE_SUFFIXES, WRITTEN_IMAGE_SUFFIXES, find_files, warn_of
from calotype.media.files.outputs import Failures, check_outputs, plan_outputs, say_written, unfinished
from calotype.media.files.progress import with_progress
from calotype.media.images import read_rgb, write_image
from calotype.media.point_clouds import CLOUD_SUFFIXES, write_point_cloud
from calotype.recipes.depth.camera import Camera
from calotype.recipes.depth.layouts import pair_frames
from calotype.recipes.depth.pictures import colour_depth
from calotype.recipes.depth.prediction import Completion, DepthModel
from calotype.recipes.depth.readings import check_shapes, typical_depth

log = logging.getLogger(__name__)

_RESULT_SUFFIXES = (".png", ".npy", ".ply")
_MOST_DOUBTS = 3  # A folder's frames tend to be alike.


@dataclass(frozen=True)
class Request:
    """The flags of `predict depth`."""

    color: Path
    depth: Path
    out: Path
    units: float
    intrinsics: Path | None
    calibration: Path | None
    raw: bool
    reject_outliers: bool
    preview: Path | None
    confidence: Path | None
    min_confidence: float | None
    overwrite: bool
    skip_existing: bool = False


def complete_files(model: DepthModel, request: Request) -> None:
    """Complete one pair of files, or two folders of them. Bad frames are reported at the end."""
    files, doubts = _Files(model, request), 0
    options = {"raw": request.raw, "reject_outliers": request.reject_outliers}
    with Failures(files.plan) as failures, WriteBehind() as writer:
        frames = read_ahead(failures.attempt(source, files.read, source) for source, _ in files.plan)
        for frame, (source, target) in zip(frames, with_progress(files.plan, len(files.plan), "Frames"), strict=True):
            if not frame:
                continue
            pixels, metres = frame
            if doubts < _MOST_DOUBTS:
                for doubt in model.doubts(pixels, metres, **options):
                    log.warning("%s %s", source, doubt)
                    doubts += 1
            result = model.complete(pixels, metres, **options)
            writer.submit(failures.attempt, source, files.write, source, target, pixels, result)
    say_written(files.plan)


class _Files:
    """Reads and writes a request's frames. All its paths are checked first."""

    def __init__(self, model: DepthModel, request: Request) -> None:
        self.request, self.max_depth = request, model.settings.network.max_depth
        _check_inputs(request.color, request.depth)
        self.reads_clouds = _holds_only_clouds(request.depth)
        self.suffixes = CLOUD_SUFFIXES if self.reads_clouds else DEPTH_SUFFIXES
        self.partners = _partners(request.color, request.depth, self.suffixes)
        self.plan = self._plan(request.out, _RESULT_SUFFIXES)
        self.previews = dict(self._plan(request.preview, sorted(WRITTEN_IMAGE_SUFFIXES)))
        self.confidences = dict(self._plan(request.confidence, (".png", ".npy")))
        _check_apart({"--out": dict(self.plan), "--preview": self.previews, "--confidence": self.confidences})

        suffix = self.plan[0][1].suffix.lower()
        if request.skip_existing:
            self.plan = unfinished(self.plan)
        self.writes_cloud = suffix == ".ply"
        self._warn_of_unused_flags()
        if self.reads_clouds or self.writes_cloud:
            self.camera = Camera(request.intrinsics, request.calibration, request.color)
        self.min_confidence = model.network.min_confidence if request.min_confidence is None else request.min_confidence
        self.written_units = request.units
        if request.units <= 1 and suffix == ".png":
            log.warning("A PNG of whole metres would be too coarse, so the result is in millimetres.")
            self.written_units = 1000

    def read(self, source: Path) -> tuple[np.ndarray, np.ndarray]:
        if source not in self.partners:
            raise CalotypeError(f"{source} has no colour image of its name in {self.request.color}.")
        pixels = read_rgb(self.partners[source])
        if self.reads_clouds:
            return pixels, self.camera.depth_of(source, pixels.shape[:2])
        metres = read_depth(source, self.request.units)
        check_shapes(pixels, metres, self.partners[source], source)
        typical_depth(metres, self.max_depth, source, "--units")
        return pixels, metres

    def write(self, source: Path, target: Path, pixels: np.ndarray, result: Completion) -> None:
        """`target` comes last, since --skip-existing takes it for a finished frame."""
        if self.previews:
            write_image(self.previews[source], colour_depth(result.depth))
        if self.confidences:
            _write_confidence(self.confidences[source], result.confidence)
        if self.writes_cloud:
            sure = result.confidence >= self.min_confidence
            write_point_cloud(target, result.depth * sure, pixels, self.camera.intrinsics_for(sure.shape))
            if not sure.all():
                share = 100 * (1 - sure.mean())
                log.info(
                    "The cloud leaves out %.2g%% of the pixels, with a confidence under %g.", share, self.min_confidence
                )
        else:
            write_depth(target, result.depth, self.written_units)

    def _plan(self, out: Path | None, suffixes: Sequence[str]) -> list[tuple[Path, Path]]:
        if out is None:
            return []
        request = self.request
        suffix = "" if out.is_dir() else out.suffix.lower()
        if request.depth.is_dir() and suffix in suffixes:
            raise UsageError(f"{out} names one file, but the input is a folder. Give a folder, which receives PNGs.")
        wrong_format = UsageError(f"The result cannot be written as {out}. Use one of: {' '.join(suffixes)}.")
        if suffix in IMAGE_SUFFIXES.difference(suffixes):
            raise wrong_format
        plan = plan_outputs([request.depth], out, suffixes=self.suffixes, overwrite=True)
        if plan[0][1].suffix.lower() not in suffixes:
            raise wrong_format
        colour_images = set(self.partners.values())  # They may lie among the depth maps.
        plan = [(source, target) for source, target in plan if source not in colour_images]
        inputs = [*self.partners, *self.partners.values(), *filter(None, [request.intrinsics, request.calibration])]
        check_outputs([target for _, target in plan], inputs, request.overwrite or request.skip_existing, can_skip=True)
        return plan

    def _warn_of_unused_flags(self) -> None:
        request = self.request
        if request.intrinsics and not (self.reads_clouds or self.writes_cloud):
            log.warning("--intrinsics is not used: only a point cloud, as --depth or --out FILE.ply, needs it.")
        if request.calibration and not (self.reads_clouds or self.writes_cloud):
            log.warning("--calibration is not used: only a point cloud needs it.")
        if request.min_confidence is not None and not self.writes_cloud:
            log.warning("--min-confidence is not used: it filters a point cloud, --out FILE.ply.")


def _check_inputs(colour: Path, depth: Path) -> None:
    for path in (colour, depth):
        if not path.exists():
            raise CalotypeError(f"{path} does not exist. Check the path.")
    if colour.is_dir() != depth.is_dir():
        raise UsageError(f"Give --color and --depth two files or two folders, not {colour} and {depth}.")
    if colour.is_file() and colour.samefile(depth):
        raise UsageError(f"--color and --depth are both {colour}. Give a colour image and its depth map.")


def _holds_only_clouds(depth: Path) -> bool:
    found = {path.suffix.lower() for path in find_files(depth, DEPTH_SUFFIXES | CLOUD_SUFFIXES)}
    return bool(found) and found <= CLOUD_SUFFIXES


def _partners(colour: Path, depth: Path, suffixes: frozenset[str]) -> dict[Path, Path]:
    """Return the colour image of each depth file, which has one of `suffixes`."""
    pairs, unpaired = pair_frames(colour, depth, IMAGE_SUFFIXES | suffixes)
    # A depth file without a partner is in the plan, and is reported as a failure.
    warn_of(lone for lone in unpaired if not (lone.path.is_relative_to(depth) and lone.path.suffix.lower() in suffixes))
    if stray := [path for _, path in pairs if depth.is_dir() and path.suffix.lower() not in suffixes]:
        raise CalotypeError(f"{stray[0]} cannot hold measurements. Give depth as 16-bit PNG, TIFF, PFM, EXR or NumPy.")
    return {depth_file: image for image, depth_file in pairs}


def _check_apart(targets: dict[str, dict[Path, Path]]) -> None:
    written: dict[Path, str] = {}
    for flag, plan in targets.items():
        for path in map(Path.resolve, plan.values()):
            if written.setdefault(path, flag) != flag:
                raise UsageError(f"{written[path]} and {flag} would both write {path}. Give them different paths.")


def _write_confidence(path: Path, confidence: np.ndarray) -> None:
    if path.suffix.lower() == ".npy":
        write_depth(path, confidence, units=1)
    else:
        write_image(path, np.rint(255 * confidence).astype(np.uint8))
