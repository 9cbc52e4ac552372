"""How a lake that reads another's versions learns of its erasures, and shows that it has followed them."""

from collections.abc import Mapping
from typing import Any

import orjson

from lake_format.errors import REPAIR, DamagedError, MissingObjectError, check_format
from lake_format.storage import Store

FORMAT = 1
RUN_PREFIX = "lake:"  # of the run under which a lake says, in the other's runs zone, that it reads


def erased_key(dataset: str, erasure: str) -> str:
    return f"{dataset}/erased/{erasure}.json"


def followed_key(dataset: str) -> str:
    return f"{dataset}/followed.json"


def upstream_name(lake: str, dataset: str) -> str:
    return f"{lake}/{dataset}"


def encode_erased(ids: list[str]) -> bytes:
    return orjson.dumps({"format": FORMAT, "ids": ids})


def erasures_of(published: Store, dataset: str) -> list[str]:
    """Those that have reached the dataset since another lake began to read it, in order."""
    return sorted(name.removesuffix(".json") for name in published.names(f"{dataset}/erased") if name.endswith(".json"))


def erased_ids(published: Store, dataset: str, erasure: str) -> list[str]:
    return _read(published, erased_key(dataset, erasure))["ids"]


def encode_followed(last: Mapping[str, str]) -> bytes:
    return orjson.dumps({"format": FORMAT, "last": last}, option=orjson.OPT_SORT_KEYS)


def followed(published: Store, dataset: str) -> dict[str, str]:
    """By `upstream_name`: the last erasure that has been carried out in this dataset too."""
    try:
        return _read(published, followed_key(dataset))["last"]
    except MissingObjectError:
        return {}


def _read(store: Store, key: str) -> dict[str, Any]:
    try:
        values = orjson.loads(store.read(key))
    except orjson.JSONDecodeError:
        raise DamagedError(f"{store.url(key)} is damaged. {REPAIR}") from None
    check_format(store.url(key), values.get("format"), FORMAT)
    return values
