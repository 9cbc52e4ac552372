"""Requests to S3: one client for each process, retries with a deadline, and errors that name the place."""

import os
import random
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import urlsplit

from lake_format.errors import AccessDeniedError, CredentialsError, MissingObjectError, StorageError
from lake_format.storage.bucket import CONNECTIONS, TRANSIENT_STATUSES, RefusedError
from lake_format.storage.usage import USAGE

T = TypeVar("T")

_YOUNG_SECONDS = 2.0
_TRANSIENT_CODES = {"IncompleteBody", "InternalError", "RequestTimeout", "SlowDown"}
_CREDENTIAL_CODES = {"ExpiredToken", "InvalidAccessKeyId", "InvalidToken", "InvalidTokenId", "SignatureDoesNotMatch"}
# A change to one of these makes another client.
_VARIABLES = (
    "AWS_ENDPOINT_URL",
    "AWS_ENDPOINT_URL_S3",
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_PROFILE",
    "AWS_REGION",
)

# By process id, because a connection or a lock inherited across a fork hangs or gives another request's bytes.
_clients: dict[tuple[object, ...], tuple[Any, float]] = {}
_locks: dict[int, threading.Lock] = {}


@dataclass(frozen=True)
class Connection:
    """How S3 is reached. What it leaves open comes from the standard AWS settings."""

    endpoint: str | None = None
    region: str | None = None
    profile: str | None = None
    key_id: str | None = field(default=None, repr=False)
    secret: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)

    def session(self) -> Any:
        import boto3

        keys = {}
        if self.key_id or self.secret or self.token:
            keys = {
                "aws_access_key_id": self.key_id or os.environ.get("AWS_ACCESS_KEY_ID"),
                "aws_secret_access_key": self.secret or os.environ.get("AWS_SECRET_ACCESS_KEY"),
                "aws_session_token": self.token or (None if self.key_id else os.environ.get("AWS_SESSION_TOKEN")),
            }
        region = self.region or os.environ.get("AWS_REGION")
        return boto3.session.Session(region_name=region, profile_name=self.profile, **keys)


STANDARD = Connection()


def request(call: Callable[[Any], T], action: str, url: str, connection: Connection, patience: float) -> T:
    """`call(client)`, tried again for up to `patience` seconds. It must read the whole body of its response."""
    from botocore import exceptions
    from urllib3.exceptions import HTTPError

    broken = (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError, HTTPError)
    deadline, pause = time.monotonic() + patience, 0.05
    renewed, client = False, None
    while True:
        try:
            client = client_for(connection)
            USAGE.requests += 1
            return call(client)
        except exceptions.ClientError as error:
            # Only the code is passed on: the server's message can quote the access key and the signed request.
            problem = error.response.get("Error", {}).get("Code", "")
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
            # An answer to HEAD has no code. A new client reads the credentials anew, which an agent may have renewed.
            if problem in (*_CREDENTIAL_CODES, "400", "403") and not renewed:
                renewed = True
                if _forget(connection, client):
                    continue
            if problem not in _TRANSIENT_CODES and status not in TRANSIENT_STATUSES:
                raise _explained(f"Cannot {action} {url}", problem, status) from None
        except (*broken, ConnectionError, TimeoutError) as error:
            problem = type(error).__name__
        except exceptions.NoCredentialsError:
            _forget(connection, client)  # an agent may be about to write them
            raise CredentialsError(
                f"Cannot {action} {url}: no AWS credentials were found. "
                "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or use a role."
            ) from None
        except exceptions.BotoCoreError as error:
            raise StorageError(
                f"Cannot {action} {url}: {type(error).__name__}. Check the bucket's name and the AWS settings."
            ) from None
        if time.monotonic() >= deadline:
            host = urlsplit(client_for(connection).meta.endpoint_url).netloc.rpartition("@")[2]
            raise StorageError(
                f"Cannot {action} {url}: S3 at {host} kept failing for {patience:g} s ({problem}). "
                "Check that it is running and can be reached, and AWS_ENDPOINT_URL."
            )
        time.sleep(min(random.uniform(pause / 2, pause), max(0.0, deadline - time.monotonic())))
        pause = min(2 * pause, 4.0)


def _explained(failure: str, code: str, status: int) -> StorageError:
    if code == "NoSuchBucket":
        return StorageError(f"{failure}: the bucket does not exist. Create it, or correct its name.")
    if code in ("NoSuchKey", "404"):
        return MissingObjectError(f"{failure}: it does not exist.")
    if code in _CREDENTIAL_CODES:
        return CredentialsError(f"{failure}: S3 does not accept the credentials ({code}). Renew or correct them.")
    if status == 403:
        return AccessDeniedError(f"{failure}: access is denied. `lake policy` prints the permissions for each role.")
    fix = " Check `s3.kms_key`, and that this identity may use it." * code.lower().startswith("kms")
    error = RefusedError(f"{failure}: S3 refused the request ({code or status}).{fix}")
    error.code = code
    return error


def _identity(connection: Connection) -> tuple[object, ...]:
    return os.getpid(), connection, *map(os.environ.get, _VARIABLES)


def client_for(connection: Connection) -> Any:
    key = _identity(connection)
    if (found := _clients.get(key)) is None:
        with _locks.setdefault(os.getpid(), threading.Lock()):
            if (found := _clients.get(key)) is None:
                found = _clients[key] = _new_client(connection), time.monotonic()
    return found[0]


def _forget(connection: Connection, client: Any) -> bool:
    """Returns whether the next request gets another client. One that is new is kept: a denial may be meant."""
    with _locks.setdefault(os.getpid(), threading.Lock()):
        present, made = _clients.get(_identity(connection), (None, 0.0))
        if present is client and time.monotonic() - made < _YOUNG_SECONDS:
            return False
        if present is client:
            del _clients[_identity(connection)]
    return True


def _new_client(connection: Connection) -> Any:
    from botocore.config import Config

    # Many servers that speak S3 refuse the optional checksums, and the lake has its own. boto3 before 1.36 sends none.
    checksums = {"request_checksum_calculation", "response_checksum_validation"}.intersection(Config.OPTION_DEFAULTS)
    config = Config(
        connect_timeout=10,
        read_timeout=20,
        retries={"total_max_attempts": 1},  # botocore's own retries would miss bodies that are cut off
        max_pool_connections=CONNECTIONS,
        tcp_keepalive=True,
        signature_version="s3v4",  # signed URLs default to a form that newer regions refuse
        **dict.fromkeys(checksums, "when_required"),
    )
    try:
        return connection.session().client("s3", endpoint_url=connection.endpoint, config=config)
    except ValueError:
        raise StorageError(
            "The S3 endpoint is not a URL. Set AWS_ENDPOINT_URL to one like https://host:9000."
        ) from None
