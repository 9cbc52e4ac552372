"""Landing whatever waits for a source."""

from lake_core.base.drop import Drop
from lake_core.base.tasks import Engine
from lake_core.lake import Lake
from lake_core.landing.inbox import land_inbox
from lake_core.landing.kafka import land_topic


def land_arrivals(lake: Lake, source: str, engine: Engine | None = None) -> list[Drop]:
    landed = land_inbox(lake, source, engine)
    return landed + land_topic(lake, source, engine) if lake.settings.source(source).kafka else landed
