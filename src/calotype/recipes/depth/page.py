"""Colour and depth in; a preview, the dense map, its confidence and a point cloud out."""

import math
from pathlib import Path

import gradio as gr
import numpy as np

from calotype.atomic import write_text
from calotype.media.depth import read_depth
from calotype.media.images import read_rgb, write_image
from calotype.media.point_clouds import CLOUD_SUFFIXES
from calotype.recipes.depth.commands import DepthCommands
from calotype.recipes.depth.prediction import DepthModel
from calotype.web import parts
from calotype.web.jobs import Job, JobRunner, Upload

TITLE = "Complete a depth map"
MODEL_TYPE = DepthModel

_ASSUMED_DEGREES = 60
_TURN_DEGREES = 12
_VIEW_SIDE = 640
_VIEW_BACKGROUND = 32


def build(runner: JobRunner) -> None:
    with gr.Row():
        with gr.Column():
            colour = parts.upload("Colour image", "color")
            depth = parts.upload("Depth: 16-bit PNG, TIFF, EXR or .npy, or a .ply or .bin cloud", "depth")
            camera = parts.upload("Camera matrix (optional)", "intrinsics")
            pose = parts.upload("Calibration of a cloud (optional)", "calibration")
            units = gr.Number(1000, label="Steps per metre (--units)", info="Millimetres are 1000; TUM has 5000.")
            reject = gr.Checkbox(label="Set wrong readings aside (--reject-outliers)")
            button = gr.Button("Complete", variant="primary")
        with parts.Results(runner) as results, gr.Row():
            preview = parts.picture("Depth: blue is near, red is far", "preview")
            sureness = parts.picture("Confidence: white is sure", "confidence")
            cloud = parts.picture("Point cloud, turned a little", "cloud")

    def run(
        job: Job,
        colour: Upload | None,
        depth: Upload | None,
        camera: Upload | None,
        pose: Upload | None,
        units: float | None,
        reject: bool,
    ) -> parts.Shown:
        photo, sparse = job.file(colour, "a colour image"), job.file(depth, "a depth map")
        matrix = job.file(camera, "a camera matrix") if camera else None
        calibration = job.file(pose, "a calibration") if pose else None
        folder, endings = job.new_folder(), ("-dense.png", "-preview.png", "-confidence.png", ".ply", "-turned.png")
        dense, coloured, confidence, points, turned = (folder / f"{photo.stem}{ending}" for ending in endings)
        given = {"color": photo, "depth": sparse, "units": "" if units is None else units, "reject_outliers": reject}
        lens = {"intrinsics": matrix, "calibration": calibration}
        projected = sparse.suffix.lower() in CLOUD_SUFFIXES
        job.predict(
            DepthCommands(), dense, preview=coloured, confidence=confidence, **given, **(lens if projected else {})
        )
        if not (matrix or calibration):
            lens["intrinsics"] = _assumed_camera(job, photo)
        job.predict(DepthCommands(), points, **given, **lens)
        job.notes.append(_range_of(dense, units if units and units > 1 else 1000))
        write_image(turned, turned_view(points))
        downloads = [str(dense), str(confidence), str(points)]
        return {preview: str(coloured), sureness: str(confidence), cloud: str(turned), results.downloads: downloads}

    results.fill([button.click], run, [colour, depth, camera, pose, units, reject], [preview, sureness, cloud])


def _range_of(dense: Path, units: float) -> str:
    near, median, far = np.quantile(read_depth(dense, units), [0.01, 0.5, 0.99])
    return (
        f"Depth runs from {near:.3g} m to {far:.3g} m, with a median of {median:.3g} m. "
        "If that is wrong, change the steps per metre."
    )


def _assumed_camera(job: Job, photo: Path) -> Path:
    height, width = read_rgb(photo).shape[:2]
    focal = max(height, width) / 2 / math.tan(math.radians(_ASSUMED_DEGREES / 2))
    path = job.new_folder() / "camera.txt"
    write_text(path, f"{focal} {focal} {(width - 1) / 2} {(height - 1) / 2}")
    job.notes.append(
        f"Without a camera matrix, the point cloud assumes a field of view of {_ASSUMED_DEGREES}°. "
        "Its widths and heights are a guess."
    )
    return path


def turned_view(cloud: Path) -> np.ndarray:
    """A picture of one of our PLY files, turned a little about the vertical."""
    points = np.frombuffer(cloud.read_bytes().partition(b"end_header\n")[2], [("at", "<f4", 3), ("rgb", "u1", 3)])
    (x, y, z), turn = points["at"].T, math.radians(_TURN_DEGREES)
    flat = np.stack([y, x * math.cos(turn) + z * math.sin(turn)], 1)
    distance = z * math.cos(turn) - x * math.sin(turn)
    side = min(_VIEW_SIDE, math.isqrt(len(points)) + 1)  # With more pixels than points, surfaces would have gaps.
    view = np.full((side, side, 3), _VIEW_BACKGROUND, np.uint8)
    if len(points):
        low, high = np.quantile(flat, [0.005, 0.995], axis=0)
        cells = np.floor(((flat - (low + high) / 2) / max(1.1 * (high - low).max(), 1e-6) + 0.5) * side).astype(int)
        far_to_near = np.argsort(-distance)
        drawn = far_to_near[((cells >= 0) & (cells < side)).all(1)[far_to_near]]
        view[*cells[drawn].T] = points["rgb"][drawn]
    return view
