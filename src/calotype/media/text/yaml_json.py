"""YAML 1.2 and JSON, read as plain values."""

import io
import json
import re
import warnings
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from calotype.errors import CalotypeError
from calotype.media.files.limits import MAX_YAML_BYTES, MAX_YAML_NESTING, MAX_YAML_VALUES, MEGABYTE
from calotype.media.text.reading import read_text

with warnings.catch_warnings():  # Importing ruamel adds warning filters.
    from ruamel.yaml import YAML, events
    from ruamel.yaml.constructor import ConstructorError, SafeConstructor
    from ruamel.yaml.error import MarkedYAMLError, YAMLError
    from ruamel.yaml.reader import ReaderError
    from ruamel.yaml.representer import SafeRepresenter

_LAYOUT_SPACE = re.compile(r"^[- \xa0]*(?:[\w.]+:[ \xa0]*)?", re.MULTILINE)


def read_yaml(path: Path) -> Any:
    # Text copied from a web page is indented with no-break spaces, which YAML would take for letters.
    text = _LAYOUT_SPACE.sub(lambda space: space[0].replace("\xa0", " "), read_text(path, MAX_YAML_BYTES))
    return parse_yaml(text, str(path))


def parse_yaml(text: str, source: str) -> Any:
    """The plain value of one YAML document; `source` names it in messages."""
    if len(text) > MAX_YAML_BYTES:
        raise CalotypeError(f"{source} is past the limit of {MAX_YAML_BYTES // MEGABYTE} MB. Shorten it.")
    try:
        _check_size(_yaml().parse(text), source)
        return _yaml().load(text)
    except MarkedYAMLError as error:
        raise CalotypeError(_describe(error, text, source)) from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise CalotypeError(f"{source}, line {line}: there is a control character. Remove it.") from None
    # ruamel lets these out for an unknown %YAML version, a bad escape or a key that cannot be hashed.
    except (YAMLError, AssertionError, ValueError, TypeError, OverflowError) as error:
        raise CalotypeError(f"{source} is not valid YAML: {error}. Mend it and try again.") from None


def dump_yaml(value: Any) -> str:
    yaml, stream = _yaml(), io.StringIO()
    yaml.default_flow_style = False
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.width = 4096
    yaml.dump(value, stream)
    return stream.getvalue()


def read_json(path: Path) -> Any:
    def without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping = dict(pairs)
        if len(mapping) < len(pairs):
            key = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise CalotypeError(f"{path} gives the key {key!r} twice. Keep one.")
        return mapping

    try:
        return json.loads(read_text(path), object_pairs_hook=without_duplicates)
    except json.JSONDecodeError as error:
        raise CalotypeError(
            f"{path}, line {error.lineno}: this is not valid JSON ({error.msg}, column {error.colno}). Mend that line."
        ) from None
    except (ValueError, RecursionError):
        raise CalotypeError(f"{path} nests too deeply or holds a number too long. Simplify it.") from None


class _Constructor(SafeConstructor):
    def construct_object(self, node: Any, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError):
            raise ConstructorError(problem="this value cannot be read", problem_mark=node.start_mark) from None


class _Representer(SafeRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_row(self, data: Any) -> Any:
        flat = not any(isinstance(item, dict | list | tuple) for item in data)
        return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=flat)

    def represent_text(self, data: str) -> Any:
        # Only double quotes keep unusual line breaks and spaces as they are.
        return self.represent_scalar("tag:yaml.org,2002:str", data, style=None if data.isprintable() else '"')

    def represent_number(self, data: float) -> Any:
        node = self.represent_float(data)
        if "." not in node.value:  # YAML 1.1 readers take 1e-08 for text.
            node.value = node.value.replace("e", ".0e")
        return node


# YAML 1.2's core schema has neither dates nor the "=" value, so both stay text.
_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)
_Constructor.add_constructor("tag:yaml.org,2002:value", SafeConstructor.construct_yaml_str)
_Representer.add_representer(list, _Representer.represent_row)
_Representer.add_representer(tuple, _Representer.represent_row)
_Representer.add_representer(str, _Representer.represent_text)
_Representer.add_representer(float, _Representer.represent_number)


def _yaml() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor, yaml.Representer = _Constructor, _Representer
    return yaml


def _check_size(stream: Iterable[Any], source: str) -> None:
    """Count the values that the aliases would expand to, before anything is built."""
    total = 0
    anchored: dict[str | None, int] = {}
    unfinished: list[tuple[str | None, int]] = []
    for event in stream:
        place = f"{source}, line {event.start_mark.line + 1}"
        if isinstance(event, events.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in unfinished):
                raise CalotypeError(f"{place}: the alias *{event.anchor} contains itself. Write it out.")
            total += anchored.get(event.anchor, 1)
        elif isinstance(event, events.ScalarEvent):
            total += 1
        elif isinstance(event, events.CollectionStartEvent):
            unfinished.append((event.anchor, total))
            total += 1
        elif isinstance(event, events.CollectionEndEvent):
            anchor, start = unfinished.pop()
            anchored[anchor] = total - start
        if len(unfinished) > MAX_YAML_NESTING:
            raise CalotypeError(f"{place}: nesting is past the limit of {MAX_YAML_NESTING}. Flatten it.")
        if total > MAX_YAML_VALUES:
            raise CalotypeError(
                f"{place}: with aliases written out, this is past the limit of {MAX_YAML_VALUES:,} values. "
                "Use fewer aliases."
            )


def _describe(error: MarkedYAMLError, text: str, source: str) -> str:
    line = (error.problem_mark or error.context_mark).line
    problem = (error.problem or error.context).split(" with value")[0]
    if error.context_mark and error.context_mark.line != line and "duplicate" not in problem:
        problem += f" ({error.context} from line {error.context_mark.line + 1})"
    remedy = "Mend that line."
    if "duplicate" in problem:
        remedy = "Keep one."
    elif "escape" in problem:
        remedy = "Put a Windows path in single quotes."
    elif "\t" in "".join(text.split("\n")[line : line + 1]):
        remedy = "Use spaces in place of tabs."
    return f"{source}, line {line + 1}: {problem}. {remedy}"
