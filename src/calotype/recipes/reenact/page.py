"""A source and a driving video in; the source, moving like the driver, out."""

import gradio as gr

from calotype.recipes.reenact.commands import ReenactCommands
from calotype.recipes.reenact.modes import MODES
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
            with gr.Accordion("Where the faces are", open=False):
                cropped = gr.Checkbox(label="Both are cropped already (--no-crop)")
                boxes = [
                    gr.Textbox(label=label, placeholder="LEFT,TOP,SIDE in pixels", max_lines=1)
                    for label in ("Head in the source (--box)", "Head in the driver (--driving-box)")
                ]
            button = gr.Button("Reenact", variant="primary")
            parts.hint(parts.SYNTHETIC_NOTICE)
        with parts.Results(runner) as results:
            video, comparison = parts.video(), parts.comparison(hidden=True)

    def run(
        job: Job, source: Upload | None, driving: Upload | None, mode: str, relative: bool, cropped: bool, *boxes: str
    ) -> parts.Shown:
        portrait, driver = job.file(source, "a source"), job.file(driving, "a driving video")
        moving = parts.is_video(portrait) or parts.is_video(driver)
        result = job.new_folder() / f"{portrait.stem}-reenacted.{'mp4' if moving else 'png'}"
        box, driving_box = ((text or "").strip() or None for text in boxes)
        framing = {"no_crop": cropped, "box": box, "driving_box": driving_box}
        job.predict(ReenactCommands(), result, source=portrait, driving=driver, mode=mode, relative=relative, **framing)
        if moving:
            return {video: str(result), results.downloads: str(result)}
        return {comparison: parts.before_and_after(job, portrait, result), results.downloads: str(result)}

    results.fill([button.click], run, [source, driving, mode, relative, cropped, *boxes], [video, comparison])
