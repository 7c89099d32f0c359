"""Names, arguments, flags and settings keys are kept for good. public_surface.txt only ever grows.

`python -m tests.test_public_surface` adds what is new to it.
"""

import inspect
import runpy
from pathlib import Path

import calotype
from calotype.cli import COMMANDS, build_parser
from calotype.engine.config.resolve import flatten
from calotype.engine.contract.registry import find_recipe, recipe_names
from scripts.api_reference import INTERNAL_BY_CLASS

RECORD = Path(__file__).with_name("public_surface.txt")
# Members that only the engine calls.
INTERNAL = {
    "exit_code",
    "reported",
    "as_json",
    "for_prediction",
    "at_any_size",
    "predict_files",
    "split_off",
}


def arguments(label, function):
    yield label
    for place, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
        if name != "self":
            yield f"{label} {name}" + (f" at {place}" if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else "")


def python_names():
    for name in calotype.__all__:
        value, label = getattr(calotype, name), f"calotype.{name}"
        if inspect.isfunction(value):
            yield from arguments(label, value)
            continue
        yield label
        if not issubclass(value, calotype.Section):
            members = {*vars(value), *inspect.get_annotations(value)} - INTERNAL - INTERNAL_BY_CLASS.get(name, set())
            yield from (f"{label}.{member}" for member in members if not member.startswith("_"))
    for recipe in recipe_names():
        yield from arguments(f"{recipe} predict", find_recipe(recipe).model_type.predict)


def flags():
    for command in COMMANDS:
        for words in (
            [[command, recipe] for recipe in recipe_names()]
            if command in ("predict", "prepare", "eval", "template")
            else [[command]]
        ):
            for action in build_parser(words)._actions:
                yield from (f"calotype {' '.join(words)} {flag}" for flag in action.option_strings)


def settings():
    for name in recipe_names():
        recipe = find_recipe(name)
        yield from (f"{name} --preset {preset}" for preset in recipe.presets)
        yield from (f"{name} --set {key}" for key in flatten(recipe.settings_type().model_dump()))


def surface():
    return {*python_names(), *flags(), *settings()}


def recorded():
    return set(RECORD.read_text().splitlines())


def test_nothing_public_has_disappeared():
    assert sorted(recorded() - surface()) == []


def test_all_that_is_public_is_recorded():
    assert sorted(surface() - recorded()) == []


def test_the_api_page_is_current_and_documents_every_argument():
    script = runpy.run_path(str(RECORD.parents[1] / "scripts/api_reference.py"))
    assert list(script["undocumented"]()) == []
    assert script["PAGE"].read_text("utf-8") == script["page"](), "Run python scripts/api_reference.py"


if __name__ == "__main__":
    RECORD.write_text("".join(f"{line}\n" for line in sorted(recorded() | surface())))
