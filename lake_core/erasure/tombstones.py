"""Tombstones: what lets the lake recognise erased content without holding it.

They are salted hashes, and for near copies a sketch: one byte of each of 256 MinHash minima. The hashes of a text's
shingles are never stored, since the text could be rebuilt from them word by word.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import numpy.typing as npt

Features = npt.NDArray[np.uint64]

NEAR = 0.8  # the Jaccard similarity from which a document is a copy
# A sketch only estimates it. Three standard errors of margin keep a copy at the threshold from slipping through.
_NEAR_BY_SKETCH = 0.725
_SKETCH_BYTES = 256
_SETS = ("hashes", "sources", "suppressed")


@dataclass(frozen=True)
class Tombstones:
    salt: str
    hashes: frozenset[str] = frozenset()  # of records, texts, images, file names, URLs, domains and labels' keys
    sketches: Mapping[str, frozenset[bytes]] = field(default_factory=dict)  # by the kind of content
    sources: frozenset[str] = frozenset()
    suppressed: frozenset[str] = frozenset()  # see `lake_core.erasure.text.suppression`

    def hash(self, kind: str, value: str | bytes) -> str:
        data = value if isinstance(value, bytes) else value.encode(errors="replace")
        return hashlib.blake2b(data, digest_size=16, key=bytes.fromhex(self.salt), person=kind.encode()).hexdigest()

    def sketch(self, values: Features, offsets: npt.NDArray[np.int64]) -> npt.NDArray[np.uint8]:
        """A row for each set of features."""
        from lake_core.stages.dedup.minhash import signatures

        salted = (values ^ np.uint64(int(self.hash("sketch", ""), 16) >> 64)) * np.uint64(0x9E3779B97F4A7C15)
        minima = np.hstack([signatures(half, offsets) for half in (salted, salted >> np.uint64(32))])
        return ((minima * np.uint32(0x9E3779B1)) >> np.uint32(24)).astype(np.uint8)

    def joined(self, others: Iterable["Tombstones"]) -> "Tombstones":
        every = [self, *others]
        assert all(one.salt == self.salt for one in every), "a lake has one salt"
        kinds = {kind for one in every for kind, own in one.sketches.items() if own}
        return Tombstones(
            self.salt,
            frozenset(value for one in every for value in one.hashes),
            {kind: frozenset(value for one in every for value in one.sketches.get(kind, ())) for kind in sorted(kinds)},
            frozenset(value for one in every for value in one.sources),
            frozenset(value for one in every for value in one.suppressed),
        )

    def to_json(self) -> dict[str, Any]:
        sketches = {kind: sorted(sketch.hex() for sketch in own) for kind, own in self.sketches.items()}
        sets = {name: sorted(getattr(self, name)) for name in _SETS}
        return {"salt": self.salt, "sketches": sketches, **sets}

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> "Tombstones":
        sketches = {kind: frozenset(map(bytes.fromhex, own)) for kind, own in values["sketches"].items()}
        return cls(values["salt"], sketches=sketches, **{name: frozenset(values.get(name, ())) for name in _SETS})


class NearCopies:
    """Finds the documents that are near a sketch of one kind. Where `exact` has a sketch's features, they decide."""

    def __init__(self, tombstones: Tombstones, kind: str, exact: Mapping[bytes, Features]) -> None:
        self._tombstones, self._exact = tombstones, exact
        self._sketches = np.frombuffer(b"".join(tombstones.sketches[kind]), np.uint8).reshape(-1, _SKETCH_BYTES)
        keys = _band_keys(self._sketches)
        order = np.argsort(keys, axis=None)
        self._keys, self._owners = keys.ravel()[order], order // keys.shape[1]

    def among(self, values: Features, offsets: npt.NDArray[np.int64]) -> Iterator[tuple[int, bytes, bool]]:
        """Each row with each sketch that it is near, and whether that is sure or only an estimate."""
        sketches = self._tombstones.sketch(values, offsets)
        keys = _band_keys(sketches)
        starts, stops = np.searchsorted(self._keys, keys), np.searchsorted(self._keys, keys, side="right")
        for row in np.flatnonzero((starts < stops).any(axis=1) & (np.diff(offsets) > 0)).tolist():
            owners = np.concatenate([self._owners[a:b] for a, b in zip(starts[row], stops[row], strict=True)])
            for sketch, is_sure in self._near(
                sketches[row], values[offsets[row] : offsets[row + 1]], np.unique(owners)
            ):
                yield row, sketch, is_sure

    def _near(
        self, sketch: npt.NDArray[np.uint8], features: Features, owners: npt.NDArray[np.intp]
    ) -> Iterator[tuple[bytes, bool]]:
        from lake_core.stages.dedup.greedy import jaccard

        estimates = (self._sketches[owners] == sketch).mean(axis=1)
        for at in np.flatnonzero(estimates >= NEAR - 0.2).tolist():
            stored = self._sketches[owners[at]].tobytes()
            exact = self._exact.get(stored)
            if estimates[at] >= _NEAR_BY_SKETCH if exact is None else jaccard(features, exact, NEAR):
                yield stored, exact is not None


def _band_keys(sketches: npt.NDArray[np.uint8]) -> Features:
    bands = np.ascontiguousarray(sketches).view("<u4").astype(np.uint64)
    return bands | (np.arange(bands.shape[1], dtype=np.uint64) << np.uint64(32))
