"""What a person knows about a source, and the lake cannot tell. Only `lake disclose` reads it."""

from typing import Literal

from lake_core.settings.section import Section

Obtained = Literal["public_dataset", "third_party", "own_crawl", "user_data", "synthetic", "other"]


class About(Section):
    description: str | None = None
    """What the data is."""
    url: str | None = None
    """Where the data is published or described."""
    obtained: Obtained | None = None
    """How the data was obtained."""
    purpose: str | None = None
    """Why the data is used to train the model."""
    collected_from: str | None = None
    """When collection began, as a date, a month or a year."""
    collected_until: str | None = None
    """When collection ended, as a date, a month or a year."""
    crawler: str | None = None
    """The name of the crawler that collected the data."""
    copyrighted: bool | None = None
    """Whether the data includes works that are protected by copyright."""
    purchased_or_licensed: bool | None = None
    """Whether the data was bought or licensed."""
    personal_information: bool | None = None
    """Whether the data includes personal information."""
    aggregate_consumer_information: bool | None = None
    """Whether the data includes aggregate consumer information, which California's AB 2013 asks about."""
