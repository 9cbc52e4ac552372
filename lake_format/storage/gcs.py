"""A store below a prefix of a Google Cloud Storage bucket. Credentials are Google's application default ones."""

import os
import re
from collections.abc import Iterator
from typing import Any, Self

from lake_format.errors import MissingObjectError, StorageError, UsageError
from lake_format.storage import clients
from lake_format.storage.bucket import PAGE, WRITER, BucketStore, ObjectVersion, Revision
from lake_format.storage.failures import NO_BUCKET, NO_OBJECT, PAST_THE_END, UNMET, Failure

_ONCE = {"retry": None, "timeout": (clients.CONNECT_SECONDS, clients.READ_SECONDS)}
_BINARY = "application/octet-stream"
_CODES = {404: NO_OBJECT, 412: UNMET, 416: PAST_THE_END}
_CHUNK_UNIT = 256 << 10


class GcsStore(BucketStore):
    cloud, service, packages = "gcs", "Google Cloud Storage", "google-cloud-storage"
    variables = ("STORAGE_EMULATOR_HOST", "GOOGLE_APPLICATION_CREDENTIALS")
    how_to_sign_in = (
        "Run `gcloud auth application-default login`, set GOOGLE_APPLICATION_CREDENTIALS, or attach a service account."
    )

    @classmethod
    def from_url(cls, url: str) -> Self:
        bucket, _, prefix = url.removeprefix("gs://").partition("/")
        if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{1,220}[a-z0-9]", bucket):
            raise UsageError(
                "A Google Cloud Storage location is written gs://bucket/prefix, with the bucket in lower case. "
                "Credentials go in GOOGLE_APPLICATION_CREDENTIALS."
            )
        return cls(bucket, prefix.strip("/"))

    @property
    def bucket_url(self) -> str:
        return f"gs://{self.bucket}"

    def folders(self, prefix: str = "") -> Iterator[str]:
        folder = self._folder(prefix)
        items = self._listing(prefix, prefix=folder, delimiter="/")
        return (item[len(folder) : -1] for item in items if isinstance(item, str))

    def discard_partial_writes(self) -> None:
        """An unfinished upload can be neither listed nor read, and Google drops it after a week."""

    def _connect(self) -> Any:
        from google.cloud.storage import Client

        # Else a thread asks for the bucket's settings, which a trainer may not see, in order to label traces.
        os.environ.setdefault("DISABLE_GCS_PYTHON_CLIENT_OTEL_BUCKET_METADATA", "true")
        client = Client(project=None)  # with STORAGE_EMULATOR_HOST it looks for no credentials
        if not client._http.is_mtls:
            clients.widen(client._http)
        return client.bucket(self.bucket)

    def _failure(self, error: Exception) -> Failure | None:
        import requests
        import urllib3
        from google.api_core.exceptions import GoogleAPICallError, RetryError
        from google.auth.exceptions import GoogleAuthError, TransportError
        from google.cloud.storage.exceptions import DataCorruption

        name = type(error).__name__
        if isinstance(error, GoogleAPICallError):
            status = int(error.code or 500)
            no_bucket = status == 404 and "bucket does not exist" in str(error)
            return Failure(status, NO_BUCKET if no_bucket else _CODES.get(status, str(status)))
        if isinstance(error, requests.exceptions.InvalidSchema | requests.exceptions.MissingSchema):
            raise StorageError("STORAGE_EMULATOR_HOST is not a URL. Set it to one like http://host:9023.") from None
        broken = (requests.RequestException, urllib3.exceptions.HTTPError, TransportError, RetryError, DataCorruption)
        if isinstance(error, broken):
            return Failure(None, name)
        return Failure(401, name) if isinstance(error, GoogleAuthError) else None

    def _get(self, client: Any, key: str, span: range | None, tag: str | None) -> bytes:
        ends = {"start": span[0], "end": span[-1], "checksum": None} if span else {}
        return client.blob(self._key(key)).download_as_bytes(
            raw_download=True, single_shot_download=True, if_generation_match=tag and int(tag), **ends, **_ONCE
        )

    def _head(self, client: Any, key: str) -> Revision:
        blob = client.blob(self._key(key))
        blob.reload(**_ONCE)
        return self._entry(blob)

    def _put(self, client: Any, key: str, data: bytes, writer: str, if_absent: bool) -> None:
        blob = self._new_blob(client, key, writer)
        blob.upload_from_string(data, _BINARY, if_generation_match=0 if if_absent else None, **_ONCE)

    def _put_parts(self, key: str, parts: Iterator[bytes], size: int, writer: str, if_absent: bool) -> None:
        from google.cloud.storage.retry import DEFAULT_RETRY

        def upload(client: Any) -> None:
            blob = self._new_blob(client, key, writer)
            blob.chunk_size = max(1, size // _CHUNK_UNIT) * _CHUNK_UNIT
            # The parts can be read only once, so here it is the library that sends one again.
            retry = DEFAULT_RETRY.with_delay(initial=0.05, maximum=4.0).with_timeout(self.patience)
            condition = 0 if if_absent else None
            blob.upload_from_file(_Joined(parts), if_generation_match=condition, **_ONCE | {"retry": retry})

        self.request("write", key, upload, again=False)

    def _copy(self, key: str, source: Self, seen: Revision) -> bool:
        def rewrite(client: Any) -> None:
            original, token = client.client.bucket(source.bucket).blob(source._key(seen.key)), None
            while True:
                blob = client.blob(self._key(key))
                blob.content_type = _BINARY  # with any metadata given, the original's is left behind
                token = blob.rewrite(original, token, if_source_generation_match=int(seen.tag), **_ONCE)[0]
                if token is None:
                    return

        self.request("write", key, rewrite)
        return True

    def _probe_write(self, client: Any, key: str) -> None:
        client.blob(self._key(key)).upload_from_string(b"probe", if_generation_match=1, **_ONCE)

    def _objects(self, prefix: str) -> Iterator[Revision]:
        return map(self._entry, self._listing(prefix, prefix=self._folder(prefix)))

    def _list_versions(self, place: str, start: str) -> Iterator[ObjectVersion]:
        for blob in self._listing(place, prefix=start, versions=True):
            yield ObjectVersion(blob.name, blob.time_deleted is None, {"generation": blob.generation})

    def _delete(self, client: Any, key: str, **which: Any) -> None:
        client.delete_blob(self._key(key), **which, **_ONCE)

    def _soft_delete(self, client: Any) -> tuple[float, str]:
        seconds = client.client.get_bucket(self.bucket, **_ONCE).soft_delete_policy.retention_duration_seconds or 0
        return seconds / 86400, f"gcloud storage buckets update {self.bucket_url} --clear-soft-delete"

    def _new_blob(self, client: Any, key: str, writer: str) -> Any:
        blob = client.blob(self._key(key))
        blob.metadata = {WRITER: writer}
        return blob

    def _entry(self, blob: Any) -> Revision:
        writer = (blob.metadata or {}).get(WRITER)
        return Revision(self._relative(blob.name), blob.size, blob.updated.timestamp(), str(blob.generation), writer)

    def _listing(self, place: str, **query: Any) -> Iterator[Any]:
        """Blobs, and with a delimiter also the folders' names."""

        def page(client: Any, token: str | None) -> tuple[list[Any], str | None]:
            pages = client.list_blobs(page_size=PAGE, page_token=token, **query, **_ONCE)
            first = next(pages.pages)
            return [*first, *first.prefixes], pages.next_page_token

        try:
            yield from self._pages(place, page)
        except MissingObjectError:
            failure = Failure(404, NO_BUCKET)
            raise failure.explained(f"Cannot list {self.url(place)}", self.service, self.how_to_sign_in) from None


class _Joined:
    """Parts as the file that the library reads. It takes a short read for the end."""

    def __init__(self, parts: Iterator[bytes]) -> None:
        self._parts, self._rest, self._position = parts, b"", 0

    def tell(self) -> int:
        return self._position

    def read(self, size: int) -> bytes:
        while len(self._rest) < size and (part := next(self._parts, b"")):
            self._rest += part
        data, self._rest = self._rest[:size], self._rest[size:]
        self._position += len(data)
        return data
