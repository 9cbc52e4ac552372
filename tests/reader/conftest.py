import inspect

import pyarrow.parquet as pq
import pytest

from lake_format.storage import LocalStore
from tests.support.minio import bucket, minio  # noqa: F401
from tests.support.versions import Zone

# The reader takes an older pyarrow than the lake writes with. One that lacks this option has no such limit to lift.
if "max_rows_per_page" not in inspect.signature(pq.ParquetWriter).parameters:
    writer = pq.ParquetWriter
    pq.ParquetWriter = lambda *given, max_rows_per_page, **options: writer(*given, **options)


@pytest.fixture(params=[1, 2], ids="order{}".format)
def zone(tmp_path, request):
    """web@1: 20 training shards of two sources, about 50,000 tokens, and a validation shard."""
    zone = Zone(LocalStore(tmp_path / "lake" / "published", durable=False), order=request.param)
    tables = [zone.rows(80, source) for source in ["news"] * 14 + ["wiki"] * 6]
    zone.publish("web", [*tables, zone.rows(30, "news", "validation")])
    return zone
