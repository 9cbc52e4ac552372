"""Grants as an IAM policy of AWS."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import orjson

from lake_core.deployment.policies.grants import Grant, is_folder, of_writers
from lake_format.storage import BucketStore
from lake_format.storage.s3 import S3Store

Statement = dict[str, Any]

MOST_CHARACTERS = 6144  # of a managed policy, white space apart
_ACTIONS = {
    "read": ["s3:GetObject"],
    "delete": ["s3:DeleteObject", "s3:DeleteObjectVersion"],
    "write": ["s3:PutObject"],
}


def policy(grants: Sequence[Grant]) -> dict[str, Any]:
    statements = [statement for grant in grants for statement in _statements(grant)]
    statements += [
        _allow("KeepHistory", _ACTIONS["read"], _objects(grant, [grant.hidden])) | {"Effect": "Deny"}
        for grant in grants
        if grant.hidden
    ]
    if buckets := sorted({_bucket(grant.store) for grant in of_writers(grants)}):  # it takes no condition on the prefix
        statements.append(_allow("FindAbandonedUploads", ["s3:ListBucketMultipartUploads"], buckets))
    return {"Version": "2012-10-17", "Statement": [*statements, *_encryption(grants[0].store)]}


def in_pieces(make: Callable[[Sequence[str]], dict[str, Any]], names: Sequence[str]) -> list[dict[str, Any]]:
    """Policies that are each within IAM's limit, and that together allow what `make(names)` does."""
    groups: list[list[str]] = [[]]
    for name in names:
        if groups[-1] and len(orjson.dumps(make([*groups[-1], name]))) > MOST_CHARACTERS:
            groups.append([])
        groups[-1].append(name)
    return [make(group) for group in groups]


def _statements(grant: Grant) -> Iterator[Statement]:
    actions = [name for action, names in _ACTIONS.items() if action in grant.actions for name in names]
    if "write" in grant.actions and "list" in grant.actions:  # a run's report is never large enough for parts
        actions.append("s3:AbortMultipartUpload")
    yield _allow(grant.verb + grant.noun, actions, _objects(grant, grant.keys))
    if "list" in grant.actions:
        listing = ["s3:ListBucket"] + ["s3:ListBucketVersions"] * ("delete" in grant.actions)
        patterns = _patterns(grant, grant.keys)
        condition = {} if patterns == ["*"] else {"Condition": {"StringLike": {"s3:prefix": patterns}}}
        yield _allow(f"List{grant.noun}", listing, [_bucket(grant.store)]) | condition


def _encryption(store: BucketStore) -> Iterator[Statement]:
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


def _objects(grant: Grant, keys: Sequence[str]) -> list[str]:
    return [f"{_bucket(grant.store)}/{pattern}" for pattern in _patterns(grant, keys)]


def _patterns(grant: Grant, keys: Sequence[str]) -> list[str]:
    # The substitution is how IAM writes these signs as themselves.
    return [re.sub(r"[*?$]", r"${\g<0>}", name) + ("*" if is_folder(name) else "") for name in grant.names(keys)]


def _bucket(store: BucketStore) -> str:
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION", "")
    partition = "aws-cn" if region.startswith("cn-") else "aws-us-gov" if region.startswith("us-gov-") else "aws"
    return f"arn:{partition}:s3:::{store.bucket}"
