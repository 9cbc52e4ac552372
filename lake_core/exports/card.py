"""The Hugging Face dataset card of an export, whose header tells `datasets` the files, splits and columns."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa
import yaml

from lake_core.base.markdown import as_table
from lake_core.exports.base import Description, File
from lake_core.publishing.card import card_of
from lake_format.manifest import Manifest

CARD_FILE = "README.md"
Feature = Mapping[str, str]  # a column's type, as a card writes it
JSON: Feature = {"dtype": "json"}

_DTYPES = {"float": "float32", "double": "float64"}
# The Hub refuses a card with a licence or a language that it does not know.
_HUB_LICENCE = re.compile(
    r"mit|apache-2\.0|bsd-[23]-clause|unlicense|cc0-1\.0|cc-by(-nc)?(-sa|-nd)?-4\.0|cc-by(-sa)?-3\.0|odc-by|odbl|pddl"
)
_HUB_LANGUAGE = re.compile(r"(?!und)[a-z]{2,3}")


def feature_of(kind: pa.DataType) -> Feature:
    if pa.types.is_list(kind):
        return {"list": feature_of(kind.value_type)["dtype"]}
    return {"dtype": _DTYPES.get(str(kind), str(kind))}


def with_card(
    manifest: Manifest, features: Mapping[str, Feature], files: Sequence[File], warnings: Iterable[str] = ()
) -> Description:
    by_split: dict[str, list[File]] = {}
    for file in files:
        by_split.setdefault(str(file.split), []).append(file)
    names = _split_names(by_split)
    data_files = [{"split": names[split], "path": [file.name for file in own]} for split, own in by_split.items()]
    header = {
        **_about(manifest),
        "configs": [{"config_name": "default", "data_files": data_files}],
        "dataset_info": {"features": [{"name": name, **feature} for name, feature in features.items()]},
    }
    sizes = [
        (names[split], sum(file.documents for file in own), sum(file.tokens for file in own), len(own))
        for split, own in by_split.items()
    ]
    card = (
        f"---\n{yaml.safe_dump(header, sort_keys=False)}---\n\n{card_of(manifest, None).decode()}\n"
        "## This copy\n\nThe figures above are those of the whole version. These files hold:\n\n"
        f"{as_table(('split', 'documents', 'tokens', 'files'), sizes)}\n\n"
        "An erasure in the lake does not reach this copy.\n"
    )
    renamed = [
        f"`datasets` allows no split named `{split}`, so the card calls it `{name}`."
        for split, name in names.items()
        if name != split
    ]
    return Description({CARD_FILE: card.encode()}, [*warnings, *renamed])


def _about(manifest: Manifest) -> dict[str, Any]:
    about: dict[str, Any] = {"pretty_name": manifest.name}
    for licence, documents in manifest.counts.get("license", {}).items():
        if documents == manifest.documents and _HUB_LICENCE.fullmatch(licence.lower()):
            about["license"] = licence.lower()
    languages = list(filter(_HUB_LANGUAGE.fullmatch, manifest.counts.get("language", {})))
    return about | ({"language": languages} if languages else {})


def _split_names(splits: Iterable[str]) -> dict[str, str]:
    """`datasets` takes no dash in a split's name, and keeps `all` for itself."""
    names = {split: split for split in splits}
    for split in names:
        name = split.replace("-", "_")
        while name.lower() == "all" or (name != split and name in names.values()):
            name += "_"
        names[split] = name
    return names
