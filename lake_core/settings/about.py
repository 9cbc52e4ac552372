"""What a person knows about a source, and the lake cannot tell. Only `lake disclose` reads it."""

from typing import Literal

from lake_core.settings.section import Section

Obtained = Literal["public_dataset", "third_party", "own_crawl", "user_data", "synthetic", "other"]


class About(Section):
    description: str | None = None
    url: str | None = None
    obtained: Obtained | None = None
    purpose: str | None = None
    collected_from: str | None = None  # a date, a month or a year
    collected_until: str | None = None
    crawler: str | None = None
    copyrighted: bool | None = None
    purchased_or_licensed: bool | None = None
    personal_information: bool | None = None
    aggregate_consumer_information: bool | None = None
