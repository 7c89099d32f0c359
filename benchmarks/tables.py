"""What the benchmark prints. Every ratio is another's time over ours, so under 1 we lose."""

from statistics import geometric_mean

from benchmarks.peers import PEERS
from benchmarks.rows import RIVALS, Row
from benchmarks.runs import Pace
from calotype.cli.tables import print_table


def print_rows(rows: list[Row], threads: int) -> None:
    lines, leads = [], []
    for row in rows:
        seconds = row.seconds[threads]
        ours = seconds["ours"]
        original = row.original * seconds["yard"] if row.original and "yard" in seconds else None
        ratios = [f"{other / ours:.2f}" if other else "" for other in (original, *map(seconds.get, RIVALS))]
        lines.append([row.name, f"{ours:.3g}", *ratios, f"{row.megabytes:,.0f}"])
        if peers := [seconds[name] for name in PEERS if name in seconds]:
            leads.append(min(peers) / ours)
    print_table(["Work", "Seconds", "Original", *RIVALS.values(), "Peak MB"], lines)
    if leads:
        print(f"The fastest peer: {min(leads):.2f} at least, and {geometric_mean(leads):.2f} as a geometric mean.")


def print_paces(by_recipe: dict[str, dict[str, Pace]]) -> None:
    comparisons = {
        "Earlier, one thread": ("earlier one", "one"),
        "Earlier, all": ("earlier all", "all"),
        "Unbound threads": ("unbound", "all"),
        "Speed kept beside a busy program": ("all", "busy"),
    }
    ratios = {
        title: [paces[first].seconds / paces[second].seconds for paces in by_recipe.values()]
        for title, (first, second) in comparisons.items()
        if all(first in paces for paces in by_recipe.values())
    }
    lines = []
    for index, (recipe, paces) in enumerate(by_recipe.items()):
        own = f"{paces['one'].seconds:.3g}", f"{paces['all'].seconds:.3g}", f"{paces['all'].waiting_share:.1%}"
        lines.append([recipe, *own, *(f"{column[index]:.2f}" for column in ratios.values())])
    lines.append(["Geometric mean", "", "", "", *(f"{geometric_mean(column):.2f}" for column in ratios.values())])
    print_table(["`small` step", "Seconds, one thread", "Seconds, all", "Waiting for data", *ratios], lines)


def print_commands(waits: dict[str, tuple[float, float]]) -> None:
    lines = [[name, f"{ours:.2f}", f"{bare:.2f}", f"{ours / bare:.2f}"] for name, (ours, bare) in waits.items()]
    print_table(["Command", "Seconds", "`import torch`", "Times that"], lines)
