"""The catalog as storage alone makes it."""

import copy

from lake_core.catalog.database import Catalog
from lake_core.catalog.runs import record_reports
from lake_core.catalog.versions import sync_versions
from lake_core.history import index
from lake_core.history.chain import Chain
from lake_core.history.log import History
from lake_core.lake import Lake
from lake_format.run_report import RunReport


def with_own_catalog(lake: Lake, chain: Chain) -> Lake:
    """The same lake with a temporary catalog, which has taken in the history and nothing else."""
    other = copy.copy(lake)
    other.catalog = Catalog.temporary()
    other.history = History(lake.zones, other.catalog, lake.key_path)
    other.history.read_only, other.history.is_snapshot = lake.read_only, lake.history.is_snapshot
    with other.catalog.write() as connection:
        for entry in chain.entries.values():
            index.take_in(connection, entry)
    return other


def add_versions(lake: Lake) -> None:
    for dataset in lake.published.datasets():
        sync_versions(lake.catalog, lake.published, dataset)


def add_runs(lake: Lake, chain: Chain) -> None:
    lost = chain.excused()
    batches = (lake.history.read(path) for _, fact in chain.facts("runs") for path in fact.files if path not in lost)
    for lines in batches:
        with lake.catalog.write() as connection:
            record_reports(connection, [RunReport.from_json(line) for line in lines.splitlines()])
