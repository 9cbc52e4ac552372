"""The lake's lifecycle rules, among the others of its buckets."""

from dataclasses import replace
from typing import Any

import xxhash

from lake_core.settings.model import LakeSettings
from lake_format.errors import AccessDeniedError, StorageError, UsageError
from lake_format.storage import Store
from lake_format.storage.failures import RefusedError
from lake_format.storage.s3 import S3Store

Rule = dict[str, Any]


def wanted_rules(raw: Store, settings: LakeSettings) -> tuple[S3Store, list[Rule]]:
    """The raw zone, and the rules that the settings ask of its bucket."""
    cold = settings.s3.cold_raw
    if not isinstance(raw, S3Store):
        where = "a folder" if raw.local_path() else f"at {raw.url()}. Set a rule for that prefix with its cloud's tools"
        raise UsageError(f"Lifecycle rules are for a raw zone on S3, and this lake's is {where}.")
    if cold is None:
        return raw, []
    move = {"Days": cold.after_days, "StorageClass": cold.storage_class}
    below = {"Prefix": f"{raw.prefix}/".lstrip("/")}
    return raw, [{"ID": _rule_name(raw), "Status": "Enabled", "Filter": below, "Transitions": [move]}]


def apply_rules(raw: Store, settings: LakeSettings) -> bool:
    """Returns whether anything changed. S3 replaces a bucket's rules as a whole, so the others are sent back too."""
    raw, wanted = wanted_rules(raw, settings)
    found = _call(raw, "read", "get_bucket_lifecycle_configuration")
    rules = found.get("Rules", [])
    others = [rule for rule in rules if rule.get("ID") != _rule_name(raw)]
    if [rule for rule in rules if rule not in others] == wanted:
        return False
    if others or wanted:
        kept = {name: found[name] for name in ("TransitionDefaultMinimumObjectSize",) if name in found}
        _call(
            raw, "set", "put_bucket_lifecycle_configuration", LifecycleConfiguration={"Rules": others + wanted}, **kept
        )
    else:
        _call(raw, "remove", "delete_bucket_lifecycle")
    return True


def _rule_name(raw: S3Store) -> str:
    """Several lakes can share a bucket."""
    return f"lake-cold-raw-{xxhash.xxh3_64_hexdigest(raw.prefix.encode())}"


def _call(raw: S3Store, verb: str, method: str, **arguments: Any) -> dict[str, Any]:
    action, bucket = f"{verb} the lifecycle rules of", f"s3://{raw.bucket}"
    try:
        whole = replace(raw, prefix="")
        return whole.request(action, "", lambda client: getattr(client, method)(Bucket=raw.bucket, **arguments))
    except AccessDeniedError:
        raise AccessDeniedError(
            f"Cannot {action} {bucket}: access is denied. This is for the bucket's administrator: it takes "
            "s3:GetLifecycleConfiguration and s3:PutLifecycleConfiguration, which no role of `lake policy` has."
        ) from None
    except RefusedError as error:
        if error.code == "NoSuchLifecycleConfiguration":
            return {}
        raise StorageError(f"{error} Check that the server has the class that `s3.cold_raw` names.") from None
