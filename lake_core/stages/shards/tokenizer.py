"""Texts to token ids."""

import datetime
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from lake_core.base.keys import library_versions
from lake_core.runtime.artifacts import Artifact
from lake_core.runtime.buffers import as_buffers, from_buffers
from lake_core.runtime.tokenizers import Encoder
from lake_format.manifest import TokenizerInfo

BYTES_END = "<|endoftext|>"  # how a chat template spells the end token of `bytes`


@dataclass(frozen=True)
class ChatTemplate:
    source: Artifact
    for_tools: Artifact | None  # a tokenizer may have another for conversations with tools
    variables: Artifact  # a JSON object: the tokenizer's named tokens, and the user's own
    date: datetime.date | None

    def identity(self) -> object:
        files = (self.source, self.for_tools, self.variables)
        return [one and one.sha256 for one in files], str(self.date), library_versions(["jinja2"])


@dataclass(frozen=True)
class Tokenizer:
    info: TokenizerInfo
    file: Artifact | None  # None for `bytes`
    template: ChatTemplate | None = None  # for conversations
    control_tokens: tuple[str, ...] = ()  # those that get their own ids where a text spells them out

    def identity(self) -> object:
        return replace(self.info, name=""), library_versions(["tokenizers"] if self.file else []), *self.control_tokens

    def encoder(self) -> Encoder:
        assert self.file
        return encoder_of(self.file, self.control_tokens) if self.control_tokens else encoder_of(self.file)

    def encode(self, texts: pa.Array) -> tuple[pa.Array, pa.Array]:
        """The `token_count` and `tokens` columns."""
        if self.file is None:
            ids, bounds = as_buffers(texts)
            ids, lengths = ids[bounds[0] : bounds[-1]], np.diff(bounds)
        else:
            ids, lengths = self._ids(self.encoder(), texts.to_pylist())
        counts = lengths + (1 if self.info.bos is None else 2)
        offsets = np.concatenate([[0], np.cumsum(counts)])
        tokens, inner = np.empty(offsets[-1], f"<u{self.info.width}"), np.ones(offsets[-1], np.bool_)
        for places, special in ((offsets[:-1], self.info.bos), (offsets[1:] - 1, self.info.eos)):
            if special is not None:
                tokens[places], inner[places] = special, False
        tokens[inner] = ids
        return pa.array(counts, pa.int32()), from_buffers(tokens.view(np.uint8), offsets * self.info.width, pa.binary())

    def _ids(self, encoder: Encoder, texts: list[str]) -> tuple[npt.NDArray[Any], npt.NDArray[np.int64]]:
        ids, lengths = encoder.encode_all(texts)
        # A SentencePiece vocabulary has `</s>` as a piece, so its model can still match one that is typed out.
        for special in np.unique(ids[_guarded(encoder, self.info, self.control_tokens)[ids]]).tolist():
            places, spelled = np.flatnonzero(ids == special), spelled_out(encoder, special)
            owners = np.searchsorted(np.cumsum(lengths), places, "right")
            lengths += np.bincount(owners, minlength=len(lengths)) * (len(spelled) - 1)
            ids = np.repeat(ids, np.where(ids == special, len(spelled), 1))
            ids[ids == special] = np.tile(spelled, len(places))
        return ids, lengths


def spelled_out(encoder: Encoder, special: int) -> list[int]:
    """The ids of a token's characters, one by one."""
    spelled: list[int] = []
    for character in encoder.token_of(special):
        own = encoder.id_of(character)
        spelled += encoder.encode(character) if own is None else [own]
    return spelled


@lru_cache(maxsize=4)
def encoder_of(file: Artifact, control_tokens: tuple[str, ...] = ()) -> Encoder:
    return Encoder(file.read().decode("utf-8-sig"), control_tokens)


@lru_cache(maxsize=4)
def _guarded(encoder: Encoder, info: TokenizerInfo, control_tokens: tuple[str, ...]) -> npt.NDArray[np.bool_]:
    """By id: whether no text may have it."""
    guarded = np.zeros(info.vocabulary, np.bool_)
    for id, (token, is_special) in encoder.added_tokens().items():
        is_frame = id in (info.bos, info.eos) and token not in control_tokens
        guarded[id] = is_frame or (is_special and id != encoder.unknown)
    return guarded
