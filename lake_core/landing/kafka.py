"""Landing a Kafka topic as drops.

The offsets to go on from are in the entry that lands each drop, and nowhere else. So whenever a consumer dies,
its messages have either landed together with their offsets, or are read again.
"""

import io
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

from lake_core.base.drop import Drop
from lake_core.base.drop_names import name_from_time
from lake_core.base.progress import log
from lake_core.base.tasks import Engine
from lake_core.catalog.database import Catalog
from lake_core.catalog.drops import drops_of
from lake_core.lake import Lake
from lake_core.landing.copies import Incoming
from lake_core.landing.drops import land
from lake_core.landing.messages import KafkaError, Lines
from lake_core.settings.kafka import KafkaSettings
from lake_core.settings.model import LakeSettings
from lake_format.errors import MissingExtraError, SettingsError

_TIMEOUT = 20  # seconds without an answer
_PROBE_SECONDS = 10
_PROBED_MESSAGES = 200


@dataclass(frozen=True)
class _Backlog:
    partition: int
    first: int
    end: int
    low: int  # the oldest offset that the brokers still have


def topic_sources(settings: LakeSettings) -> list[str]:
    return [name for name, source in settings.sources.items() if source.kafka]


def is_due(lake: Lake, source: str) -> bool:
    """Whether the waiting messages are old enough for a drop, or many enough, going by the first few."""
    deadline = time.monotonic() + _PROBE_SECONDS
    with _topic(lake, source, _PROBE_SECONDS) as topic:
        backlogs = []
        for backlog in topic.backlogs(_offsets(lake.catalog, source)):
            backlogs += [backlog] if backlog.first < backlog.end else []
            if time.monotonic() > deadline:
                return True  # a run has the time to look at all partitions
        if not (sample := list(islice(topic.messages(backlogs), _PROBED_MESSAGES))):
            return False
        waiting = sum(one.end - one.first for one in backlogs)
        size = waiting * sum(len(message.value() or b"") for message in sample) / len(sample)
        age = time.time() - min(message.timestamp()[1] for message in sample) / 1000
        return size >= topic.settings.drop_size or age >= topic.settings.drop_seconds


def land_topic(lake: Lake, source: str, engine: Engine | None = None) -> list[Drop]:
    """Land every message that is in the topic now, in drops of at most about `drop_size`."""
    landed: list[Drop | None] = []
    lake.prepare()
    with lake.in_use(), lake.history.turn(f"the topic of {source}"), _topic(lake, source) as topic:
        offsets = _offsets(lake.catalog, source)
        lines, last = Lines(topic.settings, lake.settings.source(source).text_field), dict[int, Any]()
        files: dict[int, tuple[str, io.BytesIO]] = {}

        def flush() -> None:
            contents = [(name, file.getvalue()) for name, file in files.values()]
            incoming = [Incoming(name, len(data), partial(io.BytesIO, data)) for name, data in contents]
            reached = {topic.key(partition): one.offset() + 1 for partition, one in last.items()}
            times = {topic.key(partition, one.offset()): one.timestamp()[1] for partition, one in last.items()}
            landed.append(land(lake, source, name_from_time(), incoming, engine, reached | times))
            files.clear()

        size = 0
        for message in topic.messages(topic.unread(offsets)):
            partition, offset = message.partition(), message.offset()
            if partition not in files:
                files[partition] = (
                    f"{topic.settings.topic.lstrip('.')}-{partition:04d}-from-{offset:012d}.jsonl",
                    io.BytesIO(),
                )
            size += files[partition][1].write(lines.of(message.value(), message.headers() or ()))
            last[partition] = message
            if size >= topic.settings.drop_size:
                flush()
                size = 0
        if files:
            flush()
    return [drop for drop in landed if drop]


def _offsets(catalog: Catalog, source: str) -> dict[str, int]:
    """By the highest, not by the last drop's name, so that a clock that was set back repeats nothing."""
    offsets: dict[str, int] = {}
    for drop in drops_of(catalog, source):
        offsets |= {key: max(offset, offsets.get(key, 0)) for key, offset in drop.offsets.items()}
    return offsets


@contextmanager
def _topic(lake: Lake, source: str, timeout: float = _TIMEOUT) -> Iterator["_Topic"]:
    settings = lake.settings.source(source).kafka
    assert settings is not None
    try:
        import confluent_kafka as kafka
    except ImportError:
        raise MissingExtraError.of("kafka", f"The topic of `{source}`") from None
    own = {
        "bootstrap.servers": settings.servers,
        "enable.auto.commit": False,
        "enable.partition.eof": True,
        "enable.metrics.push": False,
        "auto.offset.reset": "error",
        "log_level": 0,
    }
    try:
        consumer = kafka.Consumer({"group.id": "training-data-lake", **settings.options, **own})
    except kafka.KafkaException:
        # librdkafka's message can quote the value, which may be a password.
        problem = "librdkafka refuses these. Check their names and values against its configuration list."
        raise SettingsError(lake.document.describe(("sources", source, "kafka", "options"), problem)) from None
    try:
        yield _Topic(settings, consumer, timeout)
    except kafka.KafkaException as error:
        raise KafkaError(
            f"Cannot read the topic {settings.topic} at {settings.servers}: {error.args[0].str()}. "
            f"Check `sources.{source}.kafka` in lake.yaml, and that the brokers are up."
        ) from None
    finally:
        consumer.close()


@dataclass(frozen=True)
class _Topic:
    settings: KafkaSettings
    consumer: Any
    timeout: float

    def key(self, partition: int, offset: int | None = None) -> str:
        """Of the offset to go on from; or, with an `offset`, of that message's time."""
        return f"{self.settings.topic}/{partition}" + ("" if offset is None else f"@{offset}")

    def unread(self, offsets: Mapping[str, int]) -> list[_Backlog]:
        """A topic that was made anew and has grown past the old offsets has other messages under them."""
        backlogs = [one for one in self.backlogs(offsets) if one.first < one.end]
        known = [one for one in backlogs if one.first > one.low and self.key(one.partition, one.first - 1) in offsets]
        for message in self.messages([replace(one, first=one.first - 1, end=one.first) for one in known]):
            if message.timestamp()[1] != offsets[self.key(message.partition(), message.offset())]:
                raise KafkaError(
                    f"Partition {message.partition()} of {self.settings.topic} has another message at offset "
                    f"{message.offset()} than the one that landed, so the topic was made anew. Read it as a new source."
                )
        return backlogs

    def backlogs(self, offsets: Mapping[str, int]) -> Iterator[_Backlog]:
        from confluent_kafka import KafkaException, TopicPartition

        name = self.settings.topic
        topic = self.consumer.list_topics(name, timeout=self.timeout).topics[name]
        if topic.error:
            raise KafkaException(topic.error)
        for partition in sorted(topic.partitions):
            low, high = self.consumer.get_watermark_offsets(TopicPartition(name, partition), timeout=self.timeout)
            first = offsets.get(self.key(partition), low)
            if first > high:
                raise KafkaError(
                    f"Partition {partition} of {name} ends at offset {high}, before the {first} that has landed, so "
                    "the topic was made anew. Read it as a new source."
                )
            if first < low:
                log.warning("Kafka deleted %d messages of %s before they could land.", low - first, self.key(partition))
            yield _Backlog(partition, max(first, low), high, low)

    def messages(self, backlogs: list[_Backlog]) -> Iterator[Any]:
        from confluent_kafka import KafkaError as Code
        from confluent_kafka import KafkaException, TopicPartition

        ends = {backlog.partition: backlog.end for backlog in backlogs}
        self.consumer.assign([TopicPartition(self.settings.topic, one.partition, one.first) for one in backlogs])
        while ends:
            message = self.consumer.poll(self.timeout)
            error = Code(Code._TIMED_OUT) if message is None else message.error()
            if error and error.code() != Code._PARTITION_EOF:
                raise KafkaException(error)
            end = ends.get(message.partition(), -1)
            if not error and message.offset() < end:
                yield message
            # The last offsets can be transaction markers, which only the end of the partition reveals.
            if error or message.offset() >= end - 1:
                ends.pop(message.partition(), None)
