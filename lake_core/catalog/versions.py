"""The catalog's rows for versions, which follow the published zone."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import sqlalchemy as sa

from lake_core.catalog.database import Catalog
from lake_core.catalog.outbox import enqueue
from lake_core.catalog.tables import terms, versions
from lake_format.manifest import Manifest, SourceInfo
from lake_format.published import Notice, Published

LIVE, WITHDRAWN = "live", "withdrawn"

# Hears of a new version, or with a notice of its withdrawal, and gives the events to queue.
Announce = Callable[[Manifest, Notice | None], Sequence[Mapping[str, Any]]]

_COPIED = ("dataset", "number", "position", "fingerprint", "modality", "created", "documents", "tokens", "bytes")
_LONGEST_TERM = 600


def in_step(catalog: Catalog, published: Published, dataset: str) -> bool:
    """Whether the rows show every manifest and withdrawal of the dataset."""
    own = sa.select(versions.c.number, versions.c.status, versions.c.latest).where(versions.c.dataset == dataset)
    with catalog.read() as connection:
        rows = connection.execute(own.order_by("number")).all()
    withdrawn = [row.number for row in rows if row.status == WITHDRAWN]
    if [row.number for row in rows] != published.numbers(dataset) or withdrawn != published.withdrawn_numbers(dataset):
        return False
    # A roll-back can come after its withdrawal.
    return not withdrawn or any(row.latest for row in rows) or published.latest(dataset) is None


def numbers_with_other_rows(catalog: Catalog, draft: Manifest) -> set[int]:
    """Of its dataset's withdrawn versions."""
    own = (versions.c.dataset == draft.dataset) & (versions.c.status == WITHDRAWN)
    with catalog.read() as connection:
        return set(
            connection.scalars(sa.select(versions.c.number).where(own, versions.c.fingerprint != draft.fingerprint))
        )


def sync_versions(catalog: Catalog, published: Published, dataset: str, announce: Announce | None = None) -> None:
    """Add and mend the dataset's rows. The caller holds the dataset's lock."""
    own = versions.c.dataset == dataset
    with catalog.read() as connection:
        known = {
            row[0]: row[1] for row in connection.execute(sa.select(versions.c.number, versions.c.status).where(own))
        }
    latest = published.latest(dataset)
    changing = partial(_changing, catalog, dataset, latest.number if latest else 0)
    for number in published.numbers(dataset):
        if number not in known:
            manifest = published.manifest(f"{dataset}@{number}")
            with changing(announce(manifest, None) if announce else []) as connection:
                copied = {name: getattr(manifest, name) for name in _COPIED}
                connection.execute(versions.insert(), copied | {"status": LIVE})
                connection.execute(terms.delete().where(terms.c.dataset == dataset, terms.c.number == number))
                if rows := list(terms_of(manifest)):
                    connection.execute(terms.insert(), rows)
    for number in published.withdrawn_numbers(dataset):
        if known.get(number) != WITHDRAWN and (notice := published.notice(dataset, number)):
            events = announce(published.manifest(f"{dataset}@{number}"), notice) if announce else []
            with changing(events) as connection:
                change = {"status": WITHDRAWN, "replaced_by": notice.replaced_by}
                connection.execute(versions.update().where(own, versions.c.number == number), change)
    if not in_step(catalog, published, dataset):
        with changing([]):
            pass


def sources_in(manifest: Manifest) -> list[tuple[SourceInfo, int]]:
    """The sources that gave the version documents or labels, and how many. One that lost all of its rows gave none."""
    given = {table.source: table.rows for table in manifest.labels} | {**manifest.counts.get("source", {})}
    return [(source, given[source.name]) for source in manifest.sources if given.get(source.name)]


def description_of(manifest: Manifest) -> str:
    return manifest.provenance.get("settings", {}).get("dataset", {}).get("description", "")


def terms_of(manifest: Manifest) -> Iterator[dict[str, Any]]:
    counts: Counter[tuple[str, str]] = Counter()
    for source, documents in sources_in(manifest):
        counts.update({("source", source.name): documents, ("owner", source.owner): documents})
        if source.origin != source.name:
            counts["origin", source.origin] += documents
    counts.update({("part", part.version): 0 for part in manifest.parts})
    counts.update({("parent", parent.version): 0 for parent in manifest.parents if not parent.lake})
    counts.update({("description", description_of(manifest)): 0})
    for kind in ("language", "license"):
        for value, documents in manifest.counts.get(kind, {}).items():
            counts[kind, value] += documents
    # A licence can come from a record, and PostgreSQL takes no NUL and no long key.
    stored: Counter[tuple[str, str]] = Counter()
    for (kind, value), documents in counts.items():
        stored[kind, value.replace("\0", "")[:_LONGEST_TERM]] += documents
    version = {"dataset": manifest.dataset, "number": manifest.number}
    return (version | {"kind": kind, "value": value, "documents": n} for (kind, value), n in stored.items() if value)


@contextmanager
def _changing(
    catalog: Catalog, dataset: str, latest: int, events: Sequence[Mapping[str, Any]]
) -> Iterator[sa.Connection]:
    """The events are queued with the change, so a crash neither loses nor repeats them."""
    own = versions.c.dataset == dataset
    with catalog.write() as connection:
        yield connection
        is_it = versions.c.number == latest
        connection.execute(versions.update().where(own, versions.c.latest != is_it).values(latest=is_it))
        enqueue(connection, events)
