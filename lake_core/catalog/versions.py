"""The catalog's rows for versions, which follow the published zone."""

import sqlalchemy as sa

from lake_core.catalog.database import Catalog
from lake_core.catalog.tables import versions
from lake_format.manifest import Manifest
from lake_format.published import Published

LIVE, WITHDRAWN = "live", "withdrawn"


def in_step(catalog: Catalog, published: Published, dataset: str) -> bool:
    """Whether the rows show every manifest and withdrawal of the dataset."""
    with catalog.read() as connection:
        rows = connection.execute(sa.select(versions).where(versions.c.dataset == dataset).order_by("number")).all()
    withdrawn = [row for row in rows if row.status == WITHDRAWN]
    return (
        [row.number for row in rows] == published.numbers(dataset)
        and [row.number for row in withdrawn] == published.withdrawn_numbers(dataset)
        and not any(
            (n := published.notice(dataset, row.number)) and n.replaced_by for row in withdrawn if not row.replaced_by
        )
    )


def sync_versions(catalog: Catalog, published: Published, dataset: str) -> None:
    """Add and mend the dataset's rows. The caller holds the dataset's lock."""
    own = versions.c.dataset == dataset
    with catalog.read() as connection:
        known = {row.number: row for row in connection.execute(sa.select(versions).where(own))}
    for number in published.numbers(dataset):
        if number not in known:
            _add_version(catalog, published.manifest(f"{dataset}@{number}"))
    for number in published.withdrawn_numbers(dataset):
        row = known.get(number)
        notice = None if row and row.replaced_by else published.notice(dataset, number)
        if notice and (row is None or (row.status, row.replaced_by) != (WITHDRAWN, notice.replaced_by)):
            with catalog.write() as connection:
                change = {"status": WITHDRAWN, "replaced_by": notice.replaced_by}
                connection.execute(versions.update().where(own, versions.c.number == number), change)


def _add_version(catalog: Catalog, manifest: Manifest) -> None:
    copied = {name: getattr(manifest, name) for name in versions.c.keys() if name not in ("status", "replaced_by")}  # noqa: SIM118
    with catalog.write() as connection:
        connection.execute(versions.insert(), copied | {"status": LIVE})
