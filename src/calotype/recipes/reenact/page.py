"""A source and a driving video in; the source, moving like the driver, out."""

from pathlib import Path
from typing import Any

import gradio as gr

from calotype.media.video import is_video
from calotype.recipes.reenact.commands import ReenactCommands
from calotype.recipes.reenact.example import write_example
from calotype.recipes.reenact.footage import is_animation
from calotype.recipes.reenact.modes import GREATEST_STRENGTH, MODES
from calotype.recipes.reenact.prediction import ReenactModel
from calotype.web import parts, views
from calotype.web.jobs import Job, Upload
from calotype.web.panel import Panel

TITLE, TAB = "Give a portrait another's motion", "Animate"
MODEL_TYPE = ReenactModel

_WEBCAM = """<button class="plain-button">Or record the driver with the webcam</button>
<video hidden autoplay muted playsinline></video><p role="alert"></p>"""


def build(panel: Panel) -> None:
    fields: dict[str, Any] = {"source": parts.upload("Portrait"), "driving": parts.upload("Driver", elem_id="driving")}
    parts.script(Path(__file__).with_name("webcam.js"), _WEBCAM)
    parts.hint("The portrait takes the driver's expression and pose. Each may be a picture or a video.")
    with gr.Accordion("How it moves", open=False):
        fields["mode"] = gr.Radio(MODES, value="both", label="Transfer")
        fields["relative"] = gr.Checkbox(label="Relative", info="Only the driver's change since its first frame.")
        for part in ("expression", "pose"):
            label = f"{part.capitalize()} strength"
            fields[f"{part}_strength"] = gr.Slider(0, GREATEST_STRENGTH, 1, step=0.05, label=label)
    with gr.Accordion("Where the faces are", open=False):
        fields["no_crop"] = gr.Checkbox(label="Both are already cropped")
        for prefix, name in (("", "portrait"), ("driving_", "driver")):
            fields[f"{prefix}face"] = parts.face_number(f"Which face of the {name}")
            fields[f"{prefix}box"] = parts.head_box(f"Head in the {name}")
    panel.button("Reenact", _reenact, fields, example=write_example)
    parts.hint(parts.SYNTHETIC_NOTICE)


def _reenact(job: Job, source: Upload | None, driving: Upload | None, **flags: Any) -> list[str]:
    portrait, driver = job.file(source, "a portrait"), job.file(driving, "a driver")
    moving = any(is_video(path) or is_animation(path) for path in (portrait, driver))
    result = job.new_folder() / f"{portrait.stem}-reenacted.{'mp4' if moving else 'png'}"
    flags = {name: parts.typed(value) if isinstance(value, str) else value for name, value in flags.items()}
    job.predict(ReenactCommands(), result, source=portrait, driving=driver, **flags)
    return [views.video(job, result) if moving else views.comparison(job, portrait, result), views.downloads(result)]
