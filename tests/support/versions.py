"""Small published versions, written straight in the published format, whose every token is unique."""

import hashlib
from dataclasses import replace

import numpy as np
import orjson
import pyarrow as pa

from lake_format import published as keys
from lake_format.fingerprint import fingerprint, mix_fingerprint
from lake_format.manifest import ORDER, Manifest, MixPart, Phase, TokenizerInfo
from lake_format.schema import shard_schema
from lake_format.shard import encode_shard, without_documents

EOS = 0


def make_rows(documents, source="news", split="train", width=4, modality="text", **columns):
    """Rows for a shard from each document's token ids."""
    texts = [f"{source} text {' '.join(map(str, tokens[:4]))}" for tokens in documents]
    values = {
        "id": [hashlib.sha256(text.encode()).hexdigest()[:32] for text in texts],
        "source": [source] * len(texts),
        "split": [split] * len(texts),
        "text": texts,
        "token_count": [len(tokens) if width else 0 for tokens in documents],
        "tokens": [np.asarray(tokens, f"<u{width}").tobytes() if width else b"" for tokens in documents],
    } | columns
    schema = shard_schema(modality)
    return pa.table({name: values.get(name, [None] * len(texts)) for name in schema.names}, schema).sort_by("id")


class Zone:
    """A published zone. Token ids count up from 1, and `owner` maps each to its document's id."""

    def __init__(self, store, width=4, order=ORDER):
        self.store, self.width, self.order = store, width, order
        self.published = keys.Published(store)
        self.owner, self.source_of = {}, {}
        self._random = np.random.default_rng(0)
        store.write(keys.LAKE_FILE, orjson.dumps(keys.LakeInfo(runs="../runs")))

    @property
    def url(self):
        return self.store.url()

    def rows(self, count, source="news", split="train"):
        documents, first = [], len(self.owner) + 1
        for length in self._random.integers(2, 60, count):
            documents.append([*range(first, first + length), EOS])
            first += length
        rows = make_rows(documents, source, split, self.width)
        for id, tokens in zip(rows["id"].to_pylist(), rows["tokens"].to_pylist(), strict=True):
            self.owner |= dict.fromkeys(np.frombuffer(tokens, f"<u{self.width}")[:-1].tolist(), id)
            self.source_of[id] = source
        return rows

    def pictures(self, count, source="photos", split="train"):
        """Rows whose file is their caption's bytes."""
        rows = self.rows(count, source, split)
        return make_rows(
            [np.frombuffer(tokens, f"<u{self.width}").tolist() for tokens in rows["tokens"].to_pylist()],
            source,
            split,
            self.width,
            "image",
            image=[text.encode() for text in rows["text"].to_pylist()],
        )

    def publish(self, dataset, tables, group_bytes=2048, repeats=None, **fields):
        pairs = zip(tables, repeats or [1] * len(tables), strict=True)
        encoded = (encode_shard(rows, self.width, repeats=times, group_bytes=group_bytes) for rows, times in pairs)
        shards = [self._put(dataset, shard) for shard in encoded]
        return self._commit(dataset, shards, **fields)

    def mix(self, dataset, weights, **fields):
        manifests = {ref: self.published.manifest(ref) for ref in weights}
        parts = tuple(MixPart(ref, manifests[ref].fingerprint, weight) for ref, weight in weights.items())
        sums = {name: sum(getattr(m, name) for m in manifests.values()) for name in ("documents", "tokens")}
        return self._commit(dataset, [], parts=parts, fingerprint=mix_fingerprint(parts), **sums, **fields)

    def phased(self, dataset, refs, phases, **fields):
        """`phases` has (tokens, weights) pairs."""
        return self.mix(
            dataset, dict.fromkeys(refs, 1 / len(refs)), phases=tuple(Phase(*one) for one in phases), **fields
        )

    def erase(self, ref, ids):
        """Publish the successor, withdraw `ref`, and delete the shards that only it had."""
        old = self.published.manifest(ref)
        shards = []
        for entry in old.shards:
            data = self.store.read(keys.shard_key(old.dataset, entry.sha256))
            index = self.store.read(keys.index_key(old.dataset, entry.index))
            shards.append(self._put(old.dataset, without_documents(entry, data, index, ids, self.width)))
        earlier = (*old.predecessors, old.number)
        new = self._commit(
            old.dataset, shards, position=old.position, predecessors=earlier, columns=old.columns, modality=old.modality
        )
        self.withdraw(ref, new.name)
        for sha256 in {s.sha256 for s in old.shards} - {s.sha256 for s in shards}:
            self.store.delete(keys.shard_key(old.dataset, sha256))
        return new

    def withdraw(self, ref, replaced_by=None):
        manifest = self.published.manifest(ref)
        notice = keys.Notice(reason="a request to erase", withdrawn="2026-01-02T00:00:00Z", replaced_by=replaced_by)
        self.store.write(keys.notice_key(manifest.dataset, manifest.number), orjson.dumps(notice))

    def _put(self, dataset, shard):
        self.store.write(keys.shard_key(dataset, shard.entry.sha256), shard.data)
        self.store.write(keys.index_key(dataset, shard.entry.index), shard.index)
        return shard.entry

    def _commit(self, dataset, shards, **fields):
        number = len(self.published.numbers(dataset)) + 1
        manifest = Manifest(
            dataset=dataset,
            number=number,
            position=number,
            created="2026-01-01T00:00:00Z",
            fingerprint=fingerprint(shards),
            modality="text",
            tokenizer=TokenizerInfo("counting", None, 1 << (8 * self.width), None, EOS, self.width)
            if self.width
            else None,
            documents=sum(s.documents for s in shards),
            tokens=sum(s.tokens for s in shards),
            bytes=sum(s.bytes for s in shards),
            shards=tuple(shards),
            order=self.order,
        )
        manifest = replace(manifest, **fields)
        self.store.write(keys.manifest_key(dataset, number), manifest.to_json())
        return manifest
