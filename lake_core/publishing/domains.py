"""The domains that a version's documents came from, and their sizes."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from lake_core.base.urls import domain_of
from lake_core.runtime.chunks import Chunk, Records, read_top, rows_among
from lake_format.storage import Store

_TOP_SHARE = 0.1  # of the domains, which the EU's summary lists


def kept_pages(store: Store, ledger: Chunk, records: Records | None = None) -> pa.Table:
    """The `file`, `record`, `id`, `size` and `domain` of the published records that have a URL, or of some of them."""
    rows = read_top(store, ledger, ["file", "record", "reason", "id", "url", "size"])
    rows = rows if records is None else rows.filter(rows_among(rows, records))
    rows = rows.filter(pc.and_(rows["reason"].is_null(), rows["url"].is_valid()))
    domains = [domain_of(url) for url in rows["url"].to_pylist()]
    return rows.drop_columns(["reason", "url"]).append_column("domain", pa.array(domains, pa.string()))


def sizes_by_domain(pages: pa.Table) -> Counter[str]:
    sums = pages.group_by("domain", use_threads=False).aggregate([("size", "sum")])
    return Counter(dict(zip(sums["domain"].to_pylist(), sums["size_sum"].to_pylist(), strict=True)))


def hash_of_domain(name: str) -> str:
    return xxhash.xxh3_64_hexdigest(name.encode(errors="replace"))


def largest(sizes: Mapping[str, int]) -> list[str]:
    """Of the keys, which are the hashes of domains."""
    return sorted(sizes, key=lambda key: (-sizes[key], key))[: math.ceil(len(sizes) * _TOP_SHARE)]


def domain_sizes(store: Store, ledgers: Sequence[Chunk]) -> Counter[str]:
    return sizes_by_domain(pa.concat_tables(kept_pages(store, chunk) for chunk in ledgers))
