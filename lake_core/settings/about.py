"""What a person knows about a source, and the lake cannot tell. Only `lake disclose` reads it."""

from typing import Literal

from lake_core.settings.section import Section

Obtained = Literal["public_dataset", "third_party", "own_crawl", "user_data", "synthetic", "other"]


class About(Section):
    description: str | None = None
    """What the data is."""
    url: str | None = None
    """Where it is published or described."""
    obtained: Obtained | None = None
    """How it was obtained."""
    purpose: str | None = None
    """Why it serves the model."""
    collected_from: str | None = None
    """A date, a month or a year."""
    collected_until: str | None = None
    """The same, for the end."""
    crawler: str | None = None
    """The name of the crawler that collected it."""
    copyrighted: bool | None = None
    """Whether it holds protected works."""
    purchased_or_licensed: bool | None = None
    """Whether it was bought or licensed."""
    personal_information: bool | None = None
    """Whether it holds any."""
    aggregate_consumer_information: bool | None = None
    """Whether it holds any."""
