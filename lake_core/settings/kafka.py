"""A source's `kafka` settings."""

from typing import Annotated

from pydantic import Field

from lake_core.settings.section import PRIVATE, Section, Size


class KafkaSettings(Section):
    topic: str = Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")
    servers: str = Field(min_length=1)  # host:port, separated by commas
    # Messages land once this many bytes wait, or the oldest of them has waited this long.
    drop_size: Annotated[Size, Field(le=1 << 30)] = 128_000_000
    drop_seconds: Annotated[float, Field(ge=0)] = 300
    schema_registry: str | None = Field(None, pattern=r"^(none$|https?://\S+$)", repr=False, json_schema_extra=PRIVATE)
    options: dict[str, str | int | bool] = Field(
        default_factory=dict, repr=False
    )  # librdkafka's, such as sasl.password
