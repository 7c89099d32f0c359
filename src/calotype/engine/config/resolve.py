"""Settings merged from layers, with errors that name the key."""

import difflib
import logging
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from calotype.engine.config.settings import Overrides, Settings
from calotype.errors import CalotypeError, UsageError
from calotype.media.text.yaml_json import parse_yaml, read_yaml

log = logging.getLogger(__name__)

S = TypeVar("S", bound=Settings)

_LENGTH_KEYS = {"steps": "epochs", "epochs": "steps"}


def resolve(settings_type: type[S], *layers: Mapping[str, Any]) -> S:
    """Lay each of `layers` over the defaults, from left to right, and check the result."""
    values = flatten(settings_type().model_dump(mode="json"))
    for layer in layers:
        changes = {_known_key(key, values): value for key, value in flatten(layer).items()}
        for key, other in _LENGTH_KEYS.items():
            if changes.get(key) is not None:
                values[other] = None
        values |= changes
    try:
        settings = settings_type.model_validate(_nest(values))
    except ValidationError as error:
        raise UsageError("\n".join(_explain(error))) from None
    for key, value in flatten(settings.model_dump()).items():
        if isinstance(values[key], bool) and not isinstance(value, bool):  # pydantic reads true as 1.
            raise UsageError(f"The setting {key} should be a number, not {str(values[key]).lower()}.")
    return settings


def flatten(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return the leaves of nested settings under dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def differences(old: Settings, new: Settings) -> dict[str, tuple[Any, Any]]:
    before, after = flatten(old.model_dump(mode="json")), flatten(new.model_dump(mode="json"))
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
    values = flatten(settings.model_dump())
    given = {_known_key(key, values) for layer in layers for key in flatten(layer)}
    changed = differences(type(settings)(), settings)
    for key in unused_keys(settings):
        if key in given and key in changed:
            log.warning("%s has no effect when network.kind is %s.", key, values["network.kind"])


def without_unused(settings: Settings) -> Overrides:
    unused = unused_keys(settings)
    values = flatten(settings.model_dump(mode="json"))
    return _nest({key: value for key, value in values.items() if key not in unused})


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


def _known_key(given: str, values: Mapping[str, Any]) -> str:
    if given in values:
        return given
    key = given.strip().lower().replace("-", "_")
    for known in values:
        if known.lower() == key:
            return known
    members = [known for known in values if known.startswith(f"{key}.")]
    if members:
        raise UsageError(f"{key} is a section of settings. Set one of its keys, such as {members[0]}.")
    same_leaf = [known for known in values if known.endswith(f".{key}")]
    nearest = same_leaf or difflib.get_close_matches(key, values, n=1, cutoff=0.5)
    hint = f"Did you mean {' or '.join(nearest)}?" if nearest else "`train --dry-run` lists them all."
    raise UsageError(f"There is no setting {given}. {hint}")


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
