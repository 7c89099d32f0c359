"""A slider for each attribute, and either a seed to draw from or a photo to edit."""

import gradio as gr

from calotype.errors import UsageError
from calotype.recipes.face.commands import FaceCommands
from calotype.recipes.face.prediction import FaceModel
from calotype.web import parts
from calotype.web.jobs import Job, JobRunner, Upload

TITLE = "Draw and edit by attribute"
MODEL_TYPE = FaceModel

_UNSET = 0.5
_COUNT, _COLUMNS = 6, 3


def build(runner: JobRunner) -> None:
    names: list[str] = runner.model.facts["attributes"]
    with gr.Row():
        with gr.Column():
            with gr.Column(elem_id="sliders"):
                sliders = [gr.Slider(0, 1, _UNSET, step=0.05, label=name) for name in names]
            parts.hint("0 is no and 1 is yes. A slider in the middle leaves its attribute to chance, or to the photo.")
            with gr.Tab("Draw"):
                seed = gr.Number(0, label="Seed", precision=0, elem_id="seed")
                draw = gr.Button("Draw", variant="primary")
            with gr.Tab("Edit a photo"):
                photo = parts.upload("Photo", "photo")
                cropped = gr.Checkbox(label="It is cropped already (--no-crop)")
                face = parts.face_number("Which face, from the left, or all (--face)")
                edit = gr.Button("Edit", variant="primary")
            parts.hint(parts.SYNTHETIC_NOTICE)
        with parts.Results(runner) as results:
            gallery = gr.Gallery(
                label="Drawn", columns=_COLUMNS, interactive=False, buttons=["download"], elem_id="gallery"
            )
            comparison = parts.comparison(hidden=True)

    def assignments(values: tuple[float, ...]) -> list[str]:
        return [f"{name}={value}" for name, value in zip(names, values, strict=True) if value != _UNSET]

    def run_draw(job: Job, seed: int | None, *values: float) -> parts.Shown:
        if seed is None:
            raise UsageError("Give a seed first, such as 0.")
        folder = job.new_folder()
        job.predict(FaceCommands(), folder, attribute=assignments(values), seed=seed, count=_COUNT)
        return {gallery: [str(path) for path in sorted(folder.iterdir())]}

    def run_edit(job: Job, photo: Upload | None, cropped: bool, face: str, *values: float) -> parts.Shown:
        source = job.file(photo, "a photo")
        if not assignments(values):
            raise UsageError("Move a slider first, to say what should change.")
        result = job.new_folder() / f"{source.stem}-edited.png"
        job.predict(
            FaceCommands(), result, source, attribute=assignments(values), no_crop=cropped, face=parts.typed(face)
        )
        return {comparison: parts.before_and_after(job, source, result), results.downloads: str(result)}

    results.fill([draw.click, seed.submit], run_draw, [seed, *sliders], [gallery, comparison])
    results.fill([edit.click], run_edit, [photo, cropped, face, *sliders], [comparison, gallery])
