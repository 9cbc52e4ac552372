"""A lake on S3, configured through dagster-aws."""

import os

import dagster as dg
from dagster_aws.s3 import S3Resource

from lake_core.lake import Lake
from lake_format.errors import SettingsError
from lake_format.storage.s3_client import Connection
from lake_resources.lake import LakeResource

_ADDRESS = {"endpoint_url": "AWS_ENDPOINT_URL", "region_name": "AWS_REGION", "profile_name": "AWS_PROFILE"}
_KEYS = {
    "aws_access_key_id": "AWS_ACCESS_KEY_ID",
    "aws_secret_access_key": "AWS_SECRET_ACCESS_KEY",
    "aws_session_token": "AWS_SESSION_TOKEN",
}


def s3_from_environment() -> S3Resource:
    """The UI shows the variables' names, never their values. Keys are left to the standard credential chain."""
    named = {field: dg.EnvVar(variable) for field, variable in _ADDRESS.items() if os.environ.get(variable)}
    return S3Resource(**named)  # type: ignore[arg-type]


class S3LakeResource(LakeResource):
    """A lake whose storage is reached as `s3` says. What that leaves open comes from the standard AWS settings."""

    s3: S3Resource

    def checkout(self) -> Lake:
        if self.s3.use_unsigned_session or self.s3.verify is False or not self.s3.use_ssl:
            raise SettingsError(
                "A lake's requests are always signed and verified. For a server of your own, set AWS_CA_BUNDLE, "
                "or give the S3 resource an http:// `endpoint_url`."
            )
        # A value that only repeats this machine's variable is left to each worker's own, as on a Ray node.
        values = {variable: getattr(self.s3, field) for field, variable in (_ADDRESS | _KEYS).items()}
        own = [None if value == os.environ.get(variable) else value for variable, value in values.items()]
        return Lake(self.folder, s3=Connection(*own))
