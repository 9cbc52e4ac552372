"""What rendering conversations needs of a tokenizer, be it a tokenizer.json or `bytes`."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import numpy.typing as npt

from lake_core.runtime.tokenizers import Encoder
from lake_core.stages.shards.tokenizer import BYTES_END, Tokenizer, spelled_out

Ints = npt.NDArray[np.int64]


class Vocabulary:
    """That of `bytes`."""

    def __init__(self) -> None:
        self.special = self.added = {BYTES_END}
        self.sizes = np.array([1] * 256 + [len(BYTES_END)])  # of each token, in the vocabulary's own characters

    def encode(self, texts: Sequence[str], controls: bool) -> list[Ints]:
        """With `controls`, a text that spells out a special token gets that token."""
        ended = (text.encode().replace(BYTES_END.encode(), b"\xff") if controls else text.encode() for text in texts)
        found = (np.frombuffer(data, np.uint8).astype(np.int64) for data in ended)
        return [ids + (ids == 0xFF) for ids in found]  # no UTF-8 has that byte

    def decode(self, ids: list[int]) -> str:
        return b"".join(BYTES_END.encode() if id == 256 else bytes([id]) for id in ids).decode(errors="replace")

    def as_text(self, id: int) -> list[int]:
        """Ordinary tokens for an added one."""
        return list(BYTES_END.encode()) if id == 256 else [id]


class _Learned(Vocabulary):
    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._added = self._encoder.added_tokens()
        self.added = {token for token, _ in self._added.values()}
        self.special = {token for token, is_special in self._added.values() if is_special}
        self.sizes = np.zeros(self._encoder.vocabulary_size(), np.int64)
        for token, id in self._encoder.vocabulary().items():
            self.sizes[id] = 1 if re.fullmatch("<0x..>", token) else len(token)

    def encode(self, texts: Sequence[str], controls: bool) -> list[Ints]:
        ids, lengths = self._encoder.encode_all(texts, controls=controls)
        return np.split(ids.astype(np.int64), np.cumsum(lengths))[:-1]

    def decode(self, ids: list[int]) -> str:
        return self._encoder.decode(ids)

    def as_text(self, id: int) -> list[int]:
        return spelled_out(self._encoder, id) if id in self._added else [id]


@lru_cache(maxsize=2)
def vocabulary_of(tokenizer: Tokenizer) -> Vocabulary:
    return _Learned(tokenizer.encoder()) if tokenizer.file else Vocabulary()
