"""What a raw record is recognised by, under each of its source's settings."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import numpy.typing as npt
import orjson
import pyarrow as pa

from lake_core.base.urls import similar_pages
from lake_core.erasure.holdings import HeldFile
from lake_core.erasure.selectors import Selector, folded, selectors_of_url
from lake_core.erasure.tombstones import Features, Tombstones
from lake_core.settings.images import ImageSettings
from lake_core.settings.reading import ReadingSettings
from lake_core.stages.chat.plain import render, turn
from lake_core.stages.extract.conversion import Document
from lake_core.stages.extract.fields import MESSAGES_NAMES, Field, UrlField, unpacked
from lake_core.stages.extract.records import RawRecord
from lake_core.stages.modalities import MODALITIES

FEWEST_WORDS = 50


class Readings:
    def __init__(self, settings: Sequence[ReadingSettings]) -> None:
        self.converters = [MODALITIES[one.modality].converter(one) for one in settings]
        self.url_fields = [UrlField(name, anywhere=True) for name in sorted({one.url_field for one in settings})]
        turns = {one.messages_field for one in settings if one.has_conversations}
        self.turn_fields = [Field(name, MESSAGES_NAMES) for name in sorted(turns)]


@dataclass
class Content:
    record: RawRecord
    file: HeldFile
    readings: Readings

    @cached_property
    def urls(self) -> list[str]:
        parts = (part.fields for part in (self.record, *self.record.attached) if part.fields)
        found = (field.find(fields) for fields in parts for field in self.readings.url_fields)
        return [url for url in found if isinstance(url, str)]

    def addresses(self) -> Iterator[Selector]:
        return (one for url in self.urls for one in selectors_of_url(url))

    def similar_addresses(self) -> Iterator[Selector]:
        return (Selector("url", page) for url in self.urls for page in similar_pages(url))

    @cached_property
    def converted(self) -> list[Document]:
        return [converter.convert(self.record, self.file.name) for converter in self.readings.converters]

    @cached_property
    def documents(self) -> set[str | bytes]:
        """Its texts and images. A caption is left out: unrelated pictures share theirs."""
        found = {image or text for *_, text, _, _, image in self.converted if image or text}
        return found.union(self._landed_turns())

    def _landed_turns(self) -> Iterator[str]:
        """A broken conversation has no other text, and stored tombstones know a conversation by this one."""
        for field in self.readings.turn_fields if self.record.fields and not self.record.reason else ():
            turns = unpacked(field.find(self.record.fields or {}))
            with suppress(RecursionError):
                if isinstance(turns, list) and any(turn(one)[1].strip() for one in turns):
                    yield render(turns)

    @property
    def source_ids(self) -> set[str]:
        return {source_id for _, _, _, source_id, *_ in self.converted if source_id}

    @property
    def rows(self) -> list[dict[str, Any]]:
        """Its cells, if its source is read as a table."""
        return [orjson.loads(metadata) for *_, metadata, _ in self.converted if metadata]

    @property
    def is_distinct(self) -> bool:
        """Whether no one else would have written the same by chance."""
        return any(isinstance(one, bytes) or _word_count(one) >= FEWEST_WORDS for one in self.documents)

    def record_hashes(self, tombstones: Tombstones) -> Iterator[str]:
        record = self.record
        fields = None if record.form == "json" else record.fields
        if record.path or fields or record.body.strip():
            yield tombstones.hash("record", ascii((record.path, fields)).encode() + record.body.strip())

    def document_hashes(self, tombstones: Tombstones) -> Iterator[str]:
        for document in self.documents:
            yield tombstones.hash("document", folded(document) if isinstance(document, str) else document)


def features(contents: Sequence[Content], kind: str) -> tuple[list[int], Features, npt.NDArray[np.int64]]:
    """The feature sets of the records' texts or pictures, as dedup compares them, and whose each set is."""
    wanted = str if kind == "text" else bytes
    found = [(at, one) for at, content in enumerate(contents) for one in content.documents if isinstance(one, wanted)]
    if kind == "text":
        from lake_core.stages.dedup.minhash import shingle_sets

        return [at for at, _ in found], *shingle_sets(pa.array([text for _, text in found], pa.string()))
    from lake_core.stages.images import likeness

    hashes = [(at, value) for at, image in found if isinstance(image, bytes) and (value := _picture_hash(image))]
    return [at for at, _ in hashes], *likeness.features(pa.array([value for _, value in hashes], pa.binary()))


def _picture_hash(image: bytes) -> bytes | None:
    from lake_core.stages.images import likeness, pictures

    with suppress(pictures.TooManyPixels, pictures.Undecodable):
        thumbnail = pictures.decode(image, ImageSettings().max_pixels).thumbnail
        return likeness.picture_hash(np.asarray(thumbnail.convert("L")))
    return None


def _word_count(text: str) -> int:
    """As dedup counts them."""
    from lake_core.stages.dedup.words import word_hashes

    return len(text.split()) if text.isascii() else len(word_hashes(pa.array([text]))[0])
