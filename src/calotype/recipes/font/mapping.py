"""Which references each character is drawn from: the file of that, and a choice by likeness."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from calotype.errors import CalotypeError
from calotype.media.text.yaml_json import read_json
from calotype.recipes.font.glyphs.rendering import Grey, resized

References = dict[str, list[str]]
"""For each character, its references."""

MOST_REFERENCES = 64

_CODE_POINT = re.compile(r"(?:U\+|0x|uni)?([0-9a-f]{2,8})", re.IGNORECASE)
_SIDE = 16
_MOST_COMPARED = 1500


def code_point(character: str) -> str:
    return f"{ord(character):X}"


def parse_character(item: object, source: Path) -> str:
    """Read 湖, "6E56" or 28246."""
    code = item if type(item) is int else -1
    if isinstance(item, str) and len(item) == 1:
        code = ord(item)
    elif isinstance(item, str) and (match := _CODE_POINT.fullmatch(item.strip())):
        code = int(match[1], 16)
    if not 0 <= code <= sys.maxunicode or 0xD800 <= code <= 0xDFFF:
        raise CalotypeError(f'{source}: {item!r:.60} is neither a character nor a code point such as "6E56".')
    return chr(code)


def read_mapping(path: Path) -> References:
    content = read_json(path)
    if not (isinstance(content, dict) and content):
        raise CalotypeError(f'{path} should map characters to references, as in {{"6E56": ["6C5F", "660E"]}}.')
    mapping: References = {}
    for key, items in content.items():
        if not (isinstance(items, list) and 0 < len(items) <= MOST_REFERENCES):
            raise CalotypeError(f"{path}: {key!r:.60} should have a list of 1 to {MOST_REFERENCES} references.")
        references = [parse_character(item, path) for item in items]
        if mapping.setdefault(parse_character(key, path), references) != references:
            raise CalotypeError(f"{path}: {key!r} is there twice, with different references. Keep one.")
    return mapping


def dump_mapping(mapping: References) -> str:
    lines = (f'"{code_point(key)}": {json.dumps(list(map(code_point, items)))}' for key, items in mapping.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def spread(characters: Sequence[str], references: Sequence[str], count: int) -> References:
    """Deal the references out by code point, so that a character gets the same ones in any text."""
    mapping = {}
    for character in characters:
        first = ord(character) * count
        mapping[character] = [references[(first + n) % len(references)] for n in range(count)]
    return mapping


def choose_by_likeness(content: Mapping[str, Grey], candidates: Sequence[str], count: int) -> list[str]:
    """Take, time after time, the candidate that most improves how well the halves of all glyphs are matched."""
    wanted = list(content)[:: len(content) // _MOST_COMPARED + 1]
    candidates = candidates[:: len(candidates) // _MOST_COMPARED + 1]
    likeness = np.concatenate(_halves(content, wanted) @ _halves(content, candidates).mT).T.copy()
    best, chosen = np.zeros(likeness.shape[1], np.float32), list[int]()
    for _ in range(min(count, len(candidates))):
        gains = np.maximum(likeness, best).sum(1)
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        best = np.maximum(best, likeness[chosen[-1]])
    return [candidates[index] for index in chosen]


def map_by_likeness(
    content: Mapping[str, Grey], characters: Sequence[str], references: Sequence[str], count: int
) -> References:
    """Give each character the references that between them best match its halves in the content font."""
    theirs, own = _halves(content, references), _halves(content, characters)
    mapping = {}
    for index, character in enumerate(characters):
        likeness = (theirs @ own[:, index, :, None])[..., 0]
        is_left = np.array([reference != character or len(references) == 1 for reference in references])
        best, taken = np.zeros((4, 1)), []
        for _ in range(min(count, is_left.sum())):
            merits = np.maximum(likeness, best).sum(0) + 0.01 * likeness.sum(0)
            choice = int(np.where(is_left, merits, -np.inf).argmax())
            taken.append(choice)
            is_left[choice] = False
            best = np.maximum(best, likeness[:, choice, None])
        mapping[character] = [references[taken[n % len(taken)]] for n in range(count)]
    return mapping


def _halves(content: Mapping[str, Grey], characters: Sequence[str]) -> np.ndarray:
    """The left, right, top and bottom of each glyph as unit vectors, 4 x characters x pixels."""
    small = np.stack([resized(content[character], _SIDE) for character in characters]).astype(np.float32)
    halves = np.stack([half.reshape(len(small), -1) for axis in (2, 1) for half in np.split(small, 2, axis)])
    halves -= halves.mean(2, keepdims=True)
    result: np.ndarray = halves / np.maximum(np.linalg.norm(halves, axis=2, keepdims=True), 1e-6)
    return result
