"""Rewrite docs/settings-reference.md from the settings classes: python scripts/settings_reference.py"""

import ast
import inspect
import json
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from calotype.engine.config.settings import GroupSettings, Section, Settings
from calotype.engine.contract.registry import find_recipe, recipe_names

PAGE = Path(__file__).resolve().parents[1] / "docs" / "settings-reference.md"

_INTRODUCTION = """# Every setting

[Settings](settings.md) explains how these are given and merged. `calotype train RECIPE --preset NAME --dry-run` prints
a preset's values. `python scripts/settings_reference.py` writes this page from the code.
"""


def page() -> str:
    tables = {"All recipes": _rows(Settings()), "Each parameter group": _rows(GroupSettings(), "GROUP.")}
    for name in recipe_names():
        rows = _rows(find_recipe(name).settings_type())
        tables[name] = (row for row in rows if row[0] not in Settings.model_fields)
    parts = [_INTRODUCTION]
    for title, rows in tables.items():
        lines = (f"| `{key}` | {default} | {meaning} |\n" for key, default, meaning in rows)
        parts.append(f"## {title}\n\n| Key | Default | Meaning |\n|---|---|---|\n{''.join(lines)}")
    return "\n".join(parts)


def _rows(section: Section, prefix: str = "") -> Iterator[tuple[str, str, str]]:
    meanings = _docstrings(type(section))
    for name, value in section:
        if isinstance(value, GroupSettings):
            yield f"{prefix}{name}.*", "", meanings.get(name, "A parameter group.")
        elif isinstance(value, Section):
            yield from _rows(value, f"{prefix}{name}.")
        else:
            yield prefix + name, _shown(value), " ".join(meanings.get(name, "").split()).replace("|", "\\|")


def _docstrings(section: type[Section]) -> dict[str, str]:
    found = {}
    for owner in reversed([each for each in section.__mro__ if issubclass(each, Section)]):
        (definition,) = ast.parse(inspect.getsource(owner)).body
        assert isinstance(definition, ast.ClassDef)
        for pair in pairwise(definition.body):
            match pair:
                case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = text
    return found


def _shown(value: Any) -> str:
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
