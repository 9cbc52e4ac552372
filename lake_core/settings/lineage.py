"""The `lineage` settings."""

from typing import Any

from pydantic import Field, field_validator

from lake_core.settings.section import Section


class LineageSettings(Section):
    namespace: str = Field(default="lake", min_length=1)
    """That of OpenLineage's jobs and models."""
    transport: dict[str, Any] | None = Field(default=None, repr=False)
    """As in openlineage.yml. It may hold a key, so it is never shown."""
    graph_versions: int = Field(default=300, ge=0)
    """The most versions that the UI draws, each dataset's latest apart."""
    graph_models: int = Field(default=300, ge=0)
    """The most models that the UI draws."""

    @field_validator("transport")
    @classmethod
    def _has_type(cls, transport: dict[str, Any] | None) -> dict[str, Any] | None:
        if transport is not None and not isinstance(transport.get("type"), str):
            raise ValueError("expected a `type`, as in {type: http, url: 'http://localhost:5000'}")
        return transport
