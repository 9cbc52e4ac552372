"""Refusing a dataset in which a document could stand in another split than one that was made from it."""

from collections.abc import Iterator, Sequence
from typing import Any

from lake_core.settings.model import DatasetSettings
from lake_format.errors import SettingsError
from lake_format.manifest import Parent
from lake_format.published import Published

_Drawn = tuple[Any, str | None]  # `splits` and `split_by`


def check_splits(
    published: Published, name: str, settings: DatasetSettings, origins: Sequence[str], parents: Sequence[Parent]
) -> None:
    """`origins` are those of its sources that have landed drops, and `parents` the versions that the others read."""
    drawn: dict[str, tuple[str, _Drawn]] = dict.fromkeys(origins, (f"`{name}`", (settings.splits, settings.split_by)))
    for origin, version, own in _ancestors(published, parents):
        other, theirs = drawn.setdefault(origin, (version, own))
        if theirs != own:
            raise SettingsError(
                f"It would have documents of `{origin}` as {other} splits them, and what was made from them as "
                f"{version} does, so a held-out page could be trained on. Give both the same `splits` and `split_by`."
            )


def _ancestors(published: Published, parents: Sequence[Parent]) -> Iterator[tuple[str, str, _Drawn]]:
    for manifest in (published.manifest(parent.version) for parent in parents if not parent.lake):
        settings = manifest.provenance["settings"]["dataset"]
        for source in manifest.sources:
            if not source.parent and manifest.counts["source"].get(source.name):
                yield source.origin, manifest.name, (settings["splits"], settings.get("split_by"))
        yield from _ancestors(published, manifest.parents)
