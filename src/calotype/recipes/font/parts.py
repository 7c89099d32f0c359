"""Choosing references by the parts that characters are made of."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from fractions import Fraction
from math import lcm
from pathlib import Path

from calotype.errors import CalotypeError
from calotype.media.text.reading import read_text

Parts = dict[str, int]
"""A character's parts and their weights, as whole multiples of a fraction that all characters share."""

_DEPTH = 3
_MOST_CHILDREN = 12
_LINE = re.compile(r"([^\s:]+)\s*:\s*[^\s(]*\s*\(([^()]*)\)")


def read_decomposition(path: Path) -> dict[str, list[str]]:
    """Read lines such as `湖:a(氵,胡)`, the form of cjk-decomp."""
    table: dict[str, list[str]] = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not (line := line.strip()) or (line.startswith("#") and not _LINE.fullmatch(line)):
            continue
        match = _LINE.fullmatch(line)
        children = [child.strip() for child in match[2].split(",") if child.strip()] if match else []
        if not match or len(children) > _MOST_CHILDREN:
            raise CalotypeError(
                f"{path}, line {number}: {line!r:.60} should look like 湖:a(氵,胡), with at most "
                f"{_MOST_CHILDREN} parts. Mend the line, or start it with #."
            )
        if table.setdefault(match[1], children) != children:
            raise CalotypeError(f"{path}, line {number}: {match[1]} already has other parts. Keep one line.")
    if not table:
        raise CalotypeError(f"{path} is empty. It should hold lines such as 湖:a(氵,胡).")
    return table


def weigh_parts(characters: Iterable[str], table: dict[str, list[str]]) -> dict[str, Parts]:
    """A character weighs 1, and each node shares its weight equally among its children. Strokes are left out."""
    exact = {}
    for character in characters:
        weights: dict[str, Fraction] = defaultdict(Fraction)
        level = [(character, Fraction(1))]
        for _ in range(_DEPTH + 1):
            for part, weight in level:
                if not (len(part) == 1 and "\u31c0" <= part <= "\u31ef"):
                    weights[part] += weight
            level = [(child, weight / len(table[part])) for part, weight in level for child in table.get(part, ())]
        exact[character] = weights
    denominators = {weight.denominator for weights in exact.values() for weight in weights.values()}
    unit, whole = lcm(*denominators), {}
    for character, weights in exact.items():
        whole[character] = {part: int(weight * unit) for part, weight in weights.items()}
    return whole


def choose_by_parts(parts: dict[str, Parts], candidates: Iterable[str], count: int) -> list[str]:
    """Take, time after time, the candidate whose uncovered parts the characters need most."""
    demand: Parts = defaultdict(int)
    for character, weights in parts.items():
        for part, weight in weights.items():
            demand[part] += weight * (part != character)
    left, chosen = sorted(candidates), []
    for _ in range(min(count, len(left))):
        best = max(left, key=lambda candidate: sum(demand[part] for part in parts[candidate]))
        chosen.append(best)
        left.remove(best)
        demand.update(dict.fromkeys(parts[best], 0))
    return chosen


def map_by_parts(
    parts: dict[str, Parts], characters: Iterable[str], references: Sequence[str], count: int
) -> dict[str, list[str]]:
    """Give each character the references that between them hold most of its weight."""
    ordered, holders = sorted(references), defaultdict(list)
    for reference in ordered:
        for part in parts[reference]:
            holders[part].append(reference)

    def held(weights: Parts) -> Parts:
        totals: Parts = defaultdict(int)
        for part, weight in weights.items():
            for reference in holders[part]:
                totals[reference] += weight
        return totals

    mapping = {}
    for character in characters:
        unmatched, shared, taken = parts[character], held(parts[character]), []
        left = [reference for reference in ordered if reference != character] or ordered[:]
        for _ in range(min(count, len(left))):
            gains = held(unmatched)
            merits = [(gains[reference], shared[reference]) for reference in left]
            best = left.pop(merits.index(max(merits)))
            taken.append(best)
            unmatched = {part: weight for part, weight in unmatched.items() if part not in parts[best]}
        mapping[character] = [taken[n % len(taken)] for n in range(count)]
    return mapping
