"""Expected failures. A message gives the cause and the fix, and never holds document text or a secret."""

REPAIR = "Run `lake repair`."  # the advice for whatever is lost or damaged


class LakeError(Exception):
    """A failure that the user can act on. The command line prints it without a traceback."""

    exit_status = 1


class UsageError(LakeError, ValueError):
    """An argument that cannot work."""

    exit_status = 2


class SettingsError(UsageError):
    """Something in lake.yaml, or a file that it names, cannot work."""


class MissingExtraError(SettingsError):
    """An optional dependency is needed and is not installed."""

    @classmethod
    def of(cls, extra: str, needed_for: str) -> "MissingExtraError":
        return cls(f'{needed_for} needs the `{extra}` extra. In the project folder, run: pip install ".[{extra}]"')

    @classmethod
    def of_package(cls, package: str, needed_for: str) -> "MissingExtraError":
        """For the reader, which is installed with no project folder."""
        return cls(f"{needed_for} needs {package}. Run: pip install {package}")


class StorageError(LakeError):
    """Storage refused a request or could not be reached."""


class MissingObjectError(StorageError):
    """Nothing is stored under the key."""


class AccessDeniedError(StorageError):
    """This identity may not make the request."""


class CredentialsError(AccessDeniedError):
    """Storage does not know these credentials, or they have expired."""


class DamagedError(LakeError):
    """Stored bytes do not match their checksum or their format."""


class NewerFormatError(LakeError):
    """A later release wrote this, in a format that this release cannot read."""


class UnknownVersionError(LakeError, LookupError):
    """No such dataset or version has been published."""


class WithdrawnError(LakeError):
    """The version was withdrawn and may no longer be read."""


def check_format(what: str, found: object, supported: int) -> None:
    """Refuse a stored format that this release does not know."""
    if not isinstance(found, int):
        raise DamagedError(f"{what} has no format number, so it is damaged or is not part of a lake.")
    if found > supported:
        raise NewerFormatError(
            f"{what} has format {found}, and this release reads up to format {supported}. "
            "Upgrade training-data-lake to open it."
        )
