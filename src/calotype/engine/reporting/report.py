"""report.html: one self-contained page with a run's scores, previews, curves, networks and settings."""

import base64
from collections.abc import Callable, Iterable
from html import escape
from pathlib import Path
from typing import Any

from torch import nn

from calotype.atomic import write_text
from calotype.engine.contract.scorer import Scorer
from calotype.engine.reporting.curves import Chart, draw_chart, read_curves
from calotype.engine.reporting.model_summary import LayerSummary, summarise_layers
from calotype.engine.reporting.verdict import Meaning, best_step, meaning_of, verdict
from calotype.engine.storage.model_file import Header
from calotype.engine.storage.run_folder import RunFolder
from calotype.media.text.yaml_json import dump_yaml

_EARLIER_PREVIEWS = 3
_ABOUT_LOSSES = (
    "Training lowers these. Adversaries' losses only say which is ahead, so judge those runs by their scores."
)
_ABOUT_OPTIMISERS = "A gradient norm that keeps growing, or leaps, usually calls for a lower learning rate."

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1f2933; max-width: 1060px; margin: 2em auto; padding: 0 1em }
h1 { margin-bottom: 0; overflow-wrap: anywhere } h2 { margin-top: 1.8em; border-bottom: 1px solid #d9dee3 }
p, figcaption, small { color: #616e7c } img { max-width: 100% } figure { margin: 0 0 1em }
figure img { min-width: min(100%, 720px); image-rendering: pixelated }
table { border-collapse: collapse } td, th { padding: .25em .6em; text-align: right }
th:first-child { text-align: left; padding-left: 0 } tr + tr { border-top: 1px solid #d9dee3 }
pre { background: #f5f7fa; padding: 1em; overflow: auto } summary { cursor: pointer }
.verdict { color: inherit; font-size: 1.1em } .wide { overflow-x: auto } th small { display: block; font-weight: 400 }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(300px, 100%), 1fr)) }
.charts img { width: 100% } .blocks { overflow-wrap: anywhere }
@media (max-width: 480px) { table { font-size: 13px } td, th { padding: .25em } }
.blocks { display: flex; flex-wrap: wrap; gap: 6px; align-items: flex-start }
.block { border: 1px solid #b8c4d0; border-radius: 6px; padding: 3px 8px 6px; background: #7a99b815 }
.block small { display: block; font-size: 11px }
"""


def write_report(
    folder: RunFolder, header: Header, recipe: nn.Module, scorer: Scorer[Any] | None, start: dict[str, Any] | None
) -> None:
    """`start` is the validation of the model that a fine-tune began from."""
    title = escape(f"{header.recipe}: {folder.path.resolve().name}")
    curves = read_curves(folder.metrics, start)
    meanings = {metric: meaning_of(metric, scorer) for metric in curves.scores}
    best, judgement = 0, ""
    if scorer and header.validation and scorer.main_score in header.validation["scores"]:
        chart, meaning = curves.scores.get(scorer.main_score, {}), meaning_of(scorer.main_score, scorer)
        best = best_step(chart, meaning)
        judgement = _sentences(*verdict(scorer.main_score, chart, meaning, header.validation["step"]))
    sections = {
        "Did training help?": judgement,
        "Validation scores": _scores(header.validation, curves.scores, meanings, best),
        "Previews": _previews(folder.previews()),
        "Scores by step": _charts(curves.scores, lambda metric: str(meanings[metric]) or "score"),
        "Losses": _charts(curves.losses, lambda _: "loss", _ABOUT_LOSSES),
        "Optimisers": _charts(curves.optimisers, str, _ABOUT_OPTIMISERS),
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


def _sentences(first: str, *rest: str) -> str:
    return f'<p class="verdict"><strong>{escape(first)}</strong> {escape(" ".join(rest))}</p>'


def _scores(
    validation: dict[str, Any] | None, charts: dict[str, Chart], meanings: dict[str, Meaning], best: int
) -> str:
    if not (validation and validation["scores"]):
        return ""
    columns = {}
    for step in sorted({0, best} - {validation["step"]}):
        scores = {metric: chart.get("validation", {}).get(step) for metric, chart in charts.items()}
        if any(score is not None for score in scores.values()):
            columns[f"best, step {step:,}" if step else "starting model"] = scores
    columns |= {"model": validation["scores"]} | validation["baselines"]
    rows = ["<tr><th>" + "".join(f"<th>{escape(name)}" for name in columns)]
    for metric in validation["scores"]:
        cells = ("<td>" if (x := scores.get(metric)) is None else f"<td>{x:.4g}" for scores in columns.values())
        rows.append(f"<tr><th>{escape(metric)}<small>{escape(str(meanings.get(metric, '')))}</small>{''.join(cells)}")
    notes = "".join(f" {name}: {value}." for name, value in validation.items() if isinstance(value, str))
    note = f"The model is that of step {validation['step']:,}. Held-out samples: {validation['count']:,}.{notes}"
    if validation["baselines"]:
        note += " The columns after it are baselines: simple answers to compare it with."
    return f'<div class="wide" tabindex="0"><table>{"".join(rows)}</table></div><p>{escape(note)}</p>'


def _charts(charts: dict[str, Chart], quantity: Callable[[str], str], about: str = "") -> str:
    pictures = "".join(
        f'<img alt="{escape(name)} by step" src="{_inline(draw_chart(chart, name, quantity(name)), "svg+xml")}">'
        for name, chart in charts.items()
    )
    return pictures and f'<p>{about}</p><div class="charts">{pictures}</div>'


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
