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
import xxhash

from lake_core.base.urls import similar_pages
from lake_core.erasure.find.files import StoredFile
from lake_core.erasure.selectors import Selector, folded, selectors_of_url
from lake_core.erasure.tombstones import Features, Tombstones
from lake_core.settings.reading import ReadingSettings
from lake_core.stages.chat.plain import render, turn
from lake_core.stages.extract.conversion import Document
from lake_core.stages.extract.fields import MESSAGES_NAMES, Field, UrlField, unpacked
from lake_core.stages.extract.records import RawRecord
from lake_core.stages.modalities import MODALITIES
from lake_format.schema import CONVERSATION_COLUMNS, GENRE

FEWEST_WORDS = 50
_COMPARED = pa.schema(dict.fromkeys(["text", "messages", "metadata", GENRE, *CONVERSATION_COLUMNS], pa.string()))
_NO_TARGETS, _ANY = 0, -1


class Readings:
    def __init__(self, settings: Sequence[ReadingSettings]) -> None:
        self.converters = [MODALITIES[one.modality].converter(one) for one in settings]
        self.url_fields = [UrlField(name, anywhere=True) for name in sorted({one.url_field for one in settings})]
        self.reads_scans = any(one.ocr for one in settings)
        turns = {one.messages_field for one in settings if one.has_conversations}
        self.turn_fields = [Field(name, MESSAGES_NAMES) for name in sorted(turns)]


@dataclass
class RecordContent:
    record: RawRecord
    file: StoredFile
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

    @property
    def pictures(self) -> set[bytes]:
        """Also a picture's file in a source of text, which makes no document of it."""
        loose = [self.record.body] if self.record.form == "image" else []
        return {one for one in (*self.documents, *loose, *self.named_pictures) if isinstance(one, bytes)}

    @cached_property
    def named_pictures(self) -> list[bytes | str]:
        """A conversation's: files, or their paths."""
        found: list[bytes | str] = []
        for converter in self.readings.converters if self.readings.turn_fields else ():
            converter.convert(self.record, self.file.name)
            found += converter.pictures
        return found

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

    @cached_property
    def examples(self) -> dict[str, tuple[int, int]]:
        """Those of its texts that are examples, with hashes of their particulars and of their targets.

        Dedup keeps an example in which a word was changed. Here it is a copy, since that word hides nothing.
        """
        from lake_core.stages.dedup.comparison import LONGEST_CAPTION, of_texts
        from lake_core.stages.dedup.scanning import LONG

        rows = [
            {"text": text, "messages": messages, "metadata": metadata}
            for *_, text, messages, metadata, image in self.converted
            if text and not image
        ]
        compared = of_texts(pa.RecordBatch.from_pylist(rows, _COMPARED))
        found = {}
        for at, (row, targets) in enumerate(zip(rows, compared.targets.tolist(), strict=True)):
            example, size = compared.examples.get(at), len(row["text"].encode())
            if example and (row["messages"] or size <= LONG):  # a longer text may be a page after all
                found[row["text"]] = xxhash.xxh3_64_intdigest(orjson.dumps(example.particulars())), targets
            elif targets and size <= LONGEST_CAPTION:
                found[row["text"]] = 0, targets
        return found

    def text_hashes(self, tombstones: Tombstones) -> Iterator[str]:
        """By which any record with one of its documents is known, whatever its targets."""
        return (tombstones.hash("document", folded(one) if isinstance(one, str) else one) for one in self.documents)

    def document_hashes(self, tombstones: Tombstones) -> Iterator[str]:
        """By which its copies are known. One with other targets is none."""
        for text, hashed in zip(self.documents, self.text_hashes(tombstones), strict=True):
            if isinstance(text, str) and (targets := self.examples.get(text, (0, 0))[1]):
                yield tombstones.hash("example", hashed)
                yield tombstones.hash("targets", f"{targets} {hashed}")
            else:
                yield hashed

    def copied_hashes(self, tombstones: Tombstones) -> frozenset[str]:
        """Those of the tombstones by which it is a copy."""
        own = list(self.text_hashes(tombstones))
        for text, hashed in zip(self.documents, tuple(own), strict=True):
            if isinstance(text, str) and (mark := tombstones.hash("example", hashed)) in tombstones.hashes:
                targets = self.examples.get(text, (0, 0))[1]
                own.append(tombstones.hash("targets", f"{targets} {hashed}") if targets else mark)
        return tombstones.hashes.intersection(own)

    def example_sketches(self, tombstones: Tombstones) -> dict[bytes, list[str]]:
        """A template's other problems are near them too, so each has hashes that only the same example gives."""
        from lake_core.stages.dedup.minhash import shingle_sets

        found = {}
        for text, (salt, targets) in self.examples.items():
            sketch = tombstones.sketch(*shingle_sets(pa.array([text]))).tobytes()
            of_copies = (targets, _NO_TARGETS) if targets else (_ANY,)
            found[sketch] = [_beside(tombstones, sketch, salt, one) for one in of_copies]
        return found

    def is_example_of(self, tombstones: Tombstones, sketch: bytes) -> bool:
        return any(
            _beside(tombstones, sketch, salt, one) in tombstones.hashes
            for salt, targets in self.examples.values()
            for one in (targets, _ANY)
        )


def _beside(tombstones: Tombstones, sketch: bytes, salt: int, targets: int) -> str:
    return tombstones.hash("beside a sketch", f"{salt} {targets} {sketch.hex()}")


def features(contents: Sequence[RecordContent], kind: str) -> tuple[list[int], Features, npt.NDArray[np.int64]]:
    """The feature sets of the records' texts or pictures, as dedup compares them, and whose each set is."""
    wanted = str if kind == "text" else bytes
    found = [(at, one) for at, content in enumerate(contents) for one in content.documents if isinstance(one, wanted)]
    if kind == "text":
        from lake_core.stages.dedup.minhash import shingle_sets

        return [at for at, _ in found], *shingle_sets(pa.array([text for _, text in found], pa.string()))
    from lake_core.stages.images import likeness
    from lake_core.stages.images.pictures import grey_thumbnail

    greys = [(at, grey_thumbnail(image)) for at, image in found if isinstance(image, bytes)]
    hashes = [(at, likeness.picture_hash(grey)) for at, grey in greys if grey is not None]
    return [at for at, _ in hashes], *likeness.features(pa.array([value for _, value in hashes], pa.binary()))


def _word_count(text: str) -> int:
    """As dedup counts them."""
    from lake_core.stages.dedup.words import word_hashes

    return len(text.split()) if text.isascii() else len(word_hashes(pa.array([text]))[0])
