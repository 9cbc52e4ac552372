"""Bringing the settings of record into a checkout."""

import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import RoundTripRepresenter

from lake_core.history.settings import Record
from lake_core.lake import Lake
from lake_core.runtime.artifacts import Artifact
from lake_core.settings.document import Document
from lake_core.settings.load import settings_of
from lake_core.settings.shared import ABSENT, changes, comparable, merged, plain, shared_values, with_own_values
from lake_core.team.comparison import FILES, Comparison, State
from lake_format.errors import SettingsError, UsageError
from lake_format.storage import LocalStore


@dataclass(frozen=True)
class Pulled:
    record: Record
    changed: Sequence[str]  # settings and files
    overruled: Sequence[str]  # those of them whose own edits gave way
    saved: Sequence[Path]  # the copies of files as they were, where anything of them is lost
    lost_comments: bool


def pull_settings(lake: Lake, *, discard: bool = False) -> Pulled:
    """The checkout's own edits stay, unless the record has changed the same value, or `discard` is given."""
    lake.history.check()
    comparison, document = Comparison.of(lake), lake.own_document
    if comparison.record is None:
        raise UsageError("This lake has no settings of record yet. `lake settings apply` makes lake.yaml the first.")
    wanted = comparison.of_record if discard or not _can_be_used(comparison.merged, document) else comparison.merged
    base, own = comparison.base, comparison.own
    # Merged the other way round, the checkout's edits would win. What then differs is an edit that gives way.
    with_edits = own if base is None else merged(base, wanted, own)
    edits = [one for one in changes(with_edits, wanted) if base is not None or one.before is not ABSENT]
    overruled = {change.place[:2] for change in edits}

    due = {path: sha256 for path, sha256 in wanted[FILES].items() if _needs_writing(lake, path, sha256)}
    for path in due:
        _check_is_inside(lake, path, due[path])
    saved = []
    for path, sha256 in due.items():
        place = lake.folder / path
        if place.exists() and ((FILES, path) in overruled or path not in own[FILES]):
            saved.append(lake.checkout.keep_copy(place))
        with Artifact(path, sha256, lake.artifacts().store).path().open("rb") as file:
            LocalStore(place.parent).write(place.name, file)
    text, is_whole = _edited(document, _values(wanted))
    if text is not None:
        if not is_whole or any(place[0] != FILES for place in overruled):
            saved.append(lake.checkout.keep_copy(document.path))
        LocalStore(document.path.parent).write(document.path.name, text)
    saved += _remove_from_folders(lake, own[FILES].keys() - wanted[FILES].keys())
    lake.checkout.remember(comparison.record.id)
    changed = [*(one.name for one in changes(own, wanted) if one.place[0] != FILES), *due]
    return Pulled(
        comparison.record, changed, [one.name.removeprefix(f"{FILES}.") for one in edits], saved, not is_whole
    )


def _values(state: State) -> dict[str, Any]:
    return {key: plain(value) for key, value in state.items() if key != FILES}


def _can_be_used(state: State, document: Document) -> bool:
    """Edits of two values can be right each, and wrong together."""
    try:
        settings_of(Document(document.path, with_own_values(_values(state), document)))
    except SettingsError:
        return False
    return True


def _needs_writing(lake: Lake, path: str, sha256: str) -> bool:
    artifacts = lake.own_artifacts()
    place = artifacts.locate(path)
    if not place.exists():
        return _is_inside(lake, path)
    return sha256 != artifacts.sha256_of_file(place)


def _is_inside(lake: Lake, path: str) -> bool:
    return lake.own_artifacts().locate(path).resolve().is_relative_to(lake.folder)


def _check_is_inside(lake: Lake, path: str, sha256: str) -> None:
    if not _is_inside(lake, path):
        raise UsageError(
            f"{path} differs from the file of record, and lies outside {lake.folder}, where a pull writes nothing. "
            f"Replace it with {lake.artifacts().store.url(sha256)} or move it away, and pull again."
        )


def _remove_from_folders(lake: Lake, paths: set[str]) -> list[Path]:
    """A file that the record has lost from a folder would come back with the next build. Others are merely unused."""
    after = Comparison.of(Lake(lake.folder, contact=False)).own[FILES] if paths else {}
    saved = []
    for path in sorted(paths & after.keys()):
        if _is_inside(lake, path) and (lake.folder / path).exists():
            saved.append(lake.checkout.keep_copy(lake.folder / path))
            os.unlink(lake.folder / path)
    return saved


def _edited(document: Document, shared: Mapping[str, Any]) -> tuple[bytes | None, bool]:
    """lake.yaml with these values, if it has others, and whether it has kept its comments."""
    own, wanted = comparable(shared_values(document)), comparable(shared)
    if own == wanted:
        return None, True
    writer = _writer()
    original = document.path.read_bytes()
    tree = writer.load(original.replace(b"\r\n", b"\n")) or {}
    whole = with_own_values(shared, document)
    for change in changes(own, wanted):
        *above, key = change.place
        branch, source = tree, whole
        for step in above:
            branch, source = branch[_spelled(branch, step)], source[step]
        if change.after is ABSENT:
            branch.pop(_spelled(branch, key), None)
        else:
            branch[_spelled(branch, key)] = source[key]
    text = _dumped(writer, tree)
    is_whole = comparable(shared_values(Document.parse(document.path, text))) == wanted
    if not is_whole:  # through an alias, an edit reached two places
        text = _dumped(writer, whole)
    return text.replace(b"\n", b"\r\n") if b"\r\n" in original else text, is_whole


def _spelled(branch: Mapping[Any, Any], key: str) -> Any:
    """To the library, the name `2024` is a number."""
    return next((own for own in branch if str(own) == key), key)


class _Representer(RoundTripRepresenter):
    """lake.yaml takes `1e-05` for text."""

    def represent_float(self, data: float) -> Any:
        return self.represent_scalar("tag:yaml.org,2002:float", f"{Decimal(repr(data)):f}")


_Representer.add_representer(float, _Representer.represent_float)


def _writer() -> YAML:
    writer = YAML()
    writer.Representer, writer.preserve_quotes, writer.width = _Representer, True, 1000
    writer.indent(mapping=2, sequence=4, offset=2)
    return writer


def _dumped(writer: YAML, tree: Any) -> bytes:
    stream = io.BytesIO()
    writer.dump(tree, stream)
    return stream.getvalue()
