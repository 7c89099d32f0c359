"""Settings merged from layers, with errors that name the key."""

import difflib
import logging
from collections.abc import Container, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from calotype.engine.config.entries import assigned, plain_spelling, spelt_as
from calotype.engine.config.settings import Overrides, Settings
from calotype.errors import CalotypeError, UsageError
from calotype.media.text.yaml_json import parse_yaml, read_yaml

log = logging.getLogger(__name__)

S = TypeVar("S", bound=Settings)

LENGTH_KEYS = {"steps": "epochs", "epochs": "steps"}


def resolve(settings_type: type[S], *layers: Mapping[str, Any]) -> S:
    """Lay each of `layers` over the defaults, from left to right, and check the result."""
    defaults = values_by_key(settings_type())
    values = dict(defaults)
    for layer in layers:
        changes: dict[str, Any] = {}
        for key, entry, value in _assignments(layer, defaults):
            changes[key] = assigned(changes.get(key, values[key]), defaults[key], entry, value)
        for key, other in LENGTH_KEYS.items():
            if changes.get(key) is not None:
                values[other] = None
        values |= changes
    try:
        settings = settings_type.model_validate(_nest(values))
    except ValidationError as error:
        raise UsageError("\n  ".join(_explain(error))) from None
    given = flatten(values)
    for key, value in flatten(settings.model_dump()).items():
        if isinstance(given.get(key), bool) and not isinstance(value, bool):  # pydantic reads true as 1.
            raise UsageError(f"The setting {key} should be a number, not {str(given[key]).lower()}.")
    return settings


def values_by_key(section: BaseModel) -> dict[str, Any]:
    """Return each setting as JSON, under its dotted key. A dictionary is one setting."""
    values: dict[str, Any] = {}
    for name, value in section.model_dump(mode="json").items():
        if isinstance(inner := getattr(section, name, None), BaseModel):
            values |= {f"{name}.{key}": each for key, each in values_by_key(inner).items()}
        else:
            values[name] = value
    return values


def flatten(nested: Mapping[str, Any], prefix: str = "", *, whole: Container[str] = ()) -> dict[str, Any]:
    """Return the leaves of nested settings under dotted keys. The keys in `whole` count as leaves."""
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        if isinstance(value, Mapping) and value and f"{prefix}{key}" not in whole:
            flat |= flatten(value, f"{prefix}{key}.", whole=whole)
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def differences(old: Settings, new: Settings) -> dict[str, tuple[Any, Any]]:
    before, after = values_by_key(old), values_by_key(new)
    keys = before | after
    return {key: (before.get(key), after.get(key)) for key in keys if before.get(key) != after.get(key)}


def unused_keys(settings: Settings) -> list[str]:
    """The `network.*` keys that only other kinds of network read."""
    if not settings.network_kinds:
        return []
    network = settings.model_dump()["network"]
    used = {"kind", *settings.network_kinds[network["kind"]].reads}
    return [f"network.{key}" for key in network if key not in used]


def warn_of_unused(settings: Settings, layers: Iterable[Mapping[str, Any]]) -> None:
    """Say which of the keys that `layers` set have no effect. A default, as a copied config.yaml holds, is let be."""
    defaults, values = values_by_key(type(settings)()), values_by_key(settings)
    given = {key for layer in layers for key, _, _ in _assignments(layer, defaults)}
    for key in unused_keys(settings):
        if key in given and values.get(key) != defaults[key]:
            log.warning("%s has no effect when network.kind is %s.", key, values["network.kind"])


def without_unused(settings: Settings) -> Overrides:
    unused = unused_keys(settings)
    return _nest({key: value for key, value in values_by_key(settings).items() if not within(key, tuple(unused))})


def within(key: str, sections: tuple[str, ...]) -> bool:
    return any(key == section or key.startswith(f"{section}.") for section in sections)


def read_settings_file(path: Path) -> Overrides:
    content = read_yaml(path)
    if content is None:
        return {}
    if not isinstance(content, dict):
        raise UsageError(f"{path} should hold `key: value` lines, but holds a {type(content).__name__}.")
    return content


def parse_assignment(text: str) -> Overrides:
    """Read one `--set KEY=VALUE`. The value is YAML, or else plain text."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals):
        raise UsageError(f"--set {text!r} should look like KEY=VALUE, as in --set batch_size=8.")
    # Outside brackets and quotes, YAML would cut text at " #" or read "a: b" as a section.
    if not value.startswith(("[", "{", '"', "'")) and any(mark in value for mark in " :#*&!|>%@`\n"):
        return {key: value}
    try:
        return {key: parse_yaml(value, f"--set {key}")}
    except CalotypeError as error:
        raise UsageError(str(error)) from None


def _assignments(
    layer: Mapping[str, Any], values: Mapping[str, Any], prefix: str = ""
) -> Iterator[tuple[str, str, Any]]:
    """Yield each setting's key, the entry meant if it is a dictionary (or "" for the whole), and the value."""
    for name, value in layer.items():
        given = f"{prefix}{name}"
        if found := _setting_and_entry(given, values):
            yield *found, value
        elif isinstance(value, Mapping):
            yield from _assignments(value, values, f"{given}.")
        else:
            raise _unknown(given, values)


def _setting_and_entry(given: str, values: Mapping[str, Any]) -> tuple[str, str] | None:
    if key := spelt_as(given, values):
        return key, ""
    parts = given.split(".")
    for count in range(1, len(parts)):
        key, entry = spelt_as(".".join(parts[:count]), values), ".".join(parts[count:])
        if key and entry and isinstance(values[key], dict | None):
            return key, entry
    return None


def _unknown(given: str, values: Mapping[str, Any]) -> UsageError:
    key = plain_spelling(given)
    members = [known for known in values if known.startswith(f"{key}.")]
    if members:
        return UsageError(f"{key} is a section of settings. Set one of its keys, such as {members[0]}.")
    same_leaf = [known for known in values if known.endswith(f".{key}")]
    nearest = same_leaf or difflib.get_close_matches(key, values, n=1, cutoff=0.5)
    hint = f"Did you mean {' or '.join(nearest)}?" if nearest else "`train --dry-run` lists them all."
    return UsageError(f"There is no setting {given}. {hint}")


def _nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for key, value in flat.items():
        *sections, leaf = key.split(".")
        level = nested
        for section in sections:
            level = level.setdefault(section, {})
        level[leaf] = value
    return nested


def _explain(error: ValidationError) -> Iterator[str]:
    for problem in error.errors():
        key = ".".join(str(part) for part in problem["loc"])
        reason = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
        if isinstance(problem["input"], dict):
            yield f"The settings{f' under {key}' if key else ''} do not fit: {reason}."
        else:
            yield f"The setting {key} cannot be {problem['input']!r}: {reason}."
