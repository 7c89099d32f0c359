"""calotype doctor: say what is installed and which device is used, and try each recipe on it."""

from __future__ import annotations

import logging
import platform
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import metadata
from typing import TYPE_CHECKING

from calotype.cli import options
from calotype.errors import CalotypeError

if TYPE_CHECKING:
    from calotype.engine.runtime.device import Runtime

Check = tuple[str, Callable[[], str]]

_RECIPES = "deblur", "depth", "font", "face", "reenact"


def add_arguments(parser: ArgumentParser, words: Sequence[str]) -> None:
    parser.add_argument("recipes", nargs="*", metavar="RECIPE", help="try only these (default: the five built in)")
    parser.add_argument(
        "--full", action="store_true", help="use the published sizes; try resuming, compiling and two processes too"
    )
    options.add_runtime(parser)


def run(arguments: Namespace) -> None:
    print(f"calotype {metadata.version('calotype')}, Python {platform.python_version()}, {platform.platform()}")
    versions = dict(_versions())
    print("Installed:", ", ".join(f"{name} {version}" for name, version in versions.items() if version))
    print("Not installed:", ", ".join(name for name, version in versions.items() if not version) or "nothing")

    from calotype.engine.runtime.device import Runtime
    from calotype.engine.runtime.host import log_levels

    runtime = Runtime.choose(arguments.device, arguments.precision)
    _describe(runtime)
    failures = 0
    with runtime.borrowed(), log_levels({"calotype": logging.ERROR}):
        for number, name in enumerate(arguments.recipes or _RECIPES):
            print(f"\n{name}")
            for title, check in _checks(name, runtime, full=arguments.full, is_first=number == 0):
                try:
                    outcome = f"ok      {check()}"
                except Exception as error:  # Whatever fails belongs in the report, and the other checks still count.
                    failures += 1
                    outcome = (
                        f"FAILED  {'' if isinstance(error, CalotypeError) else f'{type(error).__name__}: '}{error}"
                    )
                print(f"  {title:<10}{outcome}", flush=True)
    if failures:
        raise CalotypeError(f"{failures} check(s) failed. Put all of this text in a bug report.")


def _versions() -> Iterator[tuple[str, str | None]]:
    for requirement in metadata.requires("calotype") or ():
        if not re.search("extra == .dev.", requirement):
            name = re.split(r"[^\w.-]", requirement)[0]
            yield name, next((each.version for each in metadata.distributions(name=name)), None)


def _describe(runtime: Runtime) -> None:
    import torch

    from calotype.engine.runtime.gpus import why_no_gpu
    from calotype.engine.runtime.memory import GIB, room_on

    room = room_on(runtime.device)
    details = f"{room / GIB:.1f} GiB free" if room else torch.backends.cpu.get_cpu_capability()
    print(f"Device: {runtime}, {details}")
    if runtime.device.type == "cpu":
        print("No GPU is used.", why_no_gpu() or "There is one, but --device names the CPU.")


def _checks(name: str, runtime: Runtime, *, full: bool, is_first: bool) -> Iterator[Check]:
    """What belongs to the engine and takes long is tried on the first recipe alone."""
    from calotype.engine.contract.registry import find_recipe
    from calotype.engine.training.launch import CAN_LAUNCH
    from calotype.engine.training.trials import Trials

    def trial(preset: str, method: Callable[..., str], *inputs: object, **flags: object) -> Callable[[], str]:
        return lambda: method(Trials(find_recipe(name), preset, runtime), *inputs, **flags)

    sized, tiny = partial(trial, "paper" if full else "tiny"), partial(trial, "tiny")
    yield "speed", sized(Trials.speed)
    yield "fp32", sized(Trials.agreement, "fp32")
    halves = ("bf16", "fp16") if full and runtime.device.type == "cuda" and runtime.precision == "bf16" else ()
    for precision in halves or {runtime.precision} - {"fp32"}:
        yield precision, tiny(Trials.agreement, precision)
    if full:
        yield "resume", tiny(Trials.resume)
    if full and is_first:
        yield "compile", tiny(Trials.agreement, "fp32", compiled=True)
    if full and is_first and CAN_LAUNCH:
        yield "processes", tiny(Trials.processes)
