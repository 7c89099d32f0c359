"""A slider for each attribute, and either a photo to edit or a seed to draw from."""

from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr

from calotype.errors import UsageError
from calotype.media.faces.example import write_portrait
from calotype.recipes.face.commands import FaceCommands
from calotype.recipes.face.prediction import FaceModel
from calotype.web import parts, views
from calotype.web.jobs import Job, Upload
from calotype.web.panel import Panel

TITLE, TAB = "Edit and draw faces by attribute", "Face"
MODEL_TYPE = FaceModel

_UNSET = 0.5
_COUNT = 6


def build(panel: Panel) -> None:
    names: list[str] = panel.served.facts["attributes"]
    photo = parts.upload("Photo")
    with gr.Column(elem_classes="sliders"):
        sliders = [gr.Slider(0, 1, _UNSET, step=0.05, label=name) for name in names]
    parts.hint("0 is no and 1 is yes. A slider in the middle leaves its attribute to the photo, or to chance.")
    with gr.Accordion("Where the face is", open=False):
        places = {
            "face": parts.face_number("Which face", "Counted from 1 on the left, or all."),
            "box": parts.head_box("Square around the head"),
            "no_crop": gr.Checkbox(label="Already cropped"),
        }
    fields = {"photo": photo, "amounts": sliders, **places}
    panel.button("Edit", partial(_edit, names), fields, example=partial(_example, names))
    with gr.Accordion("Or draw new faces", open=False):
        seed = gr.Number(0, label="Seed", info="Another number gives other faces.", precision=0)
        panel.button("Draw", partial(_draw, names), {"seed": seed, "amounts": sliders}, primary=False)
    parts.hint(parts.SYNTHETIC_NOTICE)


def _example(names: list[str], folder: Path) -> dict[str, Any]:
    shown = "Smiling" if "Smiling" in names else names[0]
    return {"photo": write_portrait(folder), "amounts": [1 if name == shown else _UNSET for name in names]}


def _assignments(names: list[str], amounts: list[float]) -> list[str]:
    return [f"{name}={amount}" for name, amount in zip(names, amounts, strict=True) if amount != _UNSET]


def _edit(
    names: list[str], job: Job, photo: Upload | None, amounts: list[float], face: str, box: str, no_crop: bool
) -> list[str]:
    source, wishes = job.file(photo, "a photo"), _assignments(names, amounts)
    if not wishes:
        raise UsageError("Move a slider first, to say what should change.")
    result = job.new_folder() / f"{source.stem}-edited.png"
    places = {"face": parts.typed(face), "box": parts.typed(box), "no_crop": no_crop}
    job.predict(FaceCommands(), result, source, attribute=wishes, **places)
    return [views.comparison(job, source, result, divider=20), views.downloads(result)]


def _draw(names: list[str], job: Job, seed: int | None, amounts: list[float]) -> list[str]:
    if seed is None:
        raise UsageError("Give a seed first, such as 0.")
    folder = job.new_folder()
    job.predict(FaceCommands(), folder, attribute=_assignments(names, amounts), seed=seed, count=_COUNT)
    faces = [path.rename(folder / f"face-{seed}-{n}.png") for n, path in enumerate(sorted(folder.iterdir()), 1)]
    pictures = (views.picture(face, face.stem) for face in faces)
    return [views.side_by_side(*pictures), views.downloads(*faces)]
