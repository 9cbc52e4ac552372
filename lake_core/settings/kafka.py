"""A source's `kafka` settings."""

from typing import Annotated

from pydantic import Field

from lake_core.settings.section import PRIVATE, Section, Size


class KafkaSettings(Section):
    topic: str = Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")
    """The topic to read. Each message becomes one record."""
    servers: str = Field(min_length=1)
    """The brokers, each as `host:port`, separated by commas."""
    drop_size: Annotated[Size, Field(le=1 << 30)] = 128_000_000
    """A sensor takes the waiting messages as a drop once they reach this size, such as `128MB`."""
    drop_seconds: Annotated[float, Field(ge=0)] = 300
    """A sensor also takes the waiting messages once the oldest has waited this many seconds."""
    schema_registry: str | None = Field(None, pattern=r"^(none$|https?://\S+$)", repr=False, json_schema_extra=PRIVATE)
    """The URL of a Schema Registry, for Avro messages. `none` takes every message as it is, without looking for a
    schema's id in its first bytes."""
    options: dict[str, str | int | bool] = Field(default_factory=dict, repr=False)
    """More settings to pass to librdkafka, such as `sasl.password`."""
