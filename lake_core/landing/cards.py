"""What a Hugging Face dataset says of itself: its card, and the JSON files of `save_to_disk`."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import orjson
import yaml
from fsspec.utils import glob_translate

from lake_format.errors import UsageError

CARD = "README.md"

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\r?\n(.*?)\r?\n---[ \t]*(?:\r?\n|\Z)", re.DOTALL)
# Models, Spaces and web sites have front matter too, and none of these keys.
_DATASET_KEY = re.compile(r"^(configs|dataset_info|pretty_name|size_categories|task_categories) *:", re.MULTILINE)
_LICENSE_KEY = re.compile(r"^licen[cs]es? *:", re.MULTILINE)
_LONGEST_LICENSE = 100


class CardError(UsageError):
    """It never names a file or quotes one, since it may be logged."""


@dataclass(frozen=True)
class Listed:
    """One pattern of `data_files`."""

    pattern: re.Pattern[str]
    split: str | None
    siblings: Sequence[str]  # the splits of its config


@dataclass(frozen=True)
class Card:
    license: str | None = None
    listed: Sequence[Listed] = ()


def read_card(data: bytes, *, surely: bool, beside_code: bool) -> Card | None:
    """None for a README that is no dataset's card."""
    encoding = "utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    found = _FRONT_MATTER.match(data.decode(encoding, "replace"))
    text = found[1] if found else ""
    if not (surely or _DATASET_KEY.search(text) or (_LICENSE_KEY.search(text) and not beside_code)):
        return None
    try:
        values = yaml.load(text, yaml.BaseLoader) or {}  # every scalar stays text, so the split `no` is not False
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f" at line {mark.line + 2}" if mark else ""
        raise CardError(f"The front matter of the dataset card is not valid YAML{line}.") from None
    try:
        stated = values.get("license") or values.get("licenses") or values.get("licence")
        named = values.get("license_name") if stated in ("other", ["other"]) else None
        # Older cards list only the names of their configs.
        configs = [config for config in _as_list(values.get("configs")) if not isinstance(config, str)]
        return Card(license_of(named or stated), [one for config in configs for one in _listed(config)])
    except (AttributeError, KeyError, TypeError, ValueError, re.error):
        raise CardError(
            "The dataset card's `configs` is not a list in which each `data_files` has paths, or `split` and `path`."
        ) from None


def _listed(config: Mapping[str, Any]) -> Iterator[Listed]:
    entries = config.get("data_files")
    if isinstance(entries, dict) and "path" not in entries:
        entries = [{"split": split, "path": paths} for split, paths in entries.items()]
    entries = [{"split": None, "path": one} if isinstance(one, str) else one for one in _as_list(entries)]
    siblings = [entry["split"] for entry in entries if entry["split"]]
    if not all(isinstance(split, str) for split in siblings):
        raise TypeError
    for entry in entries:
        for path in _as_list(entry["path"]):
            glob = posixpath.normpath(posixpath.join(config.get("data_dir") or "", path))
            glob = re.sub(r"(?<=[^/])\*\*+|\*\*+(?=[^/])", "*", glob)
            yield Listed(re.compile(glob_translate(glob)), entry["split"], siblings)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def license_of(stated: object) -> str | None:
    """Its name. Some datasets have the whole text in that place."""
    names = [name.strip() for name in _as_list(stated) if isinstance(name, str)]
    joined = " AND ".join(name for name in names if name.lower() not in ("", "unknown", "null", "~"))
    return "other" if len(joined) > _LONGEST_LICENSE or not joined.isprintable() else joined or None


def read_saved(data: bytes, name: str) -> dict[str, Any]:
    """One of the JSON files that `save_to_disk` writes."""
    try:
        return dict(orjson.loads(data.removeprefix(b"\xef\xbb\xbf")))
    except (TypeError, ValueError):
        raise CardError(f"The {name} of a saved dataset is not a JSON object.") from None
