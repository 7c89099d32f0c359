"""python -m benchmarks: time training steps, predictions and whole commands beside their rivals."""

import logging
import multiprocessing
import tempfile
from argparse import ArgumentParser, Namespace
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

import torch

from benchmarks import tables
from benchmarks.commands import waiting_times
from benchmarks.overhead import step_seconds
from benchmarks.peers import PEERS
from benchmarks.rows import RIVALS, Row, export, measure, work_of
from benchmarks.runs import entrants, paces, source_at
from benchmarks.work import RECIPES
from calotype.cli.options import add_runtime
from calotype.engine.runtime.console import tune_command
from calotype.engine.runtime.device import Runtime

PARTS = [*RECIPES, "overhead", "runs", "commands"]


def main() -> None:
    arguments = _parse_arguments()
    parts = arguments.parts or PARTS
    runtime, cores = Runtime.choose(arguments.device, arguments.precision), torch.get_num_threads()
    on_cpu = runtime.device.type == "cpu"
    thread_counts = sorted({1, cores}) if on_cpu and not arguments.quick else [1]
    rivals = [] if arguments.quick else [name for name in arguments.rivals if on_cpu or name not in PEERS]

    tune_command()
    logging.getLogger("calotype").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        recipes, graphs = [part for part in parts if part in RECIPES], arguments.graphs or Path(scratch)
        rows = _measure_rows(recipes, runtime, thread_counts, rivals, graphs)
        for threads in thread_counts:
            torch.set_num_threads(threads)
            print(f"\nOn {runtime}:")
            if rows:
                tables.print_rows(rows, threads)
            if "overhead" in parts:
                engine, bare = step_seconds(runtime)
                print(f"A tiny step: {1e3 * engine:.2f} ms, in a bare loop {1e3 * bare:.2f}, {engine / bare - 1:+.1%}")
        if "runs" in parts:
            field = entrants(source_at(arguments.against, Path(scratch)) if arguments.against else None)
            tables.print_paces({recipe: paces(recipe, runtime, field) for recipe in RECIPES})
    if "commands" in parts:
        tables.print_commands(waiting_times(runtime))


def _parse_arguments() -> Namespace:
    parser = ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; default: all")
    parser.add_argument("--quick", action="store_true", help="our own cost on one thread, and nothing else")
    parser.add_argument("--rivals", nargs="+", choices=RIVALS, default=list(RIVALS), help="default: all")
    parser.add_argument("--against", metavar="COMMIT", help="let that commit's code take part in `runs`")
    parser.add_argument("--graphs", type=Path, metavar="FOLDER", help="keep the ONNX files here, and reuse them")
    add_runtime(parser)
    arguments = parser.parse_args()
    for part in arguments.parts:
        if part not in PARTS:
            parser.error(f"there is no part {part!r}")
    return arguments


def _measure_rows(
    recipes: list[str], runtime: Runtime, thread_counts: list[int], rivals: list[str], graphs: Path
) -> list[Row]:
    places = [(recipe, index) for recipe in recipes for index in range(len(work_of(recipe)))]
    spawn, rows = multiprocessing.get_context("spawn"), []
    if PEERS.keys() & rivals:
        graphs.mkdir(parents=True, exist_ok=True)
        with ProcessPoolExecutor(min(max(thread_counts), 4), spawn) as pool:
            list(pool.map(export, *zip(*places, strict=True), repeat(graphs)) if places else ())
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        for place in places:
            rows.append(pool.submit(measure, *place, runtime, thread_counts, rivals, graphs).result())
            for threads, seconds in rows[-1].seconds.items():
                timings = ", ".join(f"{name} {cost:.3g} s" for name, cost in seconds.items())
                print(f"{rows[-1].name}, on {threads}: {timings}", flush=True)
    return rows


if __name__ == "__main__":
    main()
