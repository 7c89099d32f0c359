"""Rewrite docs/api.md from the docstrings of the public names: python scripts/api_reference.py"""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import calotype
from calotype.engine.contract.registry import find_recipe, recipe_names

PAGE = Path(__file__).resolve().parents[1] / "docs" / "api.md"

_INTRODUCTION = """# Python API

These names are the whole public surface. [Writing a recipe](writing-a-recipe.md) shows the classes at work, and
[Runs](runs.md#called-from-python) says what a call leaves alone. `python scripts/api_reference.py` writes this page
from the docstrings.
"""
# Only the engine uses these.
_INTERNAL = {"for_prediction", "reported", "as_json", "at_any_size", "predict_files", "split_off"}
INTERNAL_BY_CLASS = {
    "Download": {"name", "cached", "find"},
    "ImageModel": {"make_restorer", "differences_in_spandrel"},
    "ImageRecipe": {"adopt_file"},
    "SpandrelModel": {"make_restorer"},
    "NamedFiles": {"size", "is_here"},
    "PackagedModel": {"size", "is_here", "fetch"},
}


@dataclass(frozen=True)
class Entry:
    """A function, class, method or field."""

    name: str
    text: str
    signature: str = ""
    arguments: tuple[str, ...] = ()
    members: tuple["Entry", ...] = ()


def sections() -> dict[str, list[Entry]]:
    public = {name: _definition(getattr(calotype, name)) for name in calotype.__all__}
    functions = [_function(name, node) for name, node in public.items() if isinstance(node, ast.FunctionDef)]
    classes = [_class(name, node) for name, node in public.items() if isinstance(node, ast.ClassDef)]
    predictions = []
    for recipe in recipe_names():
        predictions.append(_function(f"{recipe}: predict", _definition(find_recipe(recipe).model_type.predict)))
    return {"Functions": functions, "Each model's `predict`": predictions, "Classes": classes}


def undocumented() -> Iterator[str]:
    """Each name without a docstring, and each argument that its docstring neither lists nor names in backticks."""
    for entries in sections().values():
        for owner in entries:
            for entry in (owner, *owner.members):
                if not entry.text:
                    yield f"{owner.name} {entry.name}"
                for argument in entry.arguments:
                    if not re.search(rf"`{argument}`|^ +\**{argument}:", entry.text, re.MULTILINE):
                        yield f"{owner.name} {entry.name}({argument})"


def page() -> str:
    parts = [_INTRODUCTION]
    for title, entries in sections().items():
        parts.append(f"## {title}\n")
        parts.extend(_shown(entry) for entry in entries)
    return "\n".join(parts)


def _definition(value: Any) -> Any:
    return ast.parse(textwrap.dedent(inspect.getsource(value))).body[0]


def _function(name: str, node: ast.FunctionDef) -> Entry:
    for positional in (node.args.posonlyargs, node.args.args):
        positional[:] = [each for each in positional if each.arg not in ("self", "cls")]
    arguments = [each for each in ast.walk(node.args) if isinstance(each, ast.arg)]
    for argument in arguments:
        argument.annotation = None
    signature = f"{node.name}({ast.unparse(node.args)})"
    return Entry(name, ast.get_docstring(node) or "", signature, tuple(each.arg for each in arguments))


def _class(name: str, node: ast.ClassDef) -> Entry:
    text = ast.get_docstring(node) or ""
    if issubclass(getattr(calotype, name), calotype.Section) and name != "Section":
        return Entry(name, f"{text}\n\n[Every setting](settings-reference.md) describes its fields.")
    members = []
    for statement, following in pairwise([*node.body, None]):
        match statement:
            case ast.FunctionDef(name=method):
                members.append(_function(method, statement))
            case ast.AnnAssign(target=ast.Name(field)) | ast.Assign(targets=[ast.Name(field)]):
                members.append(Entry(field, _text_of(following)))
    members = [member for member in members if member.name not in INTERNAL_BY_CLASS.get(name, ())]
    bases = getattr(calotype, name).__bases__
    return Entry(name, text, members=tuple(member for member in members if _is_shown(member, bases)))


def _text_of(statement: ast.stmt | None) -> str:
    match statement:
        case ast.Expr(ast.Constant(str(text))):
            return inspect.cleandoc(text)
    return ""


def _is_shown(member: Entry, bases: tuple[type, ...]) -> bool:
    """An override is described by its public base, unless it has more to say."""
    overrides = any(base.__name__ in calotype.__all__ and hasattr(base, member.name) for base in bases)
    if member.name.startswith("__") or (overrides and member.name not in _INTERNAL):
        return bool(member.text)
    return not (member.name.startswith("_") or member.name in _INTERNAL)


def _shown(entry: Entry) -> str:
    parts = [f"### {entry.name}\n"]
    if entry.signature:
        parts.append(f"`{entry.signature}`\n")
    parts.append(f"{_markdown(entry.text)}\n")
    for member in entry.members:
        text = textwrap.indent(_markdown(member.text), "  ").lstrip()
        parts.append(f"- `{member.signature or member.name}`: {text}\n")
    return "\n".join(parts)


def _markdown(text: str) -> str:
    """Turn an `Args:` block into a list."""
    text = re.sub(r"^Args:\n", "", text, flags=re.MULTILINE)
    text = re.sub(r"^(Returns|Raises|Yields):\n +", r"\1: ", text, flags=re.MULTILINE)
    text = re.sub(r"^    (\**\w+):", r"- `\1`:", text, flags=re.MULTILINE)
    return re.sub(r"^ {4,}", "  ", text, flags=re.MULTILINE)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
