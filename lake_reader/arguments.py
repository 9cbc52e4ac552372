"""Checks on what callers pass, and on the saved states that they resume from."""

import operator
from collections.abc import Mapping
from typing import Any

from lake_format.errors import NewerFormatError, UsageError
from lake_format.manifest import Manifest
from lake_reader.order import ORDER_FORMAT


def whole_number(name: str, value: Any, least: int | None = None) -> int:
    """`value` as a plain int, so that a numpy integer gives the same order and the same saved state."""
    try:
        number = None if isinstance(value, bool) else operator.index(value)
    except TypeError:
        number = None
    if number is None or (least is not None and number < least):
        bound = "" if least is None else f" of at least {least}"
        raise UsageError(f"`{name}` must be a whole number{bound}, not {value!r}.")
    return number


def check_rank(rank: int, world_size: int, manifest: Manifest, numbered: bool) -> tuple[int, int]:
    rank, world_size = whole_number("rank", rank, 0), whole_number("world_size", world_size, 1)
    if rank >= world_size:
        raise UsageError(f"`rank` counts from 0 and must be below `world_size` ({world_size}), not {rank}.")
    check_numbered(manifest, numbered, world_size)
    return rank, world_size


def check_numbered(manifest: Manifest, numbered: bool, world_size: int) -> None:
    if world_size > 1 and not numbered:
        raise UsageError(
            f"Ranks could each take `{manifest.dataset}` to mean another version. "
            f"With several ranks, open a numbered one, such as {manifest.name}."
        )


def identity(manifest: Manifest, layout: str) -> dict[str, Any]:
    """What a saved state says about the version that was being read."""
    return {"format": ORDER_FORMAT, "version": manifest.name, "fingerprint": manifest.fingerprint, "layout": layout}


def check_resumable(state: Mapping[str, Any], current: Mapping[str, Any], manifest: Manifest) -> None:
    """Refuse a state that does not continue this stream. `current` is the stream's own `state_dict()`."""
    if not isinstance(state, Mapping) or not {*current} <= {*state}:
        raise UsageError("This is not a saved state of this kind of stream. Pass what its `state_dict()` returned.")
    if state["format"] != ORDER_FORMAT:
        raise NewerFormatError("A later release saved this state. Upgrade training-data-lake to resume from it.")
    differences, earlier = changed_settings(state["settings"], current["settings"]), manifest.continues
    if (
        earlier
        and state["layout"] == earlier.layout
        and _dataset(state["version"]) == _dataset(earlier.version)
        and state["layout"] != current["layout"]
    ):
        if state["step"] > earlier.step:
            differences.append(f"it is of step {state['step']}, and {manifest.name} goes its own way at {earlier.step}")
        state = current
    elif state["version"] == manifest.name:
        if state["fingerprint"] != manifest.fingerprint:
            differences.append(f"the version was another lake's {manifest.name}, with another fingerprint")
    elif state["version"] not in [f"{manifest.dataset}@{number}" for number in manifest.predecessors]:
        differences.append(f"the version was {state['version']}, and {manifest.name} is not its successor")
    if not differences and state["layout"] != current["layout"]:
        differences.append(f"{manifest.name} has other parts or shard sizes than {state['version']} had")
    if differences:
        raise UsageError(
            f"Cannot resume: {'; '.join(differences)}. Open the stream as it was, or start anew without the state."
        )


def changed_settings(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    def shown(settings: Mapping[str, Any], name: str) -> str:
        return repr(settings[name]) if name in settings else "the default"

    changed = (name for name in {**now, **before} if before.get(name) != now.get(name))
    return [f"`{name}` was {shown(before, name)} and is now {shown(now, name)}" for name in changed]


def _dataset(version: str) -> str:
    return version.partition("@")[0]
