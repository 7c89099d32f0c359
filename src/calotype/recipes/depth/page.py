"""Colour and depth in; the dense map, its confidence and a point cloud to turn, out."""

import math
from pathlib import Path

import gradio as gr
import numpy as np

from calotype.atomic import write_text
from calotype.media.depth import read_depth
from calotype.media.images import read_rgb
from calotype.media.point_clouds import CLOUD_SUFFIXES
from calotype.recipes.depth.commands import DepthCommands
from calotype.recipes.depth.demo import write_example
from calotype.recipes.depth.prediction import DepthModel
from calotype.web import parts, views
from calotype.web.jobs import Job, Upload
from calotype.web.panel import Panel

TITLE, TAB = "Complete a depth map", "Depth"
MODEL_TYPE = DepthModel

_ASSUMED_DEGREES = 60


def build(panel: Panel) -> None:
    fields = {"color": parts.upload("Colour image"), "depth": parts.upload("Depth readings")}
    parts.hint("Depth is a 16-bit PNG or TIFF, an EXR or .npy file, or a .ply or .bin cloud.")
    with gr.Accordion("The camera, if you know it", open=False):
        camera = {"intrinsics": parts.upload("Camera matrix"), "calibration": parts.upload("Calibration of a cloud")}
    options = {
        "units": gr.Number(1000, label="Steps per metre", info="Millimetres are 1000; TUM has 5000."),
        "reject_outliers": gr.Checkbox(label="Set wrong readings aside"),
    }
    panel.button("Complete", _complete, {**fields, **camera, **options}, example=write_example)
    parts.script(Path(__file__).with_name("point_cloud.js"))


def _complete(
    job: Job,
    color: Upload | None,
    depth: Upload | None,
    intrinsics: Upload | None,
    calibration: Upload | None,
    units: float | None,
    reject_outliers: bool,
) -> list[str]:
    photo, sparse = job.file(color, "a colour image"), job.file(depth, "the depth readings")
    lens = {
        "intrinsics": intrinsics and job.file(intrinsics, "a camera matrix"),
        "calibration": calibration and job.file(calibration, "a calibration"),
    }
    folder, endings = job.new_folder(), ("-dense.png", "-preview.png", "-confidence.png", ".ply")
    dense, preview, confidence, points = (folder / f"{photo.stem}{ending}" for ending in endings)
    given = {
        "color": photo,
        "depth": sparse,
        "units": "" if units is None else units,
        "reject_outliers": reject_outliers,
    }
    projection = lens if sparse.suffix.lower() in CLOUD_SUFFIXES else {}
    job.predict(DepthCommands(), dense, preview=preview, confidence=confidence, **given, **projection)
    advice = "" if projection else " If that is wrong, change --units."  # A cloud is in metres.
    job.note(_range_of(dense, units if units and units > 1 else 1000) + advice)
    if not any(lens.values()):
        lens["intrinsics"] = _assumed_camera(job, photo)
    job.predict(DepthCommands(), points, **given, **lens)
    return [
        f'<figure><point-cloud src="{views.address(points)}"></point-cloud>'
        "<figcaption>Drag the point cloud, or use the arrow keys, to turn it. + and - zoom.</figcaption></figure>",
        views.side_by_side(
            views.picture(preview, "Depth: blue is near, red is far"),
            views.picture(confidence, "Confidence: white is sure"),
        ),
        views.downloads(dense, confidence, points),
    ]


def _range_of(dense: Path, units: float) -> str:
    near, median, far = np.quantile(read_depth(dense, units), [0.01, 0.5, 0.99])
    return f"Depth runs from {near:.3g} m to {far:.3g} m, with a median of {median:.3g} m."


def _assumed_camera(job: Job, photo: Path) -> Path:
    height, width = read_rgb(photo).shape[:2]
    focal = max(height, width) / 2 / math.tan(math.radians(_ASSUMED_DEGREES / 2))
    path = job.new_folder() / "camera.txt"
    write_text(path, f"{focal} {focal} {(width - 1) / 2} {(height - 1) / 2}")
    job.note(
        f"Without a camera matrix, the point cloud assumes a field of view of {_ASSUMED_DEGREES}°. "
        "Its widths and heights are a guess."
    )
    return path
