"""Draw docs/pictures/RECIPE-published.jpg, a run's curves and results: python scripts/published_picture.py RUN

The run is one of examples/published. The pictures are scikit-image's, or glyphs of the run's held-out fonts.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib.figure import Figure

import calotype
from calotype.engine.contract.registry import find_recipe
from calotype.engine.reporting.curves import plot, read_curves
from calotype.engine.reporting.verdict import meaning_of
from calotype.media.faces.boxes import resize
from calotype.media.video import VideoReader
from calotype.recipes.deblur.example import shaken_photos
from calotype.recipes.depth.augmentation import draw_points
from calotype.recipes.depth.demo import motorcycle
from calotype.recipes.depth.pictures import colour_depth
from calotype.recipes.depth.scoring import fill_linear
from calotype.recipes.font.glyphs.folders import FolderGlyphs
from calotype.recipes.reenact.demo import make_demo

PICTURES = Path(__file__).resolve().parents[1] / "docs/pictures"
TEXT = "林海道高"


def deblur(model, _):
    photo = shaken_photos()["astronaut"]
    return {"Shaken": photo[:240, 90:410], "Result": model.predict(photo)[:240, 90:410]}


def depth(model, _):
    colour, truth = (each[::2, ::2] for each in motorcycle())
    sparse = draw_points(truth, model.settings.points_for(truth.size), np.random.default_rng(0)).astype(np.float32)
    maps = {"Linear interpolation": fill_linear(sparse), "Result": model.predict(colour, sparse), "Truth": truth}
    return {name: colour_depth(each, truth) for name, each in maps.items()}


def font(model, data):
    real, drawn, size = [], [], model.settings.size
    for name in json.loads((data / "manifest.json").read_text())["unseen_fonts"]:
        glyphs = FolderGlyphs(data / "glyphs" / name)
        references = {each: glyphs.pictures[each] for each in (data / "references.txt").read_text() if each in glyphs}
        real.append(np.hstack([glyph.pixels for glyph in glyphs.read(TEXT, size, {}).values()]))
        drawn.append(np.hstack(list(model.predict(references, TEXT).values())))
    return {"Held-out fonts": np.vstack(real), "Result": np.vstack(drawn)}


def face(model, _):
    faces = list(model.draw(seed=0, count=48))
    return {"The first 48 faces of seed 0": np.vstack([np.hstack(faces[row::3]) for row in range(3)])}


def reenact(model, _):
    with TemporaryDirectory() as folder, VideoReader(make_demo(Path(folder)).data / "test/astronaut#0.mp4") as video:
        frames = np.stack([resize(frame.pixels, model.settings.size, model.settings.size) for frame in video])[::2]
    rows = np.hstack(list(frames)), np.hstack(list(model.predict(frames[0], frames)))
    return {"A made-up clip, and below it its first frame driven by it": np.vstack(rows)}


if __name__ == "__main__":
    run = Path(sys.argv[1])
    provenance = json.loads((run / "provenance.json").read_text())
    recipe, curves = provenance["recipe"], read_curves(run / "metrics.jsonl")
    scorer = find_recipe(recipe).scorer_type
    figure = Figure(figsize=(10, 6), layout="constrained")
    top, bottom = figure.subfigures(2)
    charts = {scorer.main_score: (curves.scores[scorer.main_score], str(meaning_of(scorer.main_score, scorer)))}
    totals = [name for name in curves.losses if "/" not in name] or list(curves.losses)
    charts |= {name: (curves.losses[name], "loss") for name in sorted(totals, reverse=True)[:2]}
    for axes, (title, (chart, quantity)) in zip(top.subplots(1, len(charts)), charts.items(), strict=True):
        plot(axes, chart, title, quantity)
    results = globals()[recipe](calotype.load(run, precision="fp32"), Path(provenance["data"]))
    for axes, (title, pixels) in zip(bottom.subplots(1, len(results), squeeze=False)[0], results.items(), strict=True):
        axes.imshow(pixels, "gray", vmin=0, vmax=255)
        axes.set_title(title, fontsize=11)
        axes.axis("off")
    figure.savefig(PICTURES / f"{recipe}-published.jpg", pil_kwargs={"quality": 85})
