"""Croissant 1.1 metadata: the live versions' shards, and their rows as sets of records."""

from typing import Any

import orjson
import pyarrow as pa

from lake_core.catalog.versions import description_of
from lake_core.publishing.card import exemptions, exemptions_in_words
from lake_core.publishing.inventory import is_live
from lake_core.reports.disclosure.facts import Facts, removed_from
from lake_core.reports.disclosure.wording import OPEN, answer, changes_since, listed
from lake_format.manifest import Manifest
from lake_format.published import Published, shard_key
from lake_format.schema import shard_schema

_TERMS = (
    "citeAs column containedIn extract field fileObject fileProperty fileSet format includes isArray isLiveDataset "
    "jsonPath key md5 parentField path recordSet references regex repeated replace samplingRate separator source "
    "subField transform arrayShape equivalentProperty"
)
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
} | {term: f"cr:{term}" for term in _TERMS.split()}
MOST_SHARDS = 256  # that are described one by one
_PARQUET = "application/x-parquet"


def croissant_metadata(published: Published, facts: Facts) -> str:
    live = [version for version in facts.versions if is_live(published, version)]
    gone = [version.name for version in facts.versions if version not in live]
    about = [f"Training data: {', '.join(version.name for version in facts.versions)}."]
    about += [*filter(None, map(description_of, facts.versions))]
    about += [f"Withdrawn, and so without files: {', '.join(gone)}."] * bool(gone)
    about += changes_since(facts)
    about += [f"The data behind {name}: {OPEN}." for name in facts.unknown_parents]
    owners = sorted({answer(source.settings.owner) for source in facts.sources})
    files = [(version, file) for version in live for file in _files(published, version)]
    exempt = exemptions_in_words(exemptions(facts.versions))
    values = {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.1",
        "name": facts.subject,
        "description": " ".join(about),
        "license": sorted(map(answer, facts.licenses)),
        "creator": [{"@type": "sc:Organization", "name": owner} for owner in owners],
        "inLanguage": list(facts.languages),
        "version": f"{number if (number := facts.subject.rpartition('@')[2]).isdecimal() else 1}.0.0",
        "citeAs": OPEN,
        **({"datePublished": max(version.created for version in facts.versions)[:10]} if facts.versions else {}),
        "rai:dataCollection": " ".join(f"{s.name}: {answer(s.about.description)}" for s in facts.sources),
        "rai:dataPreprocessingProtocol": " ".join(
            f"Removed from {one.name}, by rule: {listed(removed_from(one))}." for one in facts.versions
        ),
        **({"rai:personalSensitiveInformation": f"Exempt from screening: {exempt}."} if exempt else {}),
        "distribution": [file for _, file in files],
        "recordSet": [_records(version, file) for version, file in files],
    }
    return orjson.dumps(values, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE).decode()


def _files(published: Published, version: Manifest) -> list[dict[str, Any]]:
    """mlcroissant finds a set of Parquet files only beside the metadata, and a single one anywhere."""
    name, shards = f"{version.dataset}-v{version.number}", [shard for shard in version.shards if shard.documents]
    keys = [shard_key(version.dataset, shard.sha256) for shard in shards]
    if len(shards) > MOST_SHARDS:
        return [{"@type": "cr:FileSet", "@id": f"{name}.parquet", "encodingFormat": _PARQUET, "includes": keys}]
    return [
        {
            "@type": "cr:FileObject",
            "@id": f"{name}-{shard.split}-{number}.parquet",
            "contentUrl": published.store.url(key),
            "encodingFormat": _PARQUET,
            "sha256": shard.sha256,
        }
        for number, (shard, key) in enumerate(zip(shards, keys, strict=True))
    ]


def _records(version: Manifest, file: dict[str, Any]) -> dict[str, Any]:
    """With the columns that all of its shards have."""
    name, kind = file["@id"].removesuffix(".parquet"), "fileSet" if "includes" in file else "fileObject"
    fields = [
        {
            "@type": "cr:Field",
            "@id": f"{name}/{field.name}",
            "name": field.name,
            "dataType": _type_of(field.type),
            "source": {kind: {"@id": file["@id"]}, "extract": {"column": field.name}},
        }
        for field in shard_schema(version.modality)
        if field.name != "tokens"
    ]
    return {"@type": "cr:RecordSet", "@id": name, "name": name, "field": fields}


def _type_of(kind: pa.DataType) -> str:
    if pa.types.is_binary(kind):
        return "sc:ImageObject"
    return "sc:Float" if pa.types.is_floating(kind) else "sc:Integer" if pa.types.is_integer(kind) else "sc:Text"
