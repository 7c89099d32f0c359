"""The page of any other recipe: its fields, and whatever its `predict` writes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import gradio as gr

from calotype.engine.contract.commands import Page
from calotype.errors import CalotypeError, UsageError
from calotype.media.video import is_video
from calotype.web import parts, views
from calotype.web.jobs import Job
from calotype.web.panel import Panel

_SHOWN_PICTURES = {".png", ".jpg", ".jpeg", ".webp", ".avif", ".gif"}
_SHOWN_VIDEOS = {".mp4", ".webm"}
_INPUTS = "positional inputs"  # No flag has a space in its name.


class _Fields(Page):
    def __init__(self, panel: Panel) -> None:
        self.model, self._panel = panel.served.load(), panel
        self.has_button = False

    def upload(self, label: str, *, several: bool = False) -> gr.File:
        return parts.upload(label, several=several)

    def button(self, label: str, /, *inputs: Any, out_suffix: str | None = None, **flags: Any) -> None:
        def work(job: Job, /, **values: Any) -> list[str]:
            words = []
            for field, value in zip(inputs, values.pop(_INPUTS), strict=True):
                if (argument := _argument(job, field, value)) is None:
                    raise UsageError(f"Fill in “{field.label}” first.")
                words += argument if isinstance(argument, list) else [argument]
            out = job.new_folder() / _result_name(words, out_suffix)
            given = {name: _argument(job, flags[name], value) for name, value in values.items()}
            job.predict(self._panel.served.commands, out, *words, **given)
            return _views_of(job, sorted(path for path in out.parent.rglob("*") if path.is_file()))

        self._panel.button(label, work, {_INPUTS: list(inputs), **flags})
        self.has_button = True


def build(lay_out: Callable[[Page], None], panel: Panel) -> None:
    fields = _Fields(panel)
    lay_out(fields)
    if not fields.has_button:
        owner = type(panel.served.commands).__name__
        raise CalotypeError(f"{owner}.build_page adds no button. End it with `page.button(...)`.")


def _result_name(inputs: list[Any], suffix: str | None) -> str:
    source = next((each for each in inputs if isinstance(each, Path)), None)
    usual_suffix = ".mp4" if source and is_video(source) else ".png"
    return (f"{source.stem}-result" if source else "result") + (usual_suffix if suffix is None else suffix)


def _views_of(job: Job, written: list[Path]) -> list[str]:
    pictures = [views.picture(path, path.name) for path in written if path.suffix.lower() in _SHOWN_PICTURES]
    videos = [views.video(job, path) for path in written if path.suffix.lower() in _SHOWN_VIDEOS][:1]
    return [views.side_by_side(*pictures), *videos, views.downloads(*written)]


def _argument(job: Job, field: Any, value: Any) -> Any:
    """A field's value as the command line would have it. An empty one is None."""
    if value in (None, "", []):
        return None
    if isinstance(field, gr.File):
        return job.files(value if isinstance(value, list) else [value], "a file")
    return value
