"""The page of any other recipe: its fields on the left, and whatever its `predict` writes on the right."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import gradio as gr

from calotype.engine.contract.commands import Commands, Page
from calotype.errors import CalotypeError, UsageError
from calotype.media.video import is_video
from calotype.web import parts
from calotype.web.jobs import Job, JobRunner

_SHOWN_PICTURES = {".png", ".jpg", ".jpeg", ".webp", ".avif", ".gif"}
_SHOWN_VIDEOS = {".mp4", ".webm"}


class _Action(NamedTuple):
    button: gr.Button
    inputs: tuple[Any, ...]
    flags: dict[str, Any]
    suffix: str | None


class _Fields(Page):
    def __init__(self, model: Any) -> None:
        self.model = model
        self.actions: list[_Action] = []

    def upload(self, label: str, *, several: bool = False) -> gr.File:
        return parts.upload(label, re.sub(r"\W+", "-", label.lower()), several=several)

    def button(self, label: str, /, *inputs: Any, out_suffix: str | None = None, **flags: Any) -> None:
        self.actions.append(_Action(gr.Button(label, variant="primary"), inputs, flags, out_suffix))


def build(commands: Commands, lay_out: Callable[[Page], None], runner: JobRunner) -> None:
    fields = _Fields(runner.model)
    with gr.Row():
        with gr.Column():
            lay_out(fields)
        with parts.Results(runner) as results:
            picture, video = parts.picture("Result", "result"), parts.video(hidden=True)
            gallery = gr.Gallery(label="Results", columns=3, interactive=False, visible=False, elem_id="gallery")
    if not fields.actions:
        raise CalotypeError(f"{type(commands).__name__}.build_page adds no button. End it with `page.button(...)`.")

    def run(action: _Action, job: Job, *values: Any) -> parts.Shown:
        written = _predict(commands, action, job, values)
        shown: parts.Shown = {results.downloads: [str(path) for path in written]}
        pictures = [str(path) for path in written if path.suffix.lower() in _SHOWN_PICTURES]
        videos = [str(path) for path in written if path.suffix.lower() in _SHOWN_VIDEOS]
        if pictures:
            shown |= {picture: pictures[0]} if len(pictures) == 1 else {gallery: pictures}
        return shown | ({video: videos[0]} if videos else {})

    for action in fields.actions:
        inputs = [*action.inputs, *action.flags.values()]
        results.fill([action.button.click], partial(run, action), inputs, [picture, video, gallery])


def _predict(commands: Commands, action: _Action, job: Job, values: tuple[Any, ...]) -> list[Path]:
    """Return the files that `predict` wrote."""
    remaining, inputs = iter(values), []
    for field in action.inputs:
        argument = _argument(job, field, next(remaining))
        if argument is None:
            raise UsageError(f"Fill in “{field.label}” first.")
        inputs += argument if isinstance(argument, list) else [argument]
    flags = {name: _argument(job, field, next(remaining)) for name, field in action.flags.items()}
    source = next((each for each in inputs if isinstance(each, Path)), None)
    usual_suffix = ".mp4" if source and is_video(source) else ".png"
    name = f"{source.stem}-result" if source else "result"
    folder = job.new_folder()
    out = folder / (name + (usual_suffix if action.suffix is None else action.suffix))
    job.predict(commands, out, *inputs, **flags)
    return sorted(path for path in folder.rglob("*") if path.is_file())


def _argument(job: Job, field: Any, value: Any) -> Any:
    """A field's value as the command line would have it. An empty one is None."""
    if value in (None, "", []):
        return None
    if isinstance(field, gr.File):
        return job.files(value if isinstance(value, list) else [value], "a file")
    return value
