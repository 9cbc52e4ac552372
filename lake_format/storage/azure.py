"""A store below a prefix of an Azure container, with or without a hierarchical namespace."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

from lake_format.errors import UsageError
from lake_format.storage.azure_account import SUFFIXES, VARIABLES, Account
from lake_format.storage.bucket import PAGE, WRITER, BucketStore, ObjectVersion, Revision
from lake_format.storage.failures import BEGIN_AGAIN, NO_BUCKET, NO_OBJECT, PAST_THE_END, UNMET, Failure, RefusedError

_CONTAINER = r"(?P<container>[a-z0-9][a-z0-9-]{2,62})"
_HOST = rf"(?P<account>[a-z0-9]{{3,24}})\.(?:dfs|blob)\.(?P<suffix>{'|'.join(map(re.escape, SUFFIXES))})"
_URL = re.compile(rf"(?:az|abfss)://{_CONTAINER}(?:@{_HOST})?(?:/(?P<prefix>.*))?", re.DOTALL)
_CODES = {
    "BlobAlreadyExists": UNMET,
    "ConditionNotMet": UNMET,
    "ContainerNotFound": NO_BUCKET,
    "InvalidBlockList": BEGIN_AGAIN,  # one writer's commit discards the blocks of all others
    "InvalidRange": PAST_THE_END,
}
_CREDENTIAL_CODES = ("AuthenticationFailed", "InvalidAuthenticationInfo", "NoAuthenticationInformation")
_SNAPSHOTS_TOO = {"delete_snapshots": "include"}


@dataclass(frozen=True)
class _Blob(Revision):
    copy_status: str | None = field(default=None, compare=False)
    is_directory: bool = False

    @property
    def is_folder(self) -> bool:
        return self.is_directory or super().is_folder

    @property
    def is_unfinished(self) -> bool:
        return self.copy_status in ("pending", "aborted", "failed")


@dataclass(frozen=True)
class AzureStore(BucketStore):
    cloud, service, packages = "azure", "Azure Blob Storage", "azure-storage-blob azure-identity"
    variables = VARIABLES
    how_to_sign_in = "Run `az login`, set AZURE_STORAGE_CONNECTION_STRING, or use a managed identity."

    account: Account = field(kw_only=True)

    @classmethod
    def from_url(cls, url: str) -> Self:
        found = _URL.fullmatch(url)
        if not found or re.search("[?&]sig=", url):
            raise UsageError(
                "An Azure location is written az://container/prefix or "
                "abfss://container@account.dfs.core.windows.net/prefix, with both names in lower case. "
                "Credentials go in the Azure variables."
            )
        account = Account(found["account"], found["suffix"]) if found["account"] else Account.from_environment()
        return cls(found["container"], (found["prefix"] or "").strip("/"), account=account)

    @property
    def bucket_url(self) -> str:
        """One form, however it was written. It names the account, and is the one that Iceberg's engines read."""
        return f"abfss://{self.bucket}@{self.account.name}.dfs.{self.account.suffix}"

    def _delete_folder_object(self, key: str) -> None:
        """A directory of a hierarchical namespace has no versions."""
        (self.delete if key.endswith("/") else self._remove)(key)

    def folders(self, prefix: str = "") -> Iterator[str]:
        folder = self._folder(prefix)
        names = (item.name for item in self._listing(prefix, folder, one_level=True))
        return (name[len(folder) : -1] for name in names if name.endswith("/") and name != folder)

    def discard_partial_writes(self) -> None:
        """Blocks that were never committed, and the versions of a blob whose deletion was cut short."""
        for blob in self._listing("", self._folder(""), "uncommittedblobs"):
            if not blob.size and not self._is_committed(self._relative(blob.name)):
                self._remove(self._relative(blob.name))
        versions = self._versions("", below=True)
        present = {version.name for version in versions if version.is_current}
        self._remove_all(version for version in versions if version.name not in present)

    def _connect(self) -> Any:
        service = self.account.connect()
        return _Client(service, service.get_container_client(self.bucket))

    def _failure(self, error: Exception) -> Failure | None:
        from azure.core import exceptions

        if not isinstance(error, exceptions.AzureError):
            return None
        status, code = getattr(error, "status_code", None), getattr(error, "error_code", None)
        code = str(getattr(code, "value", code) or status or type(error).__name__)
        unsigned = isinstance(error, exceptions.ClientAuthenticationError) and status is None
        if unsigned or code in _CREDENTIAL_CODES or type(error).__name__ == "AzureSigningError":
            return Failure(401, code)
        if status == 404:
            return Failure(404, _CODES.get(code, NO_OBJECT))
        return Failure(status if status and status >= 400 else None, _CODES.get(code, code))

    def _get(self, client: Any, key: str, span: range | None, tag: str | None) -> bytes:
        ends = (span[0], len(span)) if span else ()
        return client.blob(self._key(key)).download_blob(*ends, decompress=False, **_if_still(tag)).readall()

    def _head(self, client: Any, key: str) -> Revision | None:
        blob = client.blob(self._key(key)).get_blob_properties()
        return None if _is_directory(blob) or blob.name.endswith("/") else self._entry(key, blob)

    def _put(self, client: Any, key: str, data: bytes, writer: str, if_absent: bool) -> None:
        client.blob(self._key(key)).upload_blob(data, overwrite=not if_absent, metadata={WRITER: writer})

    def _put_parts(self, key: str, parts: Iterator[bytes], size: int, writer: str, if_absent: bool) -> None:
        def stage(block: str, part: bytes, client: Any) -> None:
            client.blob(self._key(key)).stage_block(block, part)

        def commit(client: Any) -> None:
            from azure.core import MatchConditions

            condition = {"match_condition": MatchConditions.IfMissing} if if_absent else {}
            client.blob(self._key(key)).commit_block_list(blocks, metadata={WRITER: writer}, **condition)

        blocks: list[str] = []
        for part in parts:
            blocks.append(f"{writer}-{len(blocks):05}")
            self.request("write", key, partial(stage, blocks[-1], part))
        self.request("write", key, commit)

    def _probe_write(self, client: Any, key: str) -> None:
        client.blob(self._key(key)).upload_blob(b"probe", overwrite=True, **_if_still("0x1"))

    def _objects(self, prefix: str) -> Iterator[Revision]:
        blobs = self._listing(prefix, self._folder(prefix), "metadata", "copy")
        return (self._entry(self._relative(blob.name), blob) for blob in blobs)

    def _list_versions(self, place: str, start: str) -> Iterator[ObjectVersion]:
        def listed(*include: str) -> Iterator[ObjectVersion]:
            return (_version(blob) for blob in self._listing(place, start, *include) if not _is_directory(blob))

        try:
            yield from listed("metadata", "snapshots", "versions")
        except RefusedError as error:
            if "HierarchicalNamespace" not in error.code:  # such an account has no versions
                raise
            yield from listed("metadata")

    def _purge(self, versions: list[ObjectVersion]) -> None:
        current = [version for version in versions if version.is_current]
        self._remove_all(version for version in versions if not version.is_current)
        # Azure turns the current version into an old one, and only then lets it be deleted.
        self._remove_all(replace(version, which=_SNAPSHOTS_TOO) for version in current)
        self._remove_all(version for version in current if version.which["version_id"])

    def _delete(self, client: Any, key: str, snapshot: str | None = None, **which: Any) -> None:
        client.blob(self._key(key), snapshot).delete_blob(**which)

    def _soft_delete(self, client: Any) -> tuple[float, str]:
        policy = client.service.get_service_properties()["delete_retention_policy"]
        days = policy.days if policy and policy.enabled else 0
        return days, (
            "az storage account blob-service-properties update "
            f"--account-name {self.account.name} --enable-delete-retention false"
        )

    def _is_committed(self, key: str) -> bool:
        """Unlike `exists`, also of a folder."""
        return self.request("read", key, lambda client: client.blob(self._key(key)).exists())

    def _entry(self, key: str, blob: Any) -> Revision:
        writer = (blob.metadata or {}).get(WRITER)
        copy_status = blob.copy and blob.copy.status
        modified, tag = blob.last_modified.timestamp(), blob.etag.strip('"')
        return _Blob(key, blob.size, modified, tag, writer, copy_status, _is_directory(blob))

    def _listing(self, place: str, prefix: str, *include: str, one_level: bool = False) -> Iterator[Any]:
        def page(client: Any, token: str | None) -> tuple[list[Any], str | None]:
            lister = client.container.walk_blobs if one_level else client.container.list_blobs
            pages = lister(prefix or None, [*include] or None, results_per_page=PAGE).by_page(token)
            return [*next(pages)], pages.continuation_token

        return self._pages(place, page)


@dataclass(frozen=True)
class _Client:
    service: Any
    container: Any

    def blob(self, name: str, snapshot: str | None = None) -> Any:
        return self.container.get_blob_client(name, snapshot)


def _if_still(tag: str | None) -> dict[str, Any]:
    from azure.core import MatchConditions

    return {"etag": f'"{tag}"', "match_condition": MatchConditions.IfNotModified} if tag else {}


def _is_directory(blob: Any) -> bool:
    """A hierarchical namespace lists its folders as blobs."""
    return (blob.metadata or {}).get("hdi_isfolder") == "true"


def _version(blob: Any) -> ObjectVersion:
    if blob.snapshot:
        return ObjectVersion(blob.name, False, {"snapshot": blob.snapshot})
    is_current = not blob.version_id or bool(blob.is_current_version)
    return ObjectVersion(blob.name, is_current, {"version_id": blob.version_id})
