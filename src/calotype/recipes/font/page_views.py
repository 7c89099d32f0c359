"""What only the font page shows: the glyphs that were read, and a pad to type on."""

import base64
import unicodedata
from collections.abc import Mapping
from html import escape
from pathlib import Path

from fontTools.ttLib import TTFont

from calotype.recipes.font.glyphs.folders import png_bytes
from calotype.recipes.font.glyphs.rendering import Glyph, is_wide
from calotype.web import views

_SAMPLE = "The quick brown fox jumps over the lazy dog. 0123456789"
_WIDE_IN_SAMPLE = 24
_STYLE = """<style>
.glyphs { display: grid; grid-template-columns: repeat(auto-fill, minmax(64px, 1fr)); gap: .4rem }
.glyphs label { text-align: center; cursor: pointer }
.glyphs img { width: 100%; margin: 0 !important; border: 1px solid #d6d3d1; border-radius: 6px }
.glyphs input { appearance: auto; accent-color: #0f766e }
.glyphs label:has(input:not(:checked)) img { opacity: .25 }
#pad { width: 100%; padding: .5rem; font-size: 2.4rem; color: black; background: white; border: 1px solid #a8a29e }
</style>"""


def checklist(glyphs: Mapping[str, Glyph], dropped: str) -> str:
    cells = (
        f'<label><img alt="" src="data:image/png;base64,{base64.b64encode(png_bytes(glyph.pixels)).decode()}">'
        f'<input type="checkbox" value="{escape(character)}"{"" if character in dropped else " checked"}> '
        f"{escape(character)}</label>"
        for character, glyph in glyphs.items()
    )
    advice = "Untick any glyph that was read badly. The model will draw it in your style instead."
    return f'{_STYLE}<p>{advice}</p><div class="glyphs">{"".join(cells)}</div>'


def type_pad(font: Path, text: str) -> str:
    known = "".join(map(chr, TTFont(font).getBestCmap()))
    if not text:
        wide = "".join(each for each in known if is_wide(each) and unicodedata.category(each) == "Lo")
        text = "".join(each for each in _SAMPLE if each in known) + wide[:: len(wide) // _WIDE_IN_SAMPLE + 1]
    lacking = "".join(dict.fromkeys(each for each in "".join(text.split()) if each not in known))
    family = f"font-{font.parent.name}"  # The browser would keep an earlier font of the same name.
    return f"""{_STYLE}<style>@font-face {{ font-family: {family}; src: url("{views.address(font)}") }}</style>
<label for="pad">Type in your font</label>
<textarea id="pad" rows="3" spellcheck="false" style="font-family: {family}, sans-serif" data-known="{escape(known)}">
{escape(text)}</textarea><p id="lacking" role="status">{escape(lacking and f"The font lacks: {lacking}")}</p>
<details><summary>It has {len(known):,} characters</summary>
<p style="word-break: break-all">{escape(known)}</p></details>"""
