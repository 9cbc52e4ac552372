"""Making a new lake."""

from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import yaml

from lake_core.lake import Lake, check_folder, impatient
from lake_core.publishing.policy import NO_REGION, regions_of
from lake_core.settings.load import SETTINGS_FILE
from lake_format.errors import UsageError
from lake_format.names import Ref, check_name
from lake_format.published import Published
from lake_format.storage import LocalStore
from lake_reader.location import find_published

_SANDBOX = (
    "# Each source reads a version of another lake. Add your own stages, `where` or tokenizer, and run `lake build`.\n"
)


def create_lake(folder: Path, settings: str | None = None) -> Lake:
    """With the commented template as its lake.yaml, unless `settings` is given."""
    folder = folder.expanduser().resolve()
    check_folder(folder)
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file. Name a folder for the lake.")
    text = settings or resources.files("lake_core.settings").joinpath("template.yaml").read_text("utf-8")
    if not LocalStore(folder).create(SETTINGS_FILE, text.encode()):
        raise UsageError(f"{folder} is a lake already, and its {SETTINGS_FILE} was left as it is.")
    lake = Lake(folder)
    lake.make_zones()  # no catalog and no key yet, since lake.yaml may come to name others
    return lake


def sandbox_settings(url: str, names: Sequence[str], storage: str | None, region: str | None = None) -> str:
    """A lake.yaml with a source and a dataset for each of these versions of another lake, which must be readable."""
    published = find_published(url)
    quick, place = Published(impatient(published.store)), published.store.url()
    sources: dict[str, Any] = {}
    for name in names:
        parent = quick.live_manifest(quick.successor(Ref.parse(name)))
        if parent.parts:
            raise UsageError(f"{name} is a mix. Name its parts: {', '.join(part.version for part in parent.parts)}.")
        if parent.dataset in sources:
            raise UsageError(f"`{parent.dataset}` is named twice. Add a second source for it in lake.yaml.")
        for own in regions_of(parent) - {NO_REGION, region}:
            raise UsageError(
                f"{parent.name} has data of the region `{own}`. If the sandbox is there, add --region {own}."
            )
        modality = {} if parent.modality == "text" else {"modality": parent.modality}
        sources[parent.dataset] = {"from_dataset": {"name": name, "lake": place}} | modality
    datasets = {name: {"sources": [name]} for name in sources}
    given = {"storage": storage, "region": region and check_name(region, "region")}
    settings = {key: value for key, value in given.items() if value} | {"sources": sources, "datasets": datasets}
    return _SANDBOX + yaml.safe_dump(settings, sort_keys=False)
