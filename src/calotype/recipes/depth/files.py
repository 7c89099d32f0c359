"""Completing files. Threads decode and encode while the network works."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from calotype.errors import CalotypeError, UsageError
from calotype.media.depth import DEPTH_SUFFIXES, read_depth, read_intrinsics, write_depth, write_point_cloud
from calotype.media.files.background import WriteBehind, read_ahead
from calotype.media.files.finding import IMAGE_SUFFIXES, WRITTEN_IMAGE_SUFFIXES, warn_of
from calotype.media.files.outputs import Failures, check_outputs, plan_outputs
from calotype.media.images import read_rgb, write_image
from calotype.recipes.depth.fitting import typical_depth
from calotype.recipes.depth.layouts import pair_frames
from calotype.recipes.depth.pictures import colour_depth
from calotype.recipes.depth.prediction import DepthModel, check_sizes

log = logging.getLogger(__name__)

_RESULT_SUFFIXES = (".png", ".npy", ".ply")


def complete_files(
    model: DepthModel,
    colour: Path,
    depth: Path,
    out: Path,
    *,
    units: float = 1000,
    intrinsics: Path | None = None,
    raw: bool = False,
    preview: Path | None = None,
    overwrite: bool = False,
) -> None:
    """Complete one pair of files, or two folders of them, into `out`. Bad frames are reported at the end."""
    partners = _partners(colour, depth)
    inputs = [*partners, *partners.values(), *filter(None, [intrinsics])]
    plan = _plan(depth, out, _RESULT_SUFFIXES, inputs, overwrite)
    previews = dict(_plan(depth, preview, sorted(WRITTEN_IMAGE_SUFFIXES), inputs, overwrite)) if preview else {}
    if clashes := {path.resolve() for path in previews.values()} & {path.resolve() for _, path in plan}:
        raise UsageError(f"--out and --preview would both write {min(clashes)}. Give them different paths.")
    camera = _camera(intrinsics, colour) if plan[0][1].suffix.lower() == ".ply" else None
    if intrinsics and camera is None:
        log.warning("--intrinsics is not used: only a point cloud, --out FILE.ply, needs it.")
    written_units = units
    if units <= 1 and plan[0][1].suffix.lower() == ".png":
        log.warning("A PNG of whole metres would be too coarse, so the result is in millimetres.")
        written_units = 1000

    def read(source: Path) -> tuple[np.ndarray, np.ndarray]:
        if source not in partners:
            raise CalotypeError(f"{source} has no colour image of its name in {colour}.")
        pixels, metres = read_rgb(partners[source]), read_depth(source, units)
        check_sizes(pixels, metres, partners[source], source)
        typical_depth(metres, model.settings.network.max_depth, source, "--units")
        return pixels, metres

    def write(source: Path, target: Path, pixels: np.ndarray, dense: np.ndarray) -> None:
        if camera is None:
            write_depth(target, dense, written_units)
        else:
            write_point_cloud(target, dense, pixels, camera)
        if previews:
            write_image(previews[source], colour_depth(dense))

    said = False
    with Failures(plan) as failures, WriteBehind() as writer:
        frames = read_ahead(failures.attempt(source, read, source) for source, _ in plan)
        for frame, (source, target) in zip(frames, plan, strict=True):
            if frame:
                said = said or _say_if_out_of_range(model, frame[1], source, raw)
                dense = model.complete(*frame, raw=raw)
                writer.submit(failures.attempt, source, write, source, target, frame[0], dense)
    log.info("Wrote %s.", plan[0][1] if len(plan) == 1 else f"{len(plan)} files in {out}")


def _partners(colour: Path, depth: Path) -> dict[Path, Path]:
    """Return each depth map's colour image."""
    for path in (colour, depth):
        if not path.exists():
            raise CalotypeError(f"{path} does not exist. Check the path.")
    if colour.is_dir() != depth.is_dir():
        raise UsageError(f"Give --color and --depth two files or two folders, not {colour} and {depth}.")
    if colour.samefile(depth):
        raise UsageError(f"--color and --depth are both {colour}. Keep colour images and depth maps apart.")
    pairs, unpaired = pair_frames(colour, depth)
    # A depth map without a partner is in the plan, and is reported as a failure.
    warn_of(lone for lone in unpaired if not (lone.path.is_relative_to(depth) and _holds_depth(lone.path)))
    if stray := [path for _, path in pairs if depth.is_dir() and not _holds_depth(path)]:
        raise CalotypeError(f"{stray[0]} cannot hold measurements. Give depth as 16-bit PNG, TIFF or .npy.")
    return {depth_map: image for image, depth_map in pairs}


def _holds_depth(path: Path) -> bool:
    return path.suffix.lower() in DEPTH_SUFFIXES


def _plan(
    depth: Path, out: Path, suffixes: Sequence[str], inputs: list[Path], overwrite: bool
) -> list[tuple[Path, Path]]:
    suffix = "" if out.is_dir() else out.suffix.lower()
    if depth.is_dir() and suffix in suffixes:
        raise UsageError(f"{out} names one file, but the input is a folder. Give a folder, which receives PNGs.")
    if suffix in IMAGE_SUFFIXES.difference(suffixes):
        raise UsageError(f"The result cannot be written as {out}. Use one of: {' '.join(suffixes)}.")
    plan = plan_outputs([depth], out, suffixes=DEPTH_SUFFIXES, overwrite=True)
    if plan[0][1].suffix.lower() not in suffixes:
        raise UsageError(f"The result cannot be written as {out}. Use one of: {' '.join(suffixes)}.")
    check_outputs([target for _, target in plan], inputs, overwrite)
    return plan


def _camera(intrinsics: Path | None, colour: Path) -> np.ndarray:
    if intrinsics is None:
        beside = [folder / "intrinsics.txt" for folder in colour.absolute().parents[:2]]
        intrinsics = next((path for path in beside if path.is_file()), None)
        if intrinsics is None:
            raise UsageError(
                "A point cloud needs the camera's intrinsics. Give --intrinsics a file with the 3x3 matrix, "
                "or with 'fx fy cx cy' in pixels."
            )
        log.info("Using the camera in %s.", intrinsics)
    return read_intrinsics(intrinsics)


def _say_if_out_of_range(model: DepthModel, metres: np.ndarray, source: Path, raw: bool) -> bool:
    if 0.7 < model.range_factor(metres) < 1.5:
        return False
    log.log(
        logging.WARNING if raw else logging.INFO,
        "%s has a median depth of %.3g m, outside the range that the model knows. %s "
        "If that depth is wrong, set --units.",
        source,
        np.median(metres[metres > 0]),
        "Without --raw it would be scaled to fit." if raw else "Such frames are scaled to fit, and back.",
    )
    return True
