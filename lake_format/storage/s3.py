"""A store below a prefix of an S3 bucket. Credentials and endpoint come from the standard AWS settings."""

import base64
import hashlib
import os
import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit

from lake_format.errors import AccessDeniedError, CredentialsError, MissingObjectError, StorageError, UsageError
from lake_format.storage.bucket import PAGE, BucketStore, ObjectVersion, Revision
from lake_format.storage.failures import BEGIN_AGAIN, Failure, RefusedError
from lake_format.storage.s3_client import STANDARD, Connection, failure_of

T = TypeVar("T")

_WRITER = "lake-writer"
_NEXT_PAGE = {
    "NextContinuationToken": "ContinuationToken",
    "NextKeyMarker": "KeyMarker",
    "NextVersionIdMarker": "VersionIdMarker",
    "NextUploadIdMarker": "UploadIdMarker",
}
_needing_checksums: set[str] = set()  # buckets with Object Lock; the others are spared the hashing


class _Object(Revision):
    @property
    def is_backdated(self) -> bool:
        return "-" in self.tag  # it came in parts


@dataclass(frozen=True)
class S3Store(BucketStore):
    cloud, service, packages = "s3", "S3", "boto3"
    variables = (
        "AWS_ENDPOINT_URL",
        "AWS_ENDPOINT_URL_S3",
        "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY",
        "AWS_SESSION_TOKEN",
        "AWS_PROFILE",
        "AWS_REGION",
    )
    how_to_sign_in = "Set or renew AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or set AWS_PROFILE, or use a role."

    storage_class: str | None = None
    kms_key: str | None = None  # that the server encrypts new objects with
    connection: Connection = STANDARD

    @classmethod
    def from_url(cls, url: str, *, storage_class: str | None = None, endpoint: str | None = None) -> Self:
        bucket, _, prefix = url.removeprefix("s3://").partition("/")
        if not url.startswith("s3://") or not re.fullmatch(r"[A-Za-z0-9._-]{3,255}", bucket):
            raise UsageError("An S3 location is written s3://bucket/prefix. Credentials go in the AWS settings.")
        if bucket.endswith("--x-s3"):
            raise UsageError(
                f"{bucket} is a directory bucket of S3 Express, which is not supported: it lists objects in no order, "
                "and signs requests otherwise. Use a general purpose bucket."
            )
        return cls(bucket, prefix.strip("/"), storage_class, connection=Connection(endpoint))

    @property
    def bucket_url(self) -> str:
        return f"s3://{self.bucket}"

    @property
    def object_settings(self) -> dict[str, str]:
        """boto3's arguments for a new object."""
        settings = {"StorageClass": self.storage_class} if self.storage_class else {}
        if self.kms_key:
            settings |= {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": self.kms_key}
        return settings

    def read_often(self, key: str, start: int, length: int) -> bytes:
        from lake_format.storage.s3_signed import read_signed  # with ssl, which is slow to import

        data = read_signed(self.client, self.bucket, self._key(key), start, length)
        return self.read_range(key, start, length) if data is None else data

    def shows(self, key: str) -> bool:
        try:  # the answer to a HEAD would not say why it is denied
            super().request("read", key, lambda client: self._get(client, key, None, None))
        except CredentialsError:
            raise
        except (AccessDeniedError, MissingObjectError):
            return False
        return True

    def folders(self, prefix: str = "") -> Iterator[str]:
        folder = self._folder(prefix)
        for page in self._listing("list_objects_v2", prefix, Prefix=folder, Delimiter="/", MaxKeys=PAGE):
            yield from (item["Prefix"][len(folder) : -1] for item in page.get("CommonPrefixes", ()))

    def discard_partial_writes(self) -> None:
        # Some servers match a prefix of uploads only against whole keys, so the filtering is done here.
        for page in self._listing("list_multipart_uploads", ""):
            for upload in page.get("Uploads", ()):
                if upload["Key"].startswith(self._folder("")):
                    self._abort(self._relative(upload["Key"]), upload["UploadId"])

    def request(self, action: str, key: str, call: Callable[[Any], T], *, again: bool = True) -> T:
        try:
            return super().request(action, key, call, again=again)
        except AccessDeniedError:
            if action == "read" and self._listed_as_absent(key):
                raise MissingObjectError(f"Cannot read {self.url(key)}: it does not exist.") from None
            raise

    def _listed_as_absent(self, key: str) -> bool:
        """S3 may deny a missing key to one who may list only part of the bucket, as every role's policy has it."""
        with suppress(AccessDeniedError):
            page = next(self._listing("list_objects_v2", key, Prefix=self._key(key), MaxKeys=1))
            return all(item["Key"] != self._key(key) for item in page.get("Contents", ()))
        return False

    def _connect(self) -> Any:
        return self.connection.client()

    def _identity(self) -> Hashable:
        return self.connection, *map(os.environ.get, self.variables)

    def _server(self, client: Any) -> str:
        return f"S3 at {urlsplit(client.meta.endpoint_url).netloc.rpartition('@')[2]}" if client else "S3"

    def _failure(self, error: Exception) -> Failure | None:
        return failure_of(error)

    def _get(self, client: Any, key: str, span: range | None, tag: str | None) -> bytes:
        ends = {"Range": f"bytes={span[0]}-{span[-1]}"} if span else {}
        condition = {"IfMatch": f'"{tag}"'} if tag else {}
        return client.get_object(**self._at(key), **ends, **condition)["Body"].read()

    def _head(self, client: Any, key: str) -> Revision:
        found = client.head_object(**self._at(key))
        metadata = {name.lower(): value for name, value in found["Metadata"].items()}
        return _entry(key, found["ContentLength"], found, metadata.get(_WRITER))

    def _put(self, client: Any, key: str, data: bytes, writer: str, if_absent: bool) -> None:
        settings = {"Metadata": {_WRITER: writer}, **self.object_settings, **_condition(if_absent)}
        self._send_body(client, "put_object", key, data, **settings)

    def _put_parts(self, key: str, parts: Iterator[bytes], size: int, writer: str, if_absent: bool) -> None:
        settings = {"Metadata": {_WRITER: writer}, **self.object_settings}
        upload = self._call("write", key, "create_multipart_upload", **settings)["UploadId"]
        try:
            sent = []
            for number, part in enumerate(parts, 1):
                which = {"UploadId": upload, "PartNumber": number}
                send = partial(self._send_body, method="upload_part", key=key, body=part, **which)
                sent.append({"PartNumber": number, "ETag": self.request("write", key, send)["ETag"]})
            whole = {"UploadId": upload, "MultipartUpload": {"Parts": sent}}
            self._call("write", key, "complete_multipart_upload", **whole, **_condition(if_absent))
        except BaseException:
            with suppress(StorageError):
                self.impatient()._abort(key, upload)
            raise

    def _send_body(self, client: Any, method: str, key: str, body: bytes, **arguments: Any) -> Any:
        send = partial(getattr(client, method), **self._at(key), Body=body, **arguments)
        if self.bucket not in _needing_checksums:
            try:
                return send()
            except client.exceptions.ClientError as error:
                if error.response["Error"].get("Code") not in ("InvalidRequest", "MissingContentMD5"):
                    raise
                _needing_checksums.add(self.bucket)
        return send(ContentMD5=_md5(body))

    def _abort(self, key: str, upload: str) -> None:
        try:
            self._call("abandon an upload of", key, "abort_multipart_upload", UploadId=upload)
        except RefusedError as error:
            if error.code != BEGIN_AGAIN:  # else it is gone already
                raise

    def _copy(self, key: str, source: Self, seen: Revision) -> bool:
        if source.connection.endpoint != self.connection.endpoint:
            return False
        settings = {"CopySourceIfMatch": f'"{seen.tag}"', "MetadataDirective": "REPLACE", **self.object_settings}
        self.request("write", key, lambda c: c.copy(source._at(seen.key), **self._at(key), ExtraArgs=settings))
        return True

    def _probe_write(self, client: Any, key: str) -> None:
        try:
            client.put_object(**self._at(key), Body=b"probe", ContentMD5=_md5(b"other"))
        except client.exceptions.ClientError as error:
            if error.response["Error"].get("Code") not in ("BadDigest", "InvalidDigest"):
                raise

    def _probe_delete(self, absent_key: str) -> None:
        try:
            self._remove(absent_key)
        except AccessDeniedError as denial:
            try:
                self._remove(absent_key, VersionId="null")  # that is a permission of its own
            except RefusedError as error:
                if error.code != "NoSuchVersion":  # the server has no notion of versions
                    raise denial from None
        with suppress(StorageError):
            self.delete(absent_key)  # a versioned bucket has marked the key as deleted

    def _objects(self, prefix: str) -> Iterator[Revision]:
        for page in self._listing("list_objects_v2", prefix, Prefix=self._folder(prefix), MaxKeys=PAGE):
            yield from (_entry(self._relative(item["Key"]), item["Size"], item) for item in page.get("Contents", ()))

    def _list_versions(self, place: str, start: str) -> Iterator[ObjectVersion]:
        try:
            for page in self._listing("list_object_versions", place, Prefix=start, MaxKeys=PAGE):
                items = [*page.get("Versions", ()), *page.get("DeleteMarkers", ())]
                for item in sorted(items, key=itemgetter("Key")):
                    yield ObjectVersion(item["Key"], item["IsLatest"], {"VersionId": item["VersionId"]})
        except RefusedError as error:
            if error.code != "NotImplemented":  # such a server has no notion of versions
                raise
            for page in self._listing("list_objects_v2", place, Prefix=start, MaxKeys=PAGE):
                yield from (ObjectVersion(item["Key"], True, {}) for item in page.get("Contents", ()))

    def _delete(self, client: Any, key: str, **which: Any) -> None:
        client.delete_object(**self._at(key), **which)

    def _at(self, key: str) -> dict[str, str]:
        return {"Bucket": self.bucket, "Key": self._key(key)}

    def _call(self, action: str, key: str, method: str, **arguments: Any) -> Any:
        return self.request(action, key, lambda client: getattr(client, method)(**self._at(key), **arguments))

    def _listing(self, method: str, place: str, **query: Any) -> Iterator[Any]:
        """Whole pages."""

        def page(client: Any, token: dict[str, str] | None) -> tuple[list[Any], dict[str, str] | None]:
            found = getattr(client, method)(Bucket=self.bucket, **query, **(token or {}))
            markers = {name: found[answer] for answer, name in _NEXT_PAGE.items() if found.get(answer)}
            return [found], markers if found.get("IsTruncated") else None

        return self._pages(place, page)


def _entry(key: str, size: int, answer: Any, writer: str | None = None) -> Revision:
    """A listing may give milliseconds and a HEAD request does not, so times are cut to seconds and the tag decides."""
    return _Object(key, size, answer["LastModified"].timestamp() // 1, answer["ETag"].strip('"'), writer)


def _condition(if_absent: bool) -> dict[str, str]:
    return {"IfNoneMatch": "*"} if if_absent else {}


def _md5(body: bytes) -> str:
    return base64.b64encode(hashlib.md5(body, usedforsecurity=False).digest()).decode()
