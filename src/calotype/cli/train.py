"""calotype train: train a model, or resume its run."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from calotype.cli import options
from calotype.engine.runtime.affinity import bind_threads

_SETTING_FLAGS = {
    "steps": "the run's total length",
    "batch_size": "the total over all processes",
    "size": "the side of a training image",
    "seed": "decides the first weights, the order of samples and all noise",
    "save_every": "steps between checkpoints",
    "workers": "loader processes",
}


def add_arguments(parser: ArgumentParser, words: Sequence[str]) -> None:
    options.add_recipe(parser)
    parser.add_argument("--data", metavar="DATA", help="the data folder; a resumed run remembers it")
    parser.add_argument("--out", metavar="RUN", help="the run folder; default: a dated one under runs/")
    parser.add_argument(
        "--preset", metavar="paper|small", help="default: what suits --init; or paper on a GPU, small on a CPU"
    )
    parser.add_argument(
        "--config", action="append", default=[], type=Path, metavar="FILE", help="a YAML file of settings"
    )
    options.add_set(parser)
    for key, meaning in _SETTING_FLAGS.items():
        parser.add_argument(f"--{key.replace('_', '-')}", type=int, metavar="N", help=meaning)
    parser.add_argument("--minutes", type=options.positive(float), metavar="M", help="stop cleanly after this long")
    parser.add_argument("--processes", type=options.positive(int), metavar="N", help="default: one per GPU, else 1")
    parser.add_argument("--init", metavar="MODEL", help=f"start from these weights: {options.MODEL_HELP}")
    parser.add_argument(
        "--from-step", type=int, metavar="N", help="go back to this checkpoint, setting later ones aside"
    )
    parser.add_argument("--no-validate", action="store_true", help="skip validation")
    parser.add_argument("--dry-run", action="store_true", help="check everything, print the settings, write nothing")
    options.add_runtime(parser)


def run(arguments: Namespace) -> None:
    bind_threads()
    from calotype.engine.config.resolve import read_settings_file
    from calotype.engine.training.request import Request
    from calotype.media.text.yaml_json import dump_yaml

    given = vars(arguments)
    flags = {key: given[key] for key in _SETTING_FLAGS if given[key] is not None}
    if arguments.no_validate:
        flags["validate_every"] = None
    files = [read_settings_file(path) for path in arguments.config]
    request = Request(
        recipe=arguments.recipe,
        data=arguments.data,
        out=arguments.out,
        preset=arguments.preset,
        layers=[*files, *options.assignments(arguments), flags],
        init=arguments.init,
        from_step=arguments.from_step,
        minutes=arguments.minutes,
        device=arguments.device,
        precision=arguments.precision,
        processes=arguments.processes,
    )

    from calotype.engine.training.api import dry_run, run_request

    if arguments.dry_run:
        print(dump_yaml(dry_run(request)), end="")
    else:
        run_request(request)
