"""Asset checks."""

import dagster as dg

COUNTS_BALANCE = "counts_balance"
ALL_ROWS_SCREENED = "all_rows_screened"


def balance_spec(asset: dg.AssetKey) -> dg.AssetCheckSpec:
    description = "Every record that came in was passed on, or removed by a named rule."
    return dg.AssetCheckSpec(COUNTS_BALANCE, asset=asset, description=description, blocking=True)


def balance_result(records_in: int, records_out: int, removed: int) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        check_name=COUNTS_BALANCE,
        passed=records_in == records_out + removed,
        metadata={"records_in": records_in, "records_out": records_out, "removed": removed},
    )


def screened_spec(asset: dg.AssetKey) -> dg.AssetCheckSpec:
    description = "Every row of every shard was scanned for personal data once more before it was written."
    return dg.AssetCheckSpec(ALL_ROWS_SCREENED, asset=asset, description=description, blocking=True)


def screened_result(scanned: int, written: int) -> dg.AssetCheckResult:
    metadata = {"rows_scanned": scanned, "rows_written": written}
    return dg.AssetCheckResult(check_name=ALL_ROWS_SCREENED, passed=scanned == written, metadata=metadata)


def unscreened_result(problem: str) -> dg.AssetCheckResult:
    metadata = {"problem": dg.MetadataValue.text(problem)}
    return dg.AssetCheckResult(check_name=ALL_ROWS_SCREENED, passed=False, metadata=metadata)
