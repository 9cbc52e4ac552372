"""A store as a file system of Arrow's, for queries that read only some columns of many shards."""

import os
import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import pyarrow.fs
from fsspec import AbstractFileSystem

from lake_format.errors import LakeError
from lake_format.storage import Store
from lake_format.storage.pieces import RangeFile
from lake_format.storage.s3 import S3Store


def arrow_files(store: Store, sizes: Mapping[str, int], failures: list[LakeError]) -> tuple[Any, dict[str, str]]:
    """The file system, and the path in it of each key of `sizes`. DuckDB turns errors into text, so they are noted."""
    if store.local_path():
        return pyarrow.fs.LocalFileSystem(), {key: store.url(key) for key in sizes}
    if isinstance(store, S3Store):
        return _s3_files(store), {key: store.url(key).removeprefix("s3://") for key in sizes}
    files = pyarrow.fs.PyFileSystem(pyarrow.fs.FSSpecHandler(_StoreFiles(store, sizes, failures)))
    return files, {key: key for key in sizes}


class _StoreFiles(AbstractFileSystem):
    """Arrow's own clients for these clouds find credentials by other rules than the lake's."""

    cachable = False

    def __init__(self, store: Store, sizes: Mapping[str, int], failures: list[LakeError]) -> None:
        super().__init__()
        self._store, self._sizes, self._failures = store, sizes, failures

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        return {"name": path, "size": self._sizes[path], "type": "file"}

    def _open(self, path: str, **_: Any) -> RangeFile:
        return RangeFile(partial(self._read, path), self._sizes[path])

    def _read(self, key: str, start: int, length: int) -> bytes:
        try:
            return self._store.read_range(key, start, length)
        except LakeError as error:
            self._failures.append(error)
            raise


def _s3_files(store: S3Store) -> pyarrow.fs.S3FileSystem:
    """Arrow's own client, told all that boto3 has worked out: left alone, it follows only part of the AWS settings."""
    client = store.request("query", "", lambda client: client.meta)
    credentials = store.connection.session().get_credentials().get_frozen_credentials()
    region = store.request("query", "", partial(_region_of, store.bucket))
    # AWS's endpoints are regional, so Arrow chooses among them.
    is_aws = re.fullmatch(r"https://s3([.-][a-z0-9-]+)?\.amazonaws\.com(\.cn)?", client.endpoint_url)
    return pyarrow.fs.S3FileSystem(
        access_key=credentials.access_key,
        secret_key=credentials.secret_key,
        session_token=credentials.token,
        region=region,
        endpoint_override=None if is_aws else client.endpoint_url,
        tls_ca_file_path=os.environ.get("AWS_CA_BUNDLE"),
        request_timeout=20,
        retry_strategy=pyarrow.fs.AwsDefaultS3RetryStrategy(max_attempts=8),
    )


def _region_of(bucket: str, client: Any) -> str:
    """boto3 follows a bucket to its region, and Arrow does not. S3 names it even when it denies the request."""
    try:
        answer = client.head_bucket(Bucket=bucket)
    except client.exceptions.ClientError as error:
        answer = error.response
    named = answer["ResponseMetadata"]["HTTPHeaders"].get("x-amz-bucket-region")
    return named or client.meta.region_name.replace("aws-global", "us-east-1")
