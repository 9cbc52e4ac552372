"""The `s3` and `ray` settings."""

from lake_core.settings.section import Section


class S3Settings(Section):
    storage_class: str | None = None


class RaySettings(Section):
    address: str | None = None
