"""report.html: one self-contained page with a run's scores, previews, curves, networks and settings."""

import base64
from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import Any

from torch import nn

from calotype.atomic import write_text
from calotype.engine.reporting.curves import draw_curves, read_curves
from calotype.engine.reporting.model_summary import LayerSummary, summarise_layers
from calotype.engine.storage.model_file import Header
from calotype.engine.storage.run_folder import RunFolder
from calotype.media.text.yaml_json import dump_yaml

_EARLIER_PREVIEWS = 3

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1f2933; max-width: 1060px; margin: 2em auto; padding: 0 1em }
h1 { margin-bottom: 0 } h2 { margin-top: 1.8em; border-bottom: 1px solid #d9dee3 }
p, figcaption, small { color: #616e7c } img { max-width: 100% } figure { margin: 0 0 1em }
figure img { min-width: min(100%, 720px); image-rendering: pixelated }
table { border-collapse: collapse } td, th { padding: .25em .9em; text-align: right }
th:first-child { text-align: left; padding-left: 0 } tr + tr { border-top: 1px solid #d9dee3 }
pre { background: #f5f7fa; padding: 1em; overflow: auto } summary { cursor: pointer }
.blocks { display: flex; flex-wrap: wrap; gap: 6px; align-items: flex-start }
.block { border: 1px solid #b8c4d0; border-radius: 6px; padding: 3px 8px 6px; background: #7a99b815 }
.block small { display: block; font-size: 11px }
"""


def write_report(folder: RunFolder, header: Header, recipe: nn.Module) -> None:
    title = escape(f"{header.recipe}: {folder.path.resolve().name}")
    charts = read_curves(folder.metrics)
    sections = {
        "Validation scores": _scores(header.validation),
        "Previews": _previews(folder.previews()),
        "Curves": charts and f'<img alt="Scores and losses by step" src="{_inline(draw_curves(charts), "svg+xml")}">',
        "Networks": _diagram(summarise_layers(recipe, depth=4)),
        "Settings": f"<pre>{escape(dump_yaml(header.settings))}</pre>",
    }
    body = "\n".join(f"<h2>{heading}</h2>\n{content}" for heading, content in sections.items() if content)
    write_text(
        folder.report,
        f'<!doctype html>\n<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f"<title>{title}</title><style>{_STYLE}</style>\n<h1>{title}</h1>\n"
        f"<p>Step {header.step:,}. Weights: {escape(header.origin)}.</p>\n{body}\n</html>\n",
    )


def _scores(validation: dict[str, Any] | None) -> str:
    if not (validation and validation["scores"]):
        return ""
    columns = {"model": validation["scores"]} | validation["baselines"]
    rows = ["<tr><th>" + "".join(f"<th>{escape(name)}" for name in columns)]
    for metric in validation["scores"]:
        cells = (scores.get(metric) for scores in columns.values())
        rows.append(f"<tr><th>{escape(metric)}" + "".join("<td>" if x is None else f"<td>{x:.4g}" for x in cells))
    notes = "".join(f" {name}: {value}." for name, value in validation.items() if isinstance(value, str))
    note = f"At step {validation['step']:,}, beside the baselines. Held-out samples: {validation['count']:,}.{notes}"
    return f"<table>{''.join(rows)}</table><p>{escape(note)}</p>"


def _previews(by_step: dict[int, list[Path]]) -> str:
    if not by_step:
        return ""
    *earlier, latest = sorted(by_step)
    shown = earlier[:: len(earlier) // _EARLIER_PREVIEWS + 1]
    folded = (f"<details><summary>Step {step:,}</summary>{_figures(by_step[step])}</details>" for step in shown)
    return _figures(by_step[latest]) + "".join(folded)


def _figures(paths: list[Path]) -> str:
    return "".join(
        f'<figure><img alt="{escape(path.stem)}" src="{_inline(path.read_bytes(), "png")}">'
        f"<figcaption>{escape(path.stem.split('-', 2)[2].replace('-', ', '))}</figcaption></figure>"
        for path in paths
        if path.suffix == ".png"
    )


def _diagram(blocks: Iterable[LayerSummary]) -> str:
    boxes = "".join(
        f'<div class="block">{escape(block.name)}<small>{escape(block.kind)}, {block.parameters:,}</small>'
        f"{_diagram(block.parts)}</div>"
        for block in blocks
    )
    return boxes and f'<div class="blocks">{boxes}</div>'


def _inline(picture: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"
