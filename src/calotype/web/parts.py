"""The fields that pages share."""

from html import escape
from pathlib import Path

import gradio as gr

SYNTHETIC_NOTICE = "Results are marked as synthetic in their metadata. Use a person's face only with their consent."


def upload(label: str, *, several: bool = False, elem_id: str | None = None) -> gr.File:
    """A plain file field: Gradio's image and video fields would decode and re-encode what they are given."""
    return gr.File(
        label=label, file_count="multiple" if several else "single", height=110, elem_id=elem_id, elem_classes="upload"
    )


def face_number(label: str, info: str = "Counted from 1 on the left.") -> gr.Textbox:
    return gr.Textbox(label=label, info=info, placeholder="the largest", max_lines=1)


def head_box(label: str) -> gr.Textbox:
    return gr.Textbox(label=label, placeholder="LEFT,TOP,SIDE in pixels", max_lines=1)


def typed(text: str | None) -> str | None:
    """A text field's value as a flag's, which is left out if the field is empty."""
    return (text or "").strip() or None


def hint(text: str) -> None:
    gr.HTML(f'<p class="hint">{escape(text)}</p>')


def script(path: Path, html: str = "") -> None:
    """Run a JavaScript file once. It knows `html`, which is shown here, as its `element`."""
    gr.HTML(html, js_on_load=path.read_text("utf-8"), elem_classes=[] if html else "unseen")
