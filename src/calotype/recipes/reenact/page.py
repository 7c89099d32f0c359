"""A source and a driving video in; the source, moving like the driver, out."""

from typing import Any

import gradio as gr

from calotype.media.video import is_video
from calotype.recipes.reenact.commands import ReenactCommands
from calotype.recipes.reenact.footage import is_animation
from calotype.recipes.reenact.modes import GREATEST_STRENGTH, MODES
from calotype.recipes.reenact.prediction import ReenactModel
from calotype.web import parts
from calotype.web.jobs import Job, JobRunner, Upload

TITLE = "Give a portrait another's motion"
MODEL_TYPE = ReenactModel


def build(runner: JobRunner) -> None:
    with gr.Row():
        with gr.Column():
            source = parts.upload("Source: a portrait or a video", "source")
            driving = parts.upload("Driving video or picture", "driving")
            mode = gr.Radio(MODES, value="both", label="Transfer")
            relative = gr.Checkbox(label="Relative to the driver's first frame")
            strengths = [
                gr.Slider(0, GREATEST_STRENGTH, 1, step=0.05, label=f"{part} strength")
                for part in ("Expression", "Pose")
            ]
            with gr.Accordion("Where the faces are", open=False):
                cropped = gr.Checkbox(label="Both are cropped already (--no-crop)")
                places = {
                    "face": parts.face_number("Which face of the source, from the left (--face)"),
                    "driving_face": parts.face_number("Which face of the driver, from the left (--driving-face)"),
                    "box": _box("Head in the source (--box)"),
                    "driving_box": _box("Head in the driver (--driving-box)"),
                }
            button = gr.Button("Reenact", variant="primary")
            parts.hint(parts.SYNTHETIC_NOTICE)
        with parts.Results(runner) as results:
            video, comparison = parts.video(), parts.comparison(hidden=True)

    fields = {"mode": mode, "relative": relative, "no_crop": cropped, **places}
    fields["expression_strength"], fields["pose_strength"] = strengths

    def run(job: Job, source: Upload | None, driving: Upload | None, *values: object) -> parts.Shown:
        portrait, driver = job.file(source, "a source"), job.file(driving, "a driving video")
        moving = any(is_video(path) or is_animation(path) for path in (portrait, driver))
        result = job.new_folder() / f"{portrait.stem}-reenacted.{'mp4' if moving else 'png'}"
        flags: dict[str, Any] = dict(zip(fields, values, strict=True))
        flags |= {name: parts.typed(flags[name]) for name in places}
        job.predict(ReenactCommands(), result, source=portrait, driving=driver, **flags)
        if moving:
            return {video: str(result), results.downloads: str(result)}
        return {comparison: parts.before_and_after(job, portrait, result), results.downloads: str(result)}

    results.fill([button.click], run, [source, driving, *fields.values()], [video, comparison])


def _box(label: str) -> gr.Textbox:
    return gr.Textbox(label=label, placeholder="LEFT,TOP,SIDE in pixels", max_lines=1)
