"""A source's `pii` settings."""

from typing import Literal

from lake_core.settings.section import Section


class PiiSettings(Section):
    action: Literal["redact", "drop"] = "redact"
