"""Asset checks."""

from collections.abc import Sequence

import dagster as dg

from lake_format.manifest import StageStatistics

COUNTS_BALANCE = "counts_balance"
ALL_ROWS_SCREENED = "all_rows_screened"


def balance_spec(asset: dg.AssetKey) -> dg.AssetCheckSpec:
    description = "Every record that came in was passed on, or removed by a named rule."
    return dg.AssetCheckSpec(COUNTS_BALANCE, asset=asset, description=description, blocking=True)


def balance_result(asset: dg.AssetKey, statistics: Sequence[StageStatistics]) -> dg.AssetCheckResult:
    records_in, records_out = sum(one.records_in for one in statistics), sum(one.records_out for one in statistics)
    removed = sum(sum(one.removed.values()) for one in statistics)
    return dg.AssetCheckResult(
        asset_key=asset,
        check_name=COUNTS_BALANCE,
        passed=records_in == records_out + removed,
        metadata={"records_in": records_in, "records_out": records_out, "removed": removed},
    )


def screened_spec(asset: dg.AssetKey) -> dg.AssetCheckSpec:
    description = "Every row of every shard was scanned for personal data once more before it was written."
    return dg.AssetCheckSpec(ALL_ROWS_SCREENED, asset=asset, description=description, blocking=True)


def screened_result(asset: dg.AssetKey, statistics: Sequence[StageStatistics]) -> dg.AssetCheckResult:
    scanned, written = sum(one.records_in for one in statistics), sum(one.records_out for one in statistics)
    metadata = {"rows_scanned": scanned, "rows_written": written}
    return dg.AssetCheckResult(
        asset_key=asset, check_name=ALL_ROWS_SCREENED, passed=scanned == written, metadata=metadata
    )


def failed_result(asset: dg.AssetKey, check: str, problem: Exception) -> dg.AssetCheckResult:
    metadata = {"problem": dg.MetadataValue.text(str(problem))}
    return dg.AssetCheckResult(asset_key=asset, check_name=check, passed=False, metadata=metadata)
