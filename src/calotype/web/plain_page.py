"""An image in and an image out, for any other recipe."""

import gradio as gr

from calotype.engine.contract.commands import Commands
from calotype.engine.contract.model import Model
from calotype.errors import CalotypeError
from calotype.web import parts
from calotype.web.jobs import Job, JobRunner, Upload

TITLE = "Try the model"


def build(runner: JobRunner) -> None:
    model_type = type(runner.model)
    if model_type.predict is Model.predict:
        raise CalotypeError(
            f"{model_type.__name__} cannot be served. Give it a `predict` that takes and returns an image."
        )
    with gr.Row():
        with gr.Column():
            image = parts.upload("Image", "image")
            button = gr.Button("Run", variant="primary")
        with parts.Results(runner) as results:
            view = parts.picture("Result", "result")

    def run(job: Job, image: Upload | None) -> parts.Shown:
        source = job.file(image, "an image")
        result = job.new_folder() / f"{source.stem}-result.png"
        job.predict(Commands(), result, source)
        return {view: str(result), results.downloads: str(result)}

    results.fill([button.click], run, [image], [view])
