"""A cloud's failures in one form, and the errors that explain them."""

from dataclasses import dataclass

from lake_format.errors import AccessDeniedError, CredentialsError, MissingObjectError, StorageError

# The codes that every cloud's answers are turned into, where the caller acts on them.
NO_BUCKET, NO_OBJECT = "NoSuchBucket", "NoSuchKey"
UNMET, PAST_THE_END, BEGIN_AGAIN = "PreconditionFailed", "InvalidRange", "UploadDiscarded"


class RefusedError(StorageError):
    """The server answered with an error code that the caller may know what to do about."""

    code = ""


@dataclass(frozen=True)
class Failure:
    """Never the server's message, which can quote the access key and the signed request."""

    status: int | None  # None if no whole answer came, and 401 if credentials are missing or refused
    code: str
    fix: str = ""
    is_vague: bool = False  # whether expired credentials may lie behind another status than 401

    @property
    def is_transient(self) -> bool:
        return self.status in (None, 408, 429, 500, 502, 503, 504)

    def explained(self, cannot: str, service: str, how_to_sign_in: str) -> StorageError:
        if self.code == NO_BUCKET:
            return StorageError(f"{cannot}: the bucket does not exist. Create it, or correct its name.")
        if self.code == NO_OBJECT:
            return MissingObjectError(f"{cannot}: it does not exist.")
        if self.status == 401:
            return CredentialsError(
                f"{cannot}: {service} does not accept the credentials, or there are none ({self.code}). "
                + how_to_sign_in
            )
        if self.status == 403:
            return AccessDeniedError(
                f"{cannot}: access is denied ({self.code}). `lake policy` prints the permissions for each role."
            )
        cause = "it was replaced meanwhile" if self.code == UNMET else f"{service} refused the request"
        error = RefusedError(f"{cannot}: {cause} ({self.code}). {self.fix}".rstrip())
        error.code = self.code
        return error
