"""Which Azure storage account is meant, and how to sign in to it, by the variables that Azure's own tools read."""

import os
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from lake_format.errors import CredentialsError, UsageError
from lake_format.storage import clients

SUFFIXES = ("core.windows.net", "core.usgovcloudapi.net", "core.chinacloudapi.cn")  # no token goes to any other host
_CONNECTION = "AZURE_STORAGE_CONNECTION_STRING"
_NAMES = ("AZURE_STORAGE_ACCOUNT", "AZURE_STORAGE_ACCOUNT_NAME")
_SECRETS = ("AZURE_STORAGE_KEY", "AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_SAS_TOKEN")
VARIABLES = (_CONNECTION, *_NAMES, *_SECRETS, "AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET")
_LONGEST_READ = 1 << 31  # of one request


@dataclass(frozen=True)
class Account:
    name: str
    suffix: str = SUFFIXES[0]

    @classmethod
    def from_environment(cls) -> "Account":
        if found := _of_connection_string():
            return found
        if name := _first(_NAMES):
            return cls(name)
        raise UsageError(
            f"An az:// location names no storage account. Set {_NAMES[0]} or {_CONNECTION}, or write it as "
            "abfss://container@account.dfs.core.windows.net/prefix."
        )

    def connect(self) -> Any:
        """A key that is meant for another account is not sent to this one."""
        import requests
        from azure.storage.blob import BlobServiceClient

        options: dict[str, Any] = {
            "retry_total": 0,
            "connection_timeout": clients.CONNECT_SECONDS,
            "read_timeout": clients.READ_SECONDS,
            "max_single_get_size": _LONGEST_READ,
            "max_single_put_size": _LONGEST_READ,
            "session": clients.widen(requests.Session()),
        }
        if (named := _of_connection_string()) and named.name == self.name:
            try:
                return BlobServiceClient.from_connection_string(os.environ[_CONNECTION], **options)
            except ValueError:
                raise _bad_connection_string() from None
        credential: Any = _first(_SECRETS) if _first(_NAMES) in (None, self.name) else None
        if credential is None:
            from azure.identity import DefaultAzureCredential

            credential = DefaultAzureCredential()
        return BlobServiceClient(f"https://{self.name}.blob.{self.suffix}", credential, **options)


def _first(variables: tuple[str, ...]) -> str | None:
    return next(filter(None, map(os.environ.get, variables)), None)


def _of_connection_string() -> Account | None:
    if not (text := os.environ.get(_CONNECTION)):
        return None
    pairs = (part.partition("=") for part in text.split(";"))
    values = {name.strip().lower(): value for name, _, value in pairs}
    if values.get("usedevelopmentstorage", "").lower() == "true":
        return Account("devstoreaccount1")
    # With a shared access signature, only the endpoint names the account: in its host, or in an emulator's path.
    endpoint = urlsplit(values.get("blobendpoint", ""))
    host, _, suffix = (endpoint.hostname or "").partition(".blob.")
    if not (name := values.get("accountname") or (host if suffix else endpoint.path.strip("/"))):
        raise _bad_connection_string()
    suffix = values.get("endpointsuffix", suffix)
    return Account(name, suffix if suffix in SUFFIXES else SUFFIXES[0])


def _bad_connection_string() -> CredentialsError:
    return CredentialsError(f"{_CONNECTION} is not a connection string. Copy it whole from the storage account.")
