"""Embedding texts with an ONNX model. Each runs alone, so that its vector does not depend on the others."""

from pathlib import Path

import numpy as np
import numpy.typing as npt
import orjson

from lake_core.runtime.onnx import session_of
from lake_core.runtime.tokenizers import Encoder

Vector = npt.NDArray[np.float32]

_TOKENS = 256  # that the model reads at once
_MOST_PARTS, _PART_CHARACTERS = 4, 8 * _TOKENS


class Embedder:
    def __init__(self, graph: Path, tokenizer: bytes, pooling: bytes) -> None:
        self._session, self._encoder = session_of(graph), Encoder(tokenizer.decode("utf-8-sig"))
        self._takes_first = bool(orjson.loads(pooling).get("pooling_mode_cls_token"))
        self._inputs = [one.name for one in self._session.get_inputs()]
        self._frame = self._encoder.encode("", framed=True)

    def embed(self, text: str) -> Vector:
        """Of length 1. A long text's is the mean of a few parts from all over it, so that a header does not decide."""
        room, parts = _TOKENS - len(self._frame), []
        if len(text) > _MOST_PARTS * _PART_CHARACTERS:
            starts = np.linspace(0, len(text) - _PART_CHARACTERS, _MOST_PARTS).astype(int)
            parts = [self._encoder.encode(text[start : start + _PART_CHARACTERS])[:room] for start in starts]
        else:
            ids = self._encoder.encode(text)
            starts = np.linspace(0, max(0, len(ids) - room), np.clip(-(-len(ids) // room), 1, _MOST_PARTS)).astype(int)
            parts = [ids[start : start + room] for start in starts]
        return _unit(np.sum([_unit(self._of_tokens(part)) for part in parts], axis=0))

    def _of_tokens(self, tokens: list[int]) -> Vector:
        ids = np.array([[*self._frame[:-1], *tokens, *self._frame[-1:]]], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        [states] = self._session.run(None, {name: given[name] for name in self._inputs})[0]
        return states if states.ndim == 1 else states[0] if self._takes_first else states.mean(axis=0)

    def is_blind_to(self, text: str) -> bool:
        """Whether much of it is unknown to the tokenizer. All such texts get nearly the same vector."""
        ids = self._encoder.encode(text[:_PART_CHARACTERS])
        return not ids or 10 * sum(id == self._encoder.unknown for id in ids) > len(ids)


def _unit(vector: Vector) -> Vector:
    return vector / (np.linalg.norm(vector) or 1)
