"""python -m benchmarks: time each recipe's training step and prediction at the published size."""

import logging
import multiprocessing
from argparse import ArgumentParser, Namespace
from concurrent.futures import ProcessPoolExecutor

import torch

from benchmarks.commands import waiting_times
from benchmarks.loading import waiting_share
from benchmarks.overhead import step_seconds
from benchmarks.rows import Row, add_peers, measure, work_of
from benchmarks.timing import limit
from calotype.cli.options import add_runtime
from calotype.cli.tables import print_table
from calotype.engine.runtime.device import Runtime
from calotype.engine.runtime.host import tune_process

RECIPES = ["deblur", "depth", "font", "face", "reenact"]
PARTS = [*RECIPES, "overhead", "loading", "commands"]

_COLUMNS = ["Work", "Seconds", "Yards", "To original", "Target", "To plain", "GFLOP/s", "Peak MB", "ONNX seconds"]


def main() -> None:
    arguments = _parse_arguments()
    parts = arguments.parts or PARTS
    runtime, cores = Runtime.choose(arguments.device, arguments.precision), torch.get_num_threads()
    thread_counts = [1] if arguments.quick or runtime.device.type != "cpu" else sorted({1, cores})

    tune_process()  # As calotype's own command does.
    logging.getLogger("calotype").setLevel(logging.ERROR)
    recipes = [part for part in parts if part in RECIPES]
    rows = _measure_rows(recipes, runtime, thread_counts, peers=not arguments.quick)
    torch.backends.cudnn.benchmark = True
    if rows:
        for threads in thread_counts:
            torch.set_num_threads(threads)
            print_rows(rows, runtime, threads)
    if "overhead" in parts:
        for threads in thread_counts:
            torch.set_num_threads(threads)
            engine, bare = step_seconds(runtime)
            print(f"A small step on {runtime}: {1e3 * engine:.2f} ms, bare {1e3 * bare:.2f}, {engine / bare - 1:+.1%}")
    torch.set_num_threads(cores)
    if "loading" in parts:
        for recipe in RECIPES:
            share = waiting_share(recipe, runtime)
            print(f"{recipe}, small, on the demo's data: {share:.1%} of a step waits for data")
    if "commands" in parts:
        for command, wait in waiting_times(str(runtime.device)).items():
            print(f"{command}: {wait:.2f} s")


def _parse_arguments() -> Namespace:
    parser = ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; default: all")
    parser.add_argument("--quick", action="store_true", help="our own cost on one thread, and nothing else")
    add_runtime(parser)
    arguments = parser.parse_args()
    for part in arguments.parts:
        if part not in PARTS:
            parser.error(f"there is no part {part!r}")
    return arguments


def _measure_rows(recipes: list[str], runtime: Runtime, thread_counts: list[int], *, peers: bool) -> list[Row]:
    rows = []
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for recipe in recipes:
            for index in range(len(work_of(recipe))):
                row = pool.submit(measure, recipe, index, runtime, thread_counts).result()
                print(f"{row.name}: {row.ours[1]:.4g} s; a yard is {row.yard:.3f} s", flush=True)
                if peers:
                    row = pool.submit(add_peers, row, recipe, index, runtime, thread_counts).result()
                rows.append(row)
    return rows


def print_rows(rows: list[Row], runtime: Runtime, threads: int) -> None:
    most = limit(runtime)
    yard = min(row.yard for row in rows)  # A slow yardstick would flatter us.
    native = runtime.precision != "fp32"
    print(f"\nOn {runtime}: the limit is {most / 1e9:,.0f} GFLOP/s, and a yard {yard:.3f} s.")
    lines = []
    for row in rows:
        cost = row.ours[threads]
        lines.append(
            [
                row.name,
                f"{cost:.4g}",
                f"{cost / yard:.3g}",
                f"{row.original * yard / cost:.2f}x",
                f"{row.target:g}x" if native else f">1x; {row.target:g}x in bf16",
                f"{row.plain[threads] / cost:.2f}x" if row.plain else "-",
                f"{row.operations / cost / 1e9:,.0f} ({row.operations / cost / most:.0%})" if row.operations else "-",
                f"{row.megabytes:,.0f}",
                f"{row.onnx[threads]:.3g}" if row.onnx else "-",
            ]
        )
    print_table(_COLUMNS, lines)
    print("A yard is one thread's time for 100 GFLOP of convolution. The originals ran on one thread of another CPU.")
    print("GFLOP/s counts direct convolution, so Winograd's can pass the limit.")
    print("reenact's ONNX graph also encodes its source and makes a pose-only result in every call.\n")


if __name__ == "__main__":
    main()
