"""How S3 is reached with boto3, and what boto3's errors mean."""

import os
from dataclasses import dataclass, field
from typing import Any

from lake_format.errors import StorageError
from lake_format.storage.clients import CONNECT_SECONDS, CONNECTIONS, READ_SECONDS
from lake_format.storage.failures import BEGIN_AGAIN, NO_OBJECT, Failure

_TRANSIENT_CODES = {"IncompleteBody", "InternalError", "RequestTimeout", "SlowDown"}
_CREDENTIAL_CODES = {"ExpiredToken", "InvalidAccessKeyId", "InvalidToken", "InvalidTokenId", "SignatureDoesNotMatch"}
# After a conflict an upload in parts cannot be completed.
_CODES = {"404": NO_OBJECT, "ConditionalRequestConflict": BEGIN_AGAIN, "NoSuchUpload": BEGIN_AGAIN}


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

    def client(self) -> Any:
        from botocore.config import Config

        # Many servers that speak S3 refuse the optional checksums, and the lake has its own.
        # boto3 before 1.36 sends none.
        options = {"request_checksum_calculation", "response_checksum_validation"}
        checksums = options.intersection(Config.OPTION_DEFAULTS)
        config = Config(
            connect_timeout=CONNECT_SECONDS,
            read_timeout=READ_SECONDS,
            retries={"total_max_attempts": 1},  # botocore's own retries would miss bodies that are cut off
            max_pool_connections=CONNECTIONS,
            tcp_keepalive=True,
            signature_version="s3v4",  # signed URLs default to a form that newer regions refuse
            **dict.fromkeys(checksums, "when_required"),
        )
        try:
            return self.session().client("s3", endpoint_url=self.endpoint, config=config)
        except ValueError:
            raise StorageError(
                "The S3 endpoint is not a URL. Set AWS_ENDPOINT_URL to one like https://host:9000."
            ) from None


STANDARD = Connection()


def failure_of(error: Exception) -> Failure | None:
    from botocore import exceptions
    from urllib3.exceptions import HTTPError

    name = type(error).__name__
    broken = (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError, HTTPError)
    if isinstance(error, (*broken, ConnectionError, TimeoutError)):
        return Failure(None, name, "Check AWS_ENDPOINT_URL too.")
    if isinstance(error, exceptions.NoCredentialsError):
        return Failure(401, name)
    if isinstance(error, exceptions.BotoCoreError):
        raise StorageError(f"Cannot use S3: {name}. Check the bucket's name and the AWS settings.") from None
    if not isinstance(error, exceptions.ClientError):
        return None
    status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    code = error.response.get("Error", {}).get("Code") or str(status)
    if code in _TRANSIENT_CODES:
        return Failure(None, code)
    if code in _CREDENTIAL_CODES:
        return Failure(401, code)
    if code.lower().startswith("kms"):
        return Failure(status, code, "Check `s3.kms_key`, and that this identity may use it.")
    return Failure(status, _CODES.get(code, code), is_vague=code in ("400", "403"))  # an answer to HEAD has no code
