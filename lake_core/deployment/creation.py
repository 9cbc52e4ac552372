"""Making a new lake."""

from importlib import resources
from pathlib import Path

from lake_core.lake import Lake, check_folder
from lake_core.settings.load import SETTINGS_FILE
from lake_format.errors import UsageError
from lake_format.storage import LocalStore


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
