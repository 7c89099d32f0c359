"""calotype demo: train a small model on bundled data."""

import logging
import shlex
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from shutil import which

from calotype.cli import options, tables
from calotype.engine.contract.registry import find_recipe, name_of, recipe_names
from calotype.engine.runtime.affinity import bind_threads

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser, words: Sequence[str]) -> None:
    options.add_recipe(parser, nargs="?", default="deblur")
    parser.add_argument("--out", type=Path, metavar="RUN", help="the run folder; default: a dated one under runs/")
    options.add_set(parser)
    options.add_runtime(parser)


def run(arguments: Namespace) -> None:
    bind_threads()
    from calotype.engine.step.evaluation import score_test_split
    from calotype.engine.storage.load_model import load
    from calotype.engine.storage.run_folder import RunFolder, dated_name
    from calotype.engine.training.api import run_request
    from calotype.engine.training.demo import demo_data
    from calotype.engine.training.request import Request
    from calotype.media.images import write_image

    recipe, layers = find_recipe(arguments.recipe), options.assignments(arguments)
    folder = RunFolder(arguments.out or Path("runs", dated_name(f"demo-{name_of(recipe)}")))
    runtime = {"device": arguments.device, "precision": arguments.precision}
    demo = demo_data(recipe, folder)
    log.info("%s", demo.about)
    preset = "demo" if "demo" in recipe.presets else "small"
    run_request(Request(arguments.recipe, str(demo.data), str(folder.path), preset, layers, processes=1, **runtime))
    trained = load(folder.path, recipe=recipe, **runtime)
    if recipe.scorer_type:
        scores = score_test_split(recipe, trained, demo.data)
        print()
        tables.print_scores(scores.as_json(), "Scores on data that the model never saw")
    print(f"\n{demo.about}\n\nOpen the report: {folder.report.resolve()}")
    if (picture := recipe.demo_picture(trained)) is not None:
        write_image(folder.path / "result.png", picture)
        print(f"Open the result: {folder.path.resolve() / 'result.png'}")
    print("\nNext, try:")
    model, program = str(folder.path), _program()
    for words in (
        ["predict", arguments.recipe, *demo.predict, "--model", model, "--out", str(folder.path / demo.out)],
        ["info", model] if arguments.recipe in recipe_names() else ["info", model, "--recipe", arguments.recipe],
        ["train", arguments.recipe, "--data", "YOUR_DATA"],
    ):
        print(f"  {shlex.join([program, *words])}")


def _program() -> str:
    """How to call calotype again: `make demo` leaves it off the PATH."""
    return sys.argv[0] if Path(sys.argv[0]).stem == "calotype" and not which("calotype") else "calotype"
