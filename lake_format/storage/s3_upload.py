"""Writing one object to S3, whole or in parts."""

import base64
import contextlib
import hashlib
import io
import random
import time
import uuid
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any, BinaryIO, Protocol, Self

from lake_format.errors import AccessDeniedError, MissingObjectError, StorageError
from lake_format.storage.base import Bytes
from lake_format.storage.bucket import RefusedError
from lake_format.storage.pieces import parts_of
from lake_format.storage.usage import USAGE

_PART_BYTES = 16 << 20
_CONFLICTS = 8
_WRITER = "lake-writer"  # metadata by which a writer knows its own object when the answer to its request was lost
_needing_checksums: set[str] = set()  # buckets with Object Lock; the others are spared the hashing


class Bucket(Protocol):
    @property
    def bucket(self) -> str: ...

    @property
    def storage_class(self) -> str | None: ...

    @property
    def kms_key(self) -> str | None: ...

    def call(self, action: str, key: str, method: str, **arguments: Any) -> Any: ...

    def impatient(self) -> Self: ...


def object_settings(store: Bucket) -> dict[str, str]:
    settings = {"StorageClass": store.storage_class} if store.storage_class else {}
    return settings | ({"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": store.kms_key} if store.kms_key else {})


class Upload:
    def __init__(self, store: Bucket, key: str, condition: Mapping[str, str]) -> None:
        self._store, self._key, self._condition, self._writer = store, key, condition, uuid.uuid4().hex
        self._settings: dict[str, Any] = {"Metadata": {_WRITER: self._writer}, **object_settings(store)}

    def send(self, data: Bytes | BinaryIO) -> bool:
        """Returns False if the condition fails."""
        file = io.BytesIO(data) if isinstance(data, bytes | bytearray | memoryview) else data
        start, conflicts = file.tell() if file.seekable() else None, 0
        while True:
            try:
                self._send(parts_of(file, _PART_BYTES))
                return True
            except RefusedError as error:
                if error.code in ("PreconditionFailed", "NoSuchUpload") and self._is_own():
                    return True
                if error.code == "PreconditionFailed":
                    return False
                conflicts += 1
                if error.code != "ConditionalRequestConflict" or start is None or conflicts == _CONFLICTS:
                    raise
            # After a 409 an upload in parts cannot be completed, and has to begin again.
            time.sleep(random.uniform(0, 0.05 * 2**conflicts))
            file.seek(start)

    def abort(self, upload: str, store: Bucket | None = None) -> None:
        try:
            (store or self._store).call("abandon an upload of", self._key, "abort_multipart_upload", UploadId=upload)
        except RefusedError as error:
            if error.code != "NoSuchUpload":
                raise

    def _send(self, parts: Iterator[bytes]) -> None:
        first, second = next(parts, b""), next(parts, None)
        if second is None:
            self._put("put_object", first, **self._settings, **self._condition)
            return
        upload = self._store.call("write", self._key, "create_multipart_upload", **self._settings)["UploadId"]
        try:
            sent = [
                {
                    "PartNumber": number,
                    "ETag": self._put("upload_part", part, UploadId=upload, PartNumber=number)["ETag"],
                }
                for number, part in enumerate(chain([first, second], parts), 1)
            ]
            whole = {"UploadId": upload, "MultipartUpload": {"Parts": sent}}
            self._store.call("write", self._key, "complete_multipart_upload", **whole, **self._condition)
        except BaseException:
            with contextlib.suppress(StorageError):
                self.abort(upload, self._store.impatient())
            raise

    def _put(self, method: str, body: bytes, **arguments: Any) -> Any:
        USAGE.bytes_written += len(body)
        if self._store.bucket not in _needing_checksums:
            try:
                return self._store.call("write", self._key, method, Body=body, **arguments)
            except RefusedError as error:
                if error.code not in ("InvalidRequest", "MissingContentMD5"):
                    raise
                _needing_checksums.add(self._store.bucket)
        checksum = base64.b64encode(hashlib.md5(body, usedforsecurity=False).digest()).decode()
        return self._store.call("write", self._key, method, Body=body, ContentMD5=checksum, **arguments)

    def _is_own(self) -> bool:
        try:
            metadata = self._store.call("read", self._key, "head_object")["Metadata"]
        except (MissingObjectError, AccessDeniedError):
            return False
        return {name.lower(): value for name, value in metadata.items()}.get(_WRITER) == self._writer
