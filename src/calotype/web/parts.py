"""The parts that pages share."""

from collections.abc import Callable, Sequence
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr

from calotype.media.images import read_picture, write_picture
from calotype.web.jobs import Job, JobRunner

HEIGHT = 480
SYNTHETIC_NOTICE = "Results are marked as synthetic in their metadata. Use a person's face only with their consent."

Shown = dict[Any, Any]
"""A value for each of the views that a job fills."""


def upload(label: str, name: str, *, several: bool = False) -> gr.File:
    """A plain file field: Gradio's image and video fields would decode and re-encode what they are given."""
    return gr.File(
        label=label,
        file_count="multiple" if several else "single",
        height=140 if several else 100,
        elem_id=name,
        elem_classes="upload",
    )


def face_number(label: str) -> gr.Textbox:
    return gr.Textbox(label=label, placeholder="the largest", max_lines=1)


def typed(text: str | None) -> str | None:
    """A text field's value as a flag's, which is left out if the field is empty."""
    return (text or "").strip() or None


def hint(text: str) -> None:
    gr.HTML(f'<p class="hint">{escape(text)}</p>', padding=False)


def picture(label: str, name: str, *, height: int = HEIGHT, hidden: bool = False) -> gr.Image:
    return gr.Image(
        label=label,
        height=height,
        interactive=False,
        visible=not hidden,
        buttons=["fullscreen"],
        elem_id=name,
        elem_classes="picture",
    )


def comparison(*, hidden: bool = False) -> gr.ImageSlider:
    return gr.ImageSlider(
        label="Before and after",
        height=HEIGHT,
        max_height=HEIGHT,
        interactive=False,
        visible=not hidden,
        buttons=["fullscreen"],
        elem_id="comparison",
    )


def video(*, hidden: bool = False) -> gr.Video:
    return gr.Video(
        label="Result", height=HEIGHT, interactive=False, visible=not hidden, loop=True, buttons=[], elem_id="video"
    )


def before_and_after(job: Job, source: Path, result: Path) -> tuple[str, str]:
    """The source as calotype reads it, which a browser may not be able to do, and the result's own file."""
    before = job.new_folder() / "before.png"
    write_picture(before, read_picture(source))
    return str(before), str(result)


class Results:
    """The column of results: messages, the views made inside this block, and the files to download."""

    def __init__(self, runner: JobRunner) -> None:
        self._runner = runner

    def __enter__(self) -> "Results":
        self._column = gr.Column(scale=2)
        self._column.__enter__()  # type: ignore[no-untyped-call]
        self._messages = gr.HTML(visible=False, elem_id="messages", padding=False)
        return self

    def __exit__(self, *failure: Any) -> None:
        self.downloads = gr.File(label="Download", interactive=False, visible=False, elem_id="downloads")
        self._column.__exit__(*failure)

    def fill(self, triggers: Sequence[Any], work: Callable[..., Shown], inputs: list[Any], views: list[Any]) -> None:
        """On each trigger, call `work(job, *inputs)`. Views that it leaves out are hidden, so nothing stale stays."""
        outputs = [*views, self.downloads]

        def run(*values: Any) -> Shown:
            shown: Shown = {views[0]: None}  # After a failure, the next job needs a place to show its progress.
            with self._runner.job() as job:
                shown = work(job, *values)
            messages = _messages_of(job)
            updates = {each: gr.update(value=shown.get(each), visible=each in shown) for each in outputs}
            return updates | {self._messages: gr.update(value=messages, visible=bool(messages))}

        gr.on(
            triggers,
            run,
            inputs,
            [self._messages, *outputs],
            preprocess=False,  # Keeps each upload's original name.
            trigger_mode="always_last",
            concurrency_id="model",
            show_progress_on=views,
            api_visibility="undocumented",
        )


def _messages_of(job: Job) -> str:
    alert = f'<p role="alert">{escape(job.error)}</p>' if job.error else ""
    notes = [f'<p role="status">{escape(note)}</p>' for note in job.notes if note not in job.error]
    return alert + "".join(notes)
