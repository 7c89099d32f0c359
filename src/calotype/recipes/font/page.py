"""References and text in; that text in the new font, and the font itself, out."""

import io
import unicodedata
from functools import partial
from pathlib import Path

import gradio as gr
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from calotype.errors import UsageError
from calotype.media.files.finding import FONT_SUFFIXES
from calotype.media.images import write_image
from calotype.recipes.font.commands import FontCommands
from calotype.recipes.font.networks import KINDS
from calotype.recipes.font.prediction import FontModel
from calotype.web import parts
from calotype.web.jobs import Job, JobRunner, Upload

TITLE = "Draw a font from a few glyphs"
MODEL_TYPE = FontModel

_LONGEST_TEXT = 300
_SIZE, _LINE, _WIDTH, _MARGIN = 96, 132, 1400, 80


def build(runner: JobRunner) -> None:
    with gr.Row():
        with gr.Column():
            references = parts.upload("Your glyphs, or one font", "references", several=True)
            parts.hint("Give photos of filled sheets, or name each picture after its character: A.png, U+5B57.png.")
            text = gr.Textbox(label="Text", lines=2, max_length=_LONGEST_TEXT, elem_id="text")
            name = gr.Textbox("My Font", label="Font name", max_lines=1, elem_id="name")
            has_content = runner.model.facts.get("_content") or KINDS[runner.model.settings.network.kind].is_fitted
            with gr.Accordion("Content font (--content)", open=not has_content):
                content = parts.upload("The plain font to start from", "content")
            some = gr.Button("Draw the text", variant="primary")
            every = gr.Button("Draw the whole font")
        with parts.Results(runner) as results:
            view = parts.picture("Set in the new font", "result")

    def run(
        job: Job, references: list[Upload] | None, content: Upload | None, text: str, name: str, *, whole: bool
    ) -> parts.Shown:
        own = _references(job.files(references, "your glyphs"))
        text = unicodedata.normalize("NFC", text or "").strip()
        if len(text) > _LONGEST_TEXT or not (text or whole):
            raise UsageError(f"Type a text of 1 to {_LONGEST_TEXT} characters, or draw the whole font.")
        folder = job.new_folder()
        stem = "".join(filter(str.isalnum, name or ""))[:40] or "font"
        font, shown = folder / f"{stem}{'' if whole else '-subset'}.ttf", folder / "text.png"
        job.predict(
            FontCommands(),
            font,
            references=own,
            content=content and job.file(content, "a content font"),
            text=None if whole else text,
            name=name,
            specimen=None if text else shown,
        )
        if text:
            write_image(shown, typeset(font.read_bytes(), text))
        return {view: str(shown), results.downloads: str(font)}

    for button, whole in ((some, False), (every, True)):
        results.fill([button.click], partial(run, whole=whole), [references, content, text, name], [view])


def _references(files: list[Path]) -> Path:
    fonts = [path for path in files if path.suffix.lower() in FONT_SUFFIXES]
    if fonts and len(files) > 1:
        raise UsageError(f"{fonts[0]} is a font, so it must come alone. Give one font, or pictures of glyphs.")
    return fonts[0] if fonts else files[0].parent


def typeset(font: bytes, text: str) -> np.ndarray:
    """Black on white, in lines that break at a space where there is one."""
    face = ImageFont.FreeTypeFont(io.BytesIO(font), _SIZE, layout_engine=ImageFont.Layout.BASIC)
    lines = []
    for rest in text.expandtabs().splitlines():
        while face.getlength(rest) > _WIDTH and len(rest) > 1:
            fitting = next(end for end in range(1, len(rest)) if face.getlength(rest[: end + 1]) > _WIDTH)
            cut = rest.rfind(" ", 0, fitting + 1) + 1 or fitting
            lines.append(rest[:cut])
            rest = rest[cut:]
        lines.append(rest)
    page = Image.new("L", (_WIDTH + 2 * _MARGIN, len(lines) * _LINE + 2 * _MARGIN), "white")
    for number, line in enumerate(lines):
        ImageDraw.Draw(page).text((_MARGIN, _MARGIN + _SIZE + number * _LINE), line, "black", face, "ls")
    return np.asarray(page)
