"""A source's `kafka` settings."""

from typing import Annotated

from pydantic import Field

from lake_core.settings.section import PRIVATE, Section, Size


class KafkaSettings(Section):
    topic: str = Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")
    """The topic to land."""
    servers: str = Field(min_length=1)
    """`host:port`, separated by commas."""
    drop_size: Annotated[Size, Field(le=1 << 30)] = 128_000_000
    """Messages land once this many bytes wait."""
    drop_seconds: Annotated[float, Field(ge=0)] = 300
    """They also land once the oldest has waited this long."""
    schema_registry: str | None = Field(None, pattern=r"^(none$|https?://\S+$)", repr=False, json_schema_extra=PRIVATE)
    """The URL of a Schema Registry, or `none`."""
    options: dict[str, str | int | bool] = Field(default_factory=dict, repr=False)
    """More of librdkafka's settings, such as `sasl.password`."""
