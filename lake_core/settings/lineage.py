"""The `lineage` settings."""

from typing import Any

from pydantic import Field, field_validator

from lake_core.settings.section import Section


class LineageSettings(Section):
    namespace: str = Field(default="lake", min_length=1)
    """The OpenLineage namespace of the lake's jobs and models."""
    transport: dict[str, Any] | None = Field(default=None, repr=False)
    """Where to send events, written like `transport` in openlineage.yml. It may hold an API key, so it is never shown.
    """
    graph_versions: int = Field(default=300, ge=0)
    """If the lake has more versions than this, the [UI's graph](lineage.md#the-graph) shows only each dataset's latest
    version and the versions behind the models that it shows."""
    graph_models: int = Field(default=300, ge=0)
    """How many of the newest models the UI's graph shows. It adds up to as many of their ancestors."""

    @field_validator("transport")
    @classmethod
    def _has_type(cls, transport: dict[str, Any] | None) -> dict[str, Any] | None:
        if transport is not None and not isinstance(transport.get("type"), str):
            raise ValueError("expected a `type`, as in {type: http, url: 'http://localhost:5000'}")
        return transport
