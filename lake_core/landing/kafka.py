"""Landing a Kafka topic as drops.

The offsets to go on from are in the catalog row that lands each drop, and nowhere else. So whenever a consumer dies,
its messages have either landed together with their offsets, or are read again.
"""

import io
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import orjson

from lake_core.base.drop import Drop
from lake_core.base.drop_names import name_from_time
from lake_core.base.progress import Progress, log
from lake_core.catalog.database import Catalog
from lake_core.catalog.drops import drops_of
from lake_core.lake import Lake
from lake_core.landing.drops import Incoming, land
from lake_core.settings.kafka import KafkaSettings
from lake_core.settings.model import LakeSettings
from lake_format.errors import LakeError, MissingExtraError, SettingsError

_TIMEOUT = 20  # seconds without an answer
_PROBED_MESSAGES = 200


class KafkaError(LakeError):
    """The brokers could not be reached, or refused."""


@dataclass(frozen=True)
class _Backlog:
    partition: int
    first: int
    end: int


def topic_sources(settings: LakeSettings) -> list[str]:
    return [name for name, source in settings.sources.items() if source.kafka]


def is_due(lake: Lake, source: str) -> bool:
    """Whether the waiting messages are old enough for a drop, or many enough, going by the first few."""
    with _topic(lake, source) as topic:
        for backlog in (backlogs := topic.backlogs(_offsets(lake.catalog, source))):
            sample = list(
                topic.messages(
                    [_Backlog(backlog.partition, backlog.first, min(backlog.end, backlog.first + _PROBED_MESSAGES))]
                )
            )
            if not sample:
                continue
            waiting = sum(one.end - one.first for one in backlogs)
            size = waiting * sum(len(message.value() or b"") for message in sample) / len(sample)
            age = time.time() - min(message.timestamp()[1] for message in sample) / 1000
            if size >= topic.settings.drop_size or age >= topic.settings.drop_seconds:
                return True
    return False


def land_topic(lake: Lake, source: str, progress: Progress | None = None) -> list[Drop]:
    """Land every message that is in the topic now, in drops of at most about `drop_size`."""
    landed: list[Drop | None] = []
    with lake.in_use(), lake.catalog.lock(f"the topic of {source}"), _topic(lake, source) as topic:
        offsets = _offsets(lake.catalog, source)
        files: dict[int, tuple[str, io.BytesIO]] = {}

        def flush() -> None:
            lines = [(name, file.getvalue()) for name, file in files.values()]
            incoming = [Incoming(name, len(data), partial(io.BytesIO, data)) for name, data in lines]
            landed.append(land(lake, source, name_from_time(), incoming, progress, dict(offsets)))
            files.clear()

        size = 0
        for message in topic.messages(topic.backlogs(offsets)):
            partition, offset = message.partition(), message.offset()
            if partition not in files:
                files[partition] = (
                    f"{topic.settings.topic.lstrip('.')}-{partition:04d}-from-{offset:012d}.jsonl",
                    io.BytesIO(),
                )
            size += files[partition][1].write(_line(message.value(), lake.settings.source(source).text_field))
            offsets[topic.key(partition)] = offset + 1
            if size >= topic.settings.drop_size:
                flush()
                size = 0
        if files:
            flush()
    return [drop for drop in landed if drop]


def _line(value: bytes | None, text_field: str) -> bytes:
    """One line of JSONL for each message, whatever it holds. Broken JSON stays broken, for the ledger to tell."""
    if value and value.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
        return value.removeprefix(b"\xef\xbb\xbf").replace(b"\r", b" ").replace(b"\n", b" ") + b"\n"
    try:
        return orjson.dumps({text_field: (value and value.decode()) or None}) + b"\n"
    except UnicodeDecodeError:
        return b"a message that is not UTF-8, in hex: " + (value or b"").hex().encode() + b"\n"


def _offsets(catalog: Catalog, source: str) -> dict[str, int]:
    """By the highest, not by the last drop's name, so that a clock that was set back repeats nothing."""
    offsets: dict[str, int] = {}
    for drop in drops_of(catalog, source):
        offsets |= {key: max(offset, offsets.get(key, 0)) for key, offset in drop.offsets.items()}
    return offsets


@contextmanager
def _topic(lake: Lake, source: str) -> Iterator["_Topic"]:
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
        yield _Topic(settings, consumer)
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

    def key(self, partition: int) -> str:
        return f"{self.settings.topic}/{partition}"

    def backlogs(self, offsets: Mapping[str, int]) -> list[_Backlog]:
        from confluent_kafka import KafkaException, TopicPartition

        name, found = self.settings.topic, []
        topic = self.consumer.list_topics(name, timeout=_TIMEOUT).topics[name]
        if topic.error:
            raise KafkaException(topic.error)
        for partition in sorted(topic.partitions):
            low, high = self.consumer.get_watermark_offsets(TopicPartition(name, partition), timeout=_TIMEOUT)
            first = offsets.get(self.key(partition), low)
            if first > high:
                raise KafkaError(
                    f"Partition {partition} of {name} ends at offset {high}, before the {first} that has landed, so "
                    "the topic was made anew. Read it as a new source."
                )
            if first < low:
                log.warning("Kafka deleted %d messages of %s before they could land.", low - first, self.key(partition))
            if max(first, low) < high:
                found.append(_Backlog(partition, max(first, low), high))
        return found

    def messages(self, backlogs: list[_Backlog]) -> Iterator[Any]:
        from confluent_kafka import KafkaError as Code
        from confluent_kafka import KafkaException, TopicPartition

        ends = {backlog.partition: backlog.end for backlog in backlogs}
        self.consumer.assign([TopicPartition(self.settings.topic, one.partition, one.first) for one in backlogs])
        while ends:
            message = self.consumer.poll(_TIMEOUT)
            error = Code(Code._TIMED_OUT) if message is None else message.error()
            if error and error.code() != Code._PARTITION_EOF:
                raise KafkaException(error)
            end = ends.get(message.partition(), -1)
            if not error and message.offset() < end:
                yield message
            # The last offsets can be transaction markers, which only the end of the partition reveals.
            if error or message.offset() >= end - 1:
                ends.pop(message.partition(), None)
