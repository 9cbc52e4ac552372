"""The `s3`, `ray` and `iceberg_catalogs` settings. Endpoints and credentials of storage come from each cloud's own."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, field_validator, model_validator

from lake_core.settings.section import Section


def _readable_at_once(name: str) -> str:
    if name.upper() in ("GLACIER", "DEEP_ARCHIVE"):
        raise ValueError(f"{name} takes hours to restore, and erasure must read every file. Use GLACIER_IR")
    return name.upper()


# Not a fixed list, as other servers name their own classes.
StorageClass = Annotated[str, Field(min_length=1), AfterValidator(_readable_at_once)]


class StorageClasses(Section):
    """The class of new objects, by zone. One name stands for raw and published: much of curated lives for minutes."""

    raw: StorageClass | None = None
    """The storage class of new raw files, such as `INTELLIGENT_TIERING`. `GLACIER` and `DEEP_ARCHIVE` are refused for
    every zone, because their objects cannot be read at once."""
    curated: StorageClass | None = None
    """The storage class of new files in the curated zone. Many of these are deleted within minutes."""
    published: StorageClass | None = None
    """The storage class of new files in the published zone."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: object) -> object:
        return {"raw": value, "published": value} if value is None or isinstance(value, str) else value


class ColdRaw(Section):
    after_days: Annotated[int, Field(ge=0)] = 90
    """How many days old a raw file is when it moves."""
    storage_class: StorageClass = "GLACIER_IR"
    """The storage class that the file moves to."""

    @model_validator(mode="after")
    def _old_enough(self) -> Self:
        if self.storage_class.endswith("_IA") and self.after_days < 30:
            raise ValueError(f"S3 moves objects to {self.storage_class} only after 30 days or more")
        return self


class S3Settings(Section):
    storage_class: StorageClasses = StorageClasses()
    """The storage class of new objects, by zone. A single name sets it for the raw and published zones."""
    cold_raw: ColdRaw | None = None
    """Moves old raw files to a cheaper storage class. It takes effect when you run `lake lifecycle --yes`."""
    kms_key: str | None = None
    """The id, ARN or alias of the KMS key that new objects are encrypted with."""
    retry_seconds: Annotated[float, Field(ge=0)] = 30
    """For how many seconds a failing storage request is retried. This applies on every cloud."""


class RaySettings(Section):
    address: str | None = None
    """The head node's `HOST:PORT`. By default it is `RAY_ADDRESS`, or else the cluster that this machine is part of."""
    node_wait_seconds: Annotated[float, Field(ge=0)] = 600
    """How many seconds a build waits for an autoscaler to add a node with the GPUs or memory that a stage needs."""

    @field_validator("address")
    @classmethod
    def _host_and_port(cls, address: str | None) -> str | None:
        if address and address != "auto" and not re.fullmatch(r"[^\s/@]+:[0-9]{1,5}", address):
            raise ValueError("expected the head node's HOST:PORT, such as 10.0.0.1:6379, or auto")
        return address


class IcebergCatalog(Section):
    """Another catalog, in which the Iceberg tables are registered too."""

    type: Literal["rest", "glue"]
    """The kind of catalog."""
    uri: str | None = Field(default=None, repr=False)
    """The catalog's URL. `rest` requires it. For `glue`, set it only to use an endpoint other than the region's."""
    namespace: str = "lake"
    """The namespace for the datasets' tables. Label tables go in `NAMESPACE_labels`."""
    properties: dict[str, JsonValue] = Field(default_factory=dict, repr=False)
    """More catalog properties to pass to pyiceberg, such as `token`."""

    @field_validator("uri")
    @classmethod
    def _is_http(cls, uri: str | None) -> str | None:
        if uri is not None and not re.fullmatch(r"https?://\S+", uri):
            raise ValueError("expected a URL such as https://catalog.example.com/api")
        return uri

    @field_validator("namespace")
    @classmethod
    def _is_plain(cls, namespace: str) -> str:
        if not re.fullmatch(r"[a-z0-9_]{1,200}", namespace):
            raise ValueError(f"expected lower-case letters, digits and `_`, which all engines take, got {namespace!r}")
        return namespace

    @model_validator(mode="after")
    def _has_address(self) -> Self:
        if self.type == "rest" and not self.uri:
            raise ValueError("a REST catalog needs a `uri`, such as https://catalog.example.com/api")
        return self


def check_cron(text: str) -> str:
    """Dagster would refuse to load the whole code location for a bad one."""
    fields = text.split()
    bounds = ((0, 59), (0, 23), (1, 28), (1, 12), (0, 6))

    def fits(part: str, low: int, high: int) -> bool:
        found = re.fullmatch(r"(?:\*|([0-9]+)(?:-([0-9]+))?)(?:/[1-9][0-9]?)?", part)
        return found is not None and all(low <= int(number) <= high for number in found.groups() if number)

    if len(fields) != 5 or not all(
        fits(p, *b) for field, b in zip(fields, bounds, strict=True) for p in field.split(",")
    ):
        raise ValueError(f'expected five numeric cron fields, such as "0 3 * * 0", with no day past 28, got {text!r}')
    return " ".join(fields)
