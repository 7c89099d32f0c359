"""Blurred photos in, and a slider between before and after for each."""

from collections import Counter
from typing import Any

import gradio as gr

from calotype.media.files.progress import Stage
from calotype.media.video import is_video
from calotype.recipes.deblur.commands import DeblurCommands
from calotype.recipes.deblur.example import write_example
from calotype.recipes.deblur.prediction import DeblurModel
from calotype.restoration.restorer import MOST_STRENGTH
from calotype.web import parts, views
from calotype.web.jobs import Job, Upload
from calotype.web.panel import Panel

TITLE, TAB = "Remove motion blur", "Sharpen"
MODEL_TYPE = DeblurModel


def build(panel: Panel) -> None:
    fields = {
        "photos": parts.upload("Blurred photos or videos", several=True),
        "strength": gr.Slider(0, MOST_STRENGTH, 1, step=0.05, label="Strength"),
        "ensemble": gr.Checkbox(label="Average 8 flips and turns", info="A little better, and up to 8 times slower."),
    }
    panel.button("Deblur", _deblur, fields, example=write_example)


def _deblur(job: Job, photos: list[Upload] | None, **flags: Any) -> list[str]:
    sources, shown, results = job.files(photos, "a photo or a video"), [], []
    stems = Counter(source.stem for source in sources)
    for done, source in enumerate(sources):
        if len(sources) > 1:
            job.reach(Stage("Files", done, len(sources)))
        name = source.stem if stems[source.stem] == 1 else source.name
        result = job.new_folder() / f"{name}-sharp.{'mp4' if is_video(source) else 'png'}"
        with job.attempt():
            job.predict(DeblurCommands(), result, source, **flags)
            shown.append(views.video(job, result) if is_video(result) else views.comparison(job, source, result))
            shown.append(views.downloads(result))
            results.append(result)
    return [views.downloads(views.zipped(job, results, "sharp.zip")), *shown] if len(results) > 1 else shown
