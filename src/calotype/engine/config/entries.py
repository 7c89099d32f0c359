"""How a key is matched, and how a layer changes a setting that is a dictionary."""

from collections.abc import Collection, Mapping
from typing import Any


def plain_spelling(key: str) -> str:
    return key.strip().lower().replace("-", "_")


def spelt_as(given: str, keys: Collection[str]) -> str | None:
    """The one of `keys` that `given` means, whatever its letter case."""
    if given in keys:
        return given
    plain = plain_spelling(given)
    return next((key for key in keys if key.lower() == plain), None)


def assigned(current: Any, default: Any, entry: str, value: Any) -> Any:
    """Return `current` with its `entry` set to `value`, or, where `entry` is "", replaced by `value`.

    A dictionary keeps the entries that its `default` has, as a section keeps its keys. Others are dropped when it is
    replaced: the options of one network would not suit the next.
    """
    if not (entry or isinstance(value, Mapping)):
        return value
    entries = current if isinstance(current, dict) else {}
    defaults = default if isinstance(default, dict) else {}
    if entry:
        name, inner = _split(entry, entries, defaults)
        return entries | {name: assigned(entries.get(name), defaults.get(name), inner, value)}
    kept = {name: entries.get(name, defaults[name]) for name in defaults}
    for name, each in value.items():
        kept = assigned(kept, defaults, str(name), each)
    return kept


def _split(entry: str, entries: dict[str, Any], defaults: dict[str, Any]) -> tuple[str, str]:
    """A dot leads into an inner dictionary if there is one. Otherwise it is part of the name, as in a layer's."""
    head, _, rest = entry.partition(".")
    head = spelt_as(head, defaults) or head
    if isinstance(entries.get(head), dict):
        return head, rest
    return spelt_as(entry, defaults) or entry, ""
