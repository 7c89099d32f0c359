"""Sheets to print; then their photos in, and the new font out, to type in and to install."""

import unicodedata
from functools import partial
from pathlib import Path
from shutil import copyfile
from typing import Any

import gradio as gr

from calotype.errors import CalotypeError, UsageError
from calotype.media.files.finding import FONT_SUFFIXES
from calotype.recipes.font import page_views
from calotype.recipes.font.commands import FontCommands
from calotype.recipes.font.content import PackedGlyphs
from calotype.recipes.font.glyphs.characters import choose_characters
from calotype.recipes.font.networks import KINDS
from calotype.recipes.font.painting.faces import ContentFace
from calotype.recipes.font.prediction import FontModel
from calotype.recipes.font.references import open_references
from calotype.recipes.font.sheets.template import write_template
from calotype.web import parts, views
from calotype.web.jobs import Job, Upload
from calotype.web.panel import Panel

TITLE, TAB = "Draw a font from a few glyphs", "Font"
MODEL_TYPE = FontModel

_LONGEST_TEXT = 300
_THUMBNAIL = 128
_SHEETS = {"Latin": "latin", "Chinese": "gb2312-1", "Japanese": "jis-1", "Korean": "hangul"}
_DRAWN_BY_DEFAULT = (
    "It draws Latin and punctuation; Chinese (GB 2312) and Japanese (JIS level 1) if you give an ideograph or kana; "
    "and Korean if you give Hangul. Latin takes a minute or two, and the others several times as long."
)


def build(panel: Panel) -> None:
    with gr.Accordion("Sheets to print and write on", open=False):
        script = gr.Radio(list(_SHEETS), value="Latin", label="Script")
        panel.button("Make the sheets", _sheets, {"script": script}, primary=False)
    references = parts.upload("Your glyphs", several=True)
    parts.hint("Give photos of filled sheets, one font, or pictures named after their characters: A.png, U+5B57.png.")
    drop = gr.Textbox(label="Glyphs to drop", max_lines=1, elem_id="dropped")
    panel.button("Check my glyphs", _check, {"references": references, "drop": drop}, primary=False, live=["drop"])
    fields = {"references": references, "drop": drop, "name": gr.Textbox("My Font", label="Font name", max_lines=1)}
    fields["text"] = gr.Textbox(label="Text", placeholder="Optional", max_length=_LONGEST_TEXT)
    is_fitted, packed = KINDS[panel.served.settings.network.kind].is_fitted, panel.served.facts.get("_content")
    with gr.Accordion("The plain font to start from", open=not (is_fitted or packed)):
        if packed and not is_fitted:
            known = PackedGlyphs(packed, {}).characters
            gr.Textbox(
                "".join(known), label=f"The model's own has {len(known):,} characters", max_lines=4, interactive=False
            )
        fields["content"] = parts.upload("Content")
    panel.button("Draw the whole font", partial(_draw, whole=True), fields, example=write_example)
    panel.button("Draw only the text", partial(_draw, whole=False), fields, primary=False)
    if is_fitted:
        parts.hint(_DRAWN_BY_DEFAULT)
    parts.script(Path(__file__).with_name("page.js"))


def write_example(folder: Path) -> dict[str, Any]:
    return {"references": [copyfile(Path(__file__).with_name("example.jpg"), folder / "sheet.jpg")]}


def _sheets(job: Job, script: str) -> list[str]:
    sheets = job.new_folder() / f"{script}-sheets.pdf"
    pages = write_template(choose_characters(_SHEETS[script]), sheets, None, overwrite=False)
    which = "it" if len(pages) < 3 else f"the first of its {len(pages)} pages, or more for a closer likeness"
    job.note(f"Print {which}, and write with a dark pen. Photograph each page whole, and add the photos here.")
    return [views.downloads(sheets)]


def _check(job: Job, references: list[Upload] | None, drop: str) -> list[str]:
    path = _references(job, references)
    if path.is_file():
        raise UsageError("A font needs no checking: its glyphs stay as they are.")
    own, faults = open_references(path, ContentFace("sans"))
    damaged: dict[str, str] = {}
    glyphs = own.read([name for name in own.characters if len(name) == 1], _THUMBNAIL, damaged)
    for fault in (*faults, *damaged.values()):
        job.note(fault)
    if not glyphs:
        raise CalotypeError("No glyph was read. Give whole photos of the sheets, or pictures named as A.png is.")
    return [page_views.checklist(glyphs, drop or "")]


def _draw(
    job: Job, references: list[Upload] | None, content: Upload | None, text: str, name: str, drop: str, *, whole: bool
) -> list[str]:
    own, text = _references(job, references), unicodedata.normalize("NFC", text or "").strip()
    if len(text) > _LONGEST_TEXT or not (text or whole):
        raise UsageError(f"Type a text of 1 to {_LONGEST_TEXT} characters, or draw the whole font.")
    name = name if whole else f"{name} Sample"  # So that both can be installed.
    folder, stem = job.new_folder(), "".join(filter(str.isalnum, name))[:60] or "font"
    font, specimen = folder / f"{stem}.ttf", folder / "specimen.png"
    flags = {"content": content and job.file(content, "a content font"), "text": None if whole else text}
    with job.attempt():  # A damaged picture is reported after the font has been written without it.
        job.predict(FontCommands(), font, references=own, name=name, drop=drop, specimen=specimen, **flags)
    if not specimen.exists():
        return []
    caption = "Your own glyphs are blue, and the model's are black."
    return [page_views.type_pad(font, text), views.downloads(font), views.picture(specimen, caption)]


def _references(job: Job, uploads: list[Upload] | None) -> Path:
    files = job.files(uploads, "your glyphs")
    fonts = [path for path in files if path.suffix.lower() in FONT_SUFFIXES]
    if fonts and len(files) > 1:
        raise UsageError(f"{fonts[0]} is a font, so it must come alone. Give one font, or pictures of glyphs.")
    return fonts[0] if fonts else files[0].parent
