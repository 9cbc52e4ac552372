"""The splits and licences that files land with, summed up for a person."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from lake_core.base.progress import log
from lake_core.landing.copies import Incoming
from lake_core.settings.model import SourceSettings
from lake_core.stages.shards.rows import UNKNOWN_LICENSE
from lake_format.names import TRAIN_SPLIT


def splits_of(files: Sequence[Incoming]) -> dict[str, int]:
    return dict(sorted(Counter(file.split or TRAIN_SPLIT for file in files if not file.describes).items()))


def licenses_of(files: Sequence[Incoming]) -> dict[str, int]:
    return dict(Counter(file.license for file in files if file.license).most_common())


def under_settings(files: Sequence[Incoming], settings: SourceSettings) -> Sequence[Incoming]:
    """Where records have licences, a build cannot tell the card's from theirs, to put the source's before it."""
    if settings.license_field and settings.license != UNKNOWN_LICENSE:
        return [replace(file, license=None) for file in files]
    return files


def tell_given(files: Sequence[Incoming], place: str, settings: SourceSettings) -> None:
    """It names no file, so a sensor may log it."""
    splits = splits_of(files)
    if splits.keys() - {TRAIN_SPLIT} or any(file.declared for file in files):
        log.info("Files by split in %s: %s.", place, ", ".join(f"{name} {count:,}" for name, count in splits.items()))
    if licences := licenses_of(files):
        stated = settings.license != UNKNOWN_LICENSE
        overruled = f" The source's `license`, {settings.license}, comes first." if stated else ""
        log.info("The licence that the dataset in %s states: %s.%s", place, ", ".join(licences), overruled)
    if count := sum(file.describes for file in files):
        log.info("Files in %s that describe a dataset, and are no documents: %d.", place, count)
