"""A blurred photo in, and a slider between before and after."""

import gradio as gr

from calotype.media.video import is_video
from calotype.recipes.deblur.commands import DeblurCommands
from calotype.recipes.deblur.prediction import DeblurModel
from calotype.restoration.restorer import MOST_STRENGTH
from calotype.web import parts
from calotype.web.jobs import Job, JobRunner, Upload

TITLE = "Remove motion blur"
MODEL_TYPE = DeblurModel


def build(runner: JobRunner) -> None:
    with gr.Row():
        with gr.Column():
            photo = parts.upload("Blurred photo or video", "photo")
            strength = gr.Slider(0, MOST_STRENGTH, 1, step=0.05, label="Strength")
            ensemble = gr.Checkbox(label="Average 8 flips and turns", info="A little better, and 8 times slower.")
            button = gr.Button("Deblur", variant="primary")
        with parts.Results(runner) as results:
            comparison, video = parts.comparison(), parts.video(hidden=True)

    def run(job: Job, photo: Upload | None, strength: float, ensemble: bool) -> parts.Shown:
        source = job.file(photo, "a photo or a video")
        result = job.new_folder() / f"{source.stem}-sharp.{'mp4' if is_video(source) else 'png'}"
        job.predict(DeblurCommands(), result, source, strength=strength, ensemble=ensemble)
        if is_video(result):
            return {video: str(result), results.downloads: str(result)}
        return {comparison: parts.before_and_after(job, source, result), results.downloads: str(result)}

    results.fill([button.click], run, [photo, strength, ensemble], [comparison, video])
