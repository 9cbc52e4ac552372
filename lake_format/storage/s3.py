"""A store below a prefix of an S3 bucket. Credentials and endpoint come from the standard AWS settings."""

import builtins
import contextlib
import io
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, BinaryIO, Self, TypeVar

from lake_format.errors import AccessDeniedError, CredentialsError, MissingObjectError, StorageError, UsageError
from lake_format.storage.base import Bytes, Entry, Store
from lake_format.storage.bucket import DELETES_AT_ONCE, BucketStore, RefusedError
from lake_format.storage.pieces import READ_BUFFER, RangeFile
from lake_format.storage.s3_client import STANDARD, Connection, request
from lake_format.storage.s3_upload import Upload, object_settings

T = TypeVar("T")

_PAGE = 1000
_NEXT_PAGE = {
    "NextContinuationToken": "ContinuationToken",
    "NextKeyMarker": "KeyMarker",
    "NextVersionIdMarker": "VersionIdMarker",
    "NextUploadIdMarker": "UploadIdMarker",
}


@dataclass(frozen=True)
class _Entry(Entry):
    """A listing may give milliseconds and a HEAD request does not, so times are cut to seconds and this decides."""

    etag: str

    @property
    def is_backdated(self) -> bool:
        return "-" in self.etag  # it came in parts


@dataclass(frozen=True)
class S3Store(BucketStore):
    cloud = "s3"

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

    def read(self, key: str) -> bytes:
        return self._get(key)

    def read_range(self, key: str, start: int, length: int) -> bytes:
        return self._range(key, start, length)

    def read_often(self, key: str, start: int, length: int) -> bytes:
        from lake_format.storage.s3_signed import read_signed  # with ssl, which is slow to import

        data = read_signed(self.connection, self.bucket, self._key(key), start, length)
        return self._range(key, start, length) if data is None else data

    def open(self, key: str) -> BinaryIO:
        found = self.call("read", key, "head_object")
        # An object that is replaced meanwhile fails to be read, rather than giving parts of both.
        file = RangeFile(lambda start, n: self._range(key, start, n, IfMatch=found["ETag"]), found["ContentLength"])
        return io.BufferedReader(file, READ_BUFFER)

    def stat(self, key: str) -> Entry | None:
        if not self._key(key):
            return None
        try:
            found = self.call("read", key, "head_object")
        except MissingObjectError:
            return None
        return _Entry(key, found["ContentLength"], found["LastModified"].timestamp(), found["ETag"].strip('"'))

    def shows(self, key: str) -> bool:
        def get(client: Any) -> bytes:  # the answer to a HEAD would not say why it is denied
            return client.get_object(Bucket=self.bucket, Key=self._key(key))["Body"].read()

        try:
            request(get, "read", self.url(key), self.connection, self.patience)
        except CredentialsError:
            raise
        except (AccessDeniedError, MissingObjectError):
            return False
        return True

    def list(self, prefix: str = "") -> Iterator[Entry]:
        for page in self._pages("list_objects_v2", prefix, Prefix=self._folder(prefix), MaxKeys=_PAGE):
            for item in page.get("Contents", ()):
                if not item["Key"].endswith("/"):  # consoles make such objects to show empty folders
                    key, modified = self._relative(item["Key"]), item["LastModified"].timestamp() // 1
                    yield _Entry(key, item["Size"], modified, item["ETag"].strip('"'))

    def _folder_objects(self, prefix: str) -> Iterator[str]:
        for page in self._pages("list_objects_v2", prefix, Prefix=self._folder(prefix), MaxKeys=_PAGE):
            yield from (self._relative(item["Key"]) for item in page.get("Contents", ()) if item["Key"].endswith("/"))

    def folders(self, prefix: str = "") -> Iterator[str]:
        folder = self._folder(prefix)
        for page in self._pages("list_objects_v2", prefix, Prefix=folder, Delimiter="/", MaxKeys=_PAGE):
            yield from (item["Prefix"][len(folder) : -1] for item in page.get("CommonPrefixes", ()))

    def write(self, key: str, data: Bytes | BinaryIO) -> None:
        Upload(self, key, {}).send(data)

    def create(self, key: str, data: Bytes | BinaryIO) -> bool:
        return Upload(self, key, {"IfNoneMatch": "*"}).send(data)

    def copy(self, key: str, source: Store, seen: Entry) -> bool:
        if (
            not (isinstance(source, S3Store) and isinstance(seen, _Entry))
            or source.connection.endpoint != self.connection.endpoint
        ):
            return False
        settings = {"CopySourceIfMatch": f'"{seen.etag}"', "MetadataDirective": "REPLACE", **object_settings(self)}
        original = {"Bucket": source.bucket, "Key": source._key(seen.key)}
        try:
            self._request("write", key, lambda client: client.copy(original, self.bucket, self._key(key), settings))
        except StorageError:
            return False  # writing it the usual way says what is wrong, if anything is
        return True

    def delete(self, key: str) -> None:
        versions = self._versions(key)
        if versions is None:
            self.call("delete", key, "delete_object")
        self._delete_versions(versions or [])

    def delete_folder(self, prefix: str) -> None:
        versions = self._versions(prefix, below=True)
        if versions is None:
            super().delete_folder(prefix)
        self._delete_versions(versions or [])

    def forget_history(self, key: str) -> None:
        """With an empty key, of the whole store: that reaches objects which others have hidden by deleting them."""
        versions = self._versions(key, below=not key) or []
        self._delete_versions([version for version in versions if not version["IsLatest"]])

    def discard_partial_writes(self) -> None:
        # Some servers match a prefix of uploads only against whole keys, so the filtering is done here.
        for page in self._pages("list_multipart_uploads", ""):
            for upload in page.get("Uploads", ()):
                if upload["Key"].startswith(self._folder("")):
                    Upload(self, self._relative(upload["Key"]), {}).abort(upload["UploadId"])

    def _request(self, action: str, key: str, call: Callable[[Any], T]) -> T:
        try:
            return request(call, action, self.url(key), self.connection, self.patience)
        except AccessDeniedError:
            if action == "read" and self._listed_as_absent(key):
                raise MissingObjectError(f"Cannot read {self.url(key)}: it does not exist.") from None
            raise

    def _listed_as_absent(self, key: str) -> bool:
        """S3 may deny a missing key to one who may list only part of the bucket, as every role's policy has it."""
        with contextlib.suppress(AccessDeniedError):
            page = next(self._pages("list_objects_v2", key, Prefix=self._key(key), MaxKeys=1))
            return all(item["Key"] != self._key(key) for item in page.get("Contents", ()))
        return False

    def call(self, action: str, key: str, method: str, **arguments: Any) -> Any:
        arguments |= {"Bucket": self.bucket, "Key": self._key(key)}
        return self._request(action, key, lambda client: getattr(client, method)(**arguments))

    def _get(self, key: str, **arguments: str) -> bytes:
        arguments |= {"Bucket": self.bucket, "Key": self._key(key)}
        return self._request("read", key, lambda client: client.get_object(**arguments)["Body"].read())

    def _range(self, key: str, start: int, length: int, **conditions: str) -> bytes:
        try:
            return self._get(key, Range=f"bytes={start}-{start + max(1, length) - 1}", **conditions)[:length]
        except RefusedError as error:
            if error.code != "InvalidRange":
                raise
            return b""

    def _pages(self, method: str, prefix: str, **arguments: Any) -> Iterator[Any]:
        while True:
            page = self._request("list", prefix, lambda c: getattr(c, method)(Bucket=self.bucket, **arguments))
            yield page
            if not page.get("IsTruncated"):
                return
            arguments.update({name: page[answer] for answer, name in _NEXT_PAGE.items() if page.get(answer)})

    def _versions(self, key: str, below: bool = False) -> builtins.list[Any] | None:
        """Versions and delete markers of a key, or of all below it. None if the server has no notion of versions."""
        prefix, found = self._folder(key) if below else self._key(key), []
        try:
            for page in self._pages("list_object_versions", key, Prefix=prefix, MaxKeys=_PAGE):
                items = [*page.get("Versions", ()), *page.get("DeleteMarkers", ())]
                found += [item for item in items if below or item["Key"] == prefix]
                if not below and any(item["Key"] != prefix for item in items):
                    break  # a key sorts before all that it is a prefix of
        except RefusedError as error:
            if error.code != "NotImplemented":
                raise
            return None
        return found

    def _delete_versions(self, versions: builtins.list[Any]) -> None:
        def delete(version: Any) -> None:
            self.call("delete", self._relative(version["Key"]), "delete_object", VersionId=version["VersionId"])

        with ThreadPoolExecutor(DELETES_AT_ONCE) as threads:
            for latest in (False, True):  # the current ones go last, or a kill in between would bring an old one back
                tuple(threads.map(delete, [version for version in versions if version["IsLatest"] == latest]))
