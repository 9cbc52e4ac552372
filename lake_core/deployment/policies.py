"""IAM policies that give each role what it needs of one lake, and no more."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import orjson

from lake_core.base.zones import OWN, ZONES_FILE, Zones
from lake_core.settings.model import LakeSettings
from lake_format.errors import UsageError
from lake_format.names import Ref, check_name, did_you_mean
from lake_format.published import LAKE_FILE, Published
from lake_format.storage import Store
from lake_format.storage.s3 import S3Store

Statement = dict[str, Any]

MOST_CHARACTERS = 6144  # of a managed policy, white space apart
_READ = ["s3:GetObject"]
_WRITE = ["s3:PutObject", "s3:AbortMultipartUpload"]
_DELETE = ["s3:DeleteObject", "s3:DeleteObjectVersion"]  # erasure must reach old versions


def trainer_policy(zones: Zones, datasets: Sequence[str] = ()) -> dict[str, Any]:
    """Read the published zone, or only these datasets, and report runs."""
    folders = [f"{name}/*" for name in datasets]
    keys = [LAKE_FILE, ZONES_FILE, *folders] if datasets else ["*"]
    return _policy(
        *_objects("ReadPublished", _READ, zones.published, keys),
        *_listing("ListPublished", ["s3:ListBucket"], zones.published, keys),
        *_objects("ReportRuns", ["s3:PutObject"], zones.runs),
        *(
            one | {"Effect": "Deny"}
            for one in _objects("KeepHistory", _READ, zones.published, [f"{OWN}/*"])
            if not datasets
        ),
        *_encryption(zones.published),
    )


def producer_policy(zones: Zones, sources: Sequence[str] = ()) -> dict[str, Any]:
    """Add drops to the inbox, or only to these sources. Listing lets a copy that was cut short go on."""
    keys = [f"{check_name(name, 'source')}/*" for name in sources] or ["*"]
    return _policy(
        *_objects("AddDrops", _WRITE, zones.inbox, keys),
        *_listing("ListDrops", ["s3:ListBucket"], zones.inbox, keys),
        *_encryption(zones.inbox),
    )


def pipeline_policy(zones: Zones) -> dict[str, Any]:
    """Work in every zone, since erasure rewrites files in all but runs; change nothing of the bucket itself."""
    statements: list[Statement] = []
    for name, store in zones:
        statements += _objects(f"Use{name.title()}", _READ + _DELETE + ([] if name == "runs" else _WRITE), store)
        statements += _listing(f"List{name.title()}", ["s3:ListBucket", "s3:ListBucketVersions"], store)
    # This action takes no condition on the prefix.
    if buckets := sorted({_bucket(store) for _, store in zones if isinstance(store, S3Store)}):
        statements.append(_allow("FindAbandonedUploads", ["s3:ListBucketMultipartUploads"], buckets))
    return _policy(
        *statements,
        *(one for store in [s for _, s in zones if isinstance(s, S3Store)][:1] for one in _encryption(store)),
    )


def in_pieces(make: Callable[[Sequence[str]], dict[str, Any]], names: Sequence[str]) -> list[dict[str, Any]]:
    """Policies that are each within IAM's limit, and that together allow what `make(names)` does."""
    groups: list[list[str]] = [[]]
    for name in names:
        if groups[-1] and len(orjson.dumps(make([*groups[-1], name]))) > MOST_CHARACTERS:
            groups.append([])
        groups[-1].append(name)
    return [make(group) for group in groups]


def with_parts(published: Published, settings: LakeSettings, names: Sequence[str]) -> list[str]:
    """The datasets, and those that the mixes among them read from, in lake.yaml or in any published version."""
    known, found = {*settings.datasets, *settings.mixes}, set(names)
    for name in names:
        if name not in known and (name != Ref.parse(name).dataset or not published.numbers(name)):
            raise UsageError(f"There is no dataset `{name}`.{did_you_mean(name, known)}")
        if name not in settings.datasets:
            parts = settings.mixes[name].parts if name in settings.mixes else []
            for number in published.numbers(name):
                parts += [part.version for part in published.manifest(f"{name}@{number}").parts]
            found |= {Ref.parse(part).dataset for part in parts}
    return sorted(found)


def _policy(*statements: Statement) -> dict[str, Any]:
    if not statements:
        raise UsageError(
            "This role's zones are folders, where file modes do the work of a policy: other users can read published "
            "and add to runs, and nothing else. Run `lake doctor` as one of them to check. For S3, set `storage`."
        )
    return {"Version": "2012-10-17", "Statement": list(statements)}


def _encryption(store: Store) -> Iterator[Statement]:
    if isinstance(store, S3Store) and (key := store.kms_key):
        actions, anywhere = (
            ["kms:Decrypt", "kms:GenerateDataKey"],
            f"{_bucket(store).partition(':s3:')[0]}:kms:*:*:key/",
        )
        if "alias/" in key:  # IAM takes no alias as a resource
            alias = {"ForAnyValue:StringEquals": {"kms:ResourceAliases": key[key.index("alias/") :]}}
            yield _allow("UseKey", actions, [f"{anywhere}*"]) | {"Condition": alias}
        else:
            yield _allow("UseKey", actions, [key if key.startswith("arn:") else anywhere + key])


def _allow(name: str, actions: Sequence[str], resources: Sequence[str]) -> Statement:
    return {"Sid": name, "Effect": "Allow", "Action": list(actions), "Resource": list(resources)}


def _objects(name: str, actions: Sequence[str], store: Store, keys: Sequence[str] = ("*",)) -> Iterator[Statement]:
    if isinstance(store, S3Store):
        yield _allow(name, actions, [f"{_bucket(store)}/{pattern}" for pattern in _patterns(store, keys)])


def _listing(name: str, actions: Sequence[str], store: Store, keys: Sequence[str] = ("*",)) -> Iterator[Statement]:
    if isinstance(store, S3Store):
        patterns = _patterns(store, keys)
        condition = {} if patterns == ["*"] else {"Condition": {"StringLike": {"s3:prefix": patterns}}}
        yield _allow(name, actions, [_bucket(store)]) | condition


def _patterns(store: S3Store, keys: Sequence[str]) -> list[str]:
    prefix = re.sub(r"[*?$]", r"${\g<0>}", store.prefix)  # how IAM writes these as themselves
    return [f"{prefix}/{key}".lstrip("/") for key in keys]


def _bucket(store: S3Store) -> str:
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION", "")
    partition = "aws-cn" if region.startswith("cn-") else "aws-us-gov" if region.startswith("us-gov-") else "aws"
    return f"arn:{partition}:s3:::{store.bucket}"
