"""Landing whatever waits for a source."""

from lake_core.drops.drop import Drop
from lake_core.drops.inbox import land_inbox
from lake_core.drops.kafka import land_topic
from lake_core.lake import Lake
from lake_core.progress import Progress


def land_arrivals(lake: Lake, source: str, progress: Progress | None = None) -> list[Drop]:
    landed = land_inbox(lake, source, progress)
    return landed + land_topic(lake, source, progress) if lake.settings.source(source).kafka else landed
