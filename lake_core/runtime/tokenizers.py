"""The tokenizers library, whose releases 0.23 and 1.x have different interfaces and give the same ids.

1.x is several times as fast, but transformers cannot be installed beside it.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any

import numpy as np
import numpy.typing as npt
import orjson

from lake_core.settings.model import UNMARKED_TOKENS
from lake_format.errors import SettingsError

# The library takes about 100 bytes for each character of a text, so a longer one is encoded in pieces.
_PIECE = 1 << 20
_CONTEXT = 1 << 12  # what a piece is given of the text before it, so that it does not read as the start of one
_BETWEEN_WORDS = re.compile(r"(?<=\S)\s")
# Qwen's and DeepSeek's files have tokens such as `<|fim_prefix|>` that they do not mark as special.
_CONTROL_TOKEN = re.compile(r"<[|｜].+[|｜]>")


class Encoder:
    """One tokenizer.json. Text is only ever text: a page that spells out `<|endoftext|>` gets ordinary ids for it."""

    def __init__(self, description: str, control_tokens: Collection[str] = ()) -> None:
        """`control_tokens` are the exceptions, which get their own ids."""
        import tokenizers

        values = orjson.loads(description)
        if _adjust(values, control_tokens):
            description = orjson.dumps(values).decode()
        library: Any = tokenizers
        self._inner = library.Tokenizer.from_str(description)
        self._compiled = hasattr(self._inner, "compile")
        self._options: dict[str, Any] = {}
        if self._compiled:
            library.set_max_threads(1)  # the engine has a worker on every core
            self._inner = self._inner.compile()
            self._options = {"encode_special_tokens": True, "padding": None, "truncation": None}
        else:
            self._inner.encode_special_tokens = True
            self._inner.no_padding()
            self._inner.no_truncation()
        model = values["model"]
        self.unknown: int | None = self.id_of(model["unk_token"]) if model.get("unk_token") else model.get("unk_id")
        self.is_byte_level = b'"ByteLevel"' in orjson.dumps(values.get("pre_tokenizer"))

    def encode(self, text: str, *, framed: bool = False) -> list[int]:
        """With `framed`, between the tokens that the tokenizer itself puts round a text."""
        with _known_text():
            return list(self._inner.encode(text, add_special_tokens=framed, **self._options).ids)

    def encode_framed(self, texts: Sequence[str]) -> list[list[int]]:
        """As `encode` with `framed`, for each. Other threads run meanwhile, and may call it too."""
        encode = self._inner.encode_batch if self._compiled else self._inner.encode_batch_fast
        with _known_text():
            return [list(one.ids) for one in encode(texts, add_special_tokens=True, **self._options)]

    def encode_all(
        self, texts: Sequence[str], *, controls: bool = False
    ) -> tuple[npt.NDArray[Any], npt.NDArray[np.int64]]:
        """All their ids end to end, and how many each text has. With `controls`, special tokens are not text."""
        with _known_text():
            if max(map(len, texts), default=0) > _PIECE:
                each = [self._encode_in_pieces(text, controls) for text in texts]
                return np.concatenate(each), np.array([len(ids) for ids in each], np.int64)
            return self._encode_batch(texts, controls)

    def _encode_in_pieces(self, text: str, controls: bool) -> npt.NDArray[np.uint32]:
        start, pieces = 0, [np.zeros(0, np.uint32)]
        while start < len(text):
            stop = self._end_of_token(text, start + _PIECE, controls)
            context = text[max(0, start - _CONTEXT) : start]
            ids, (known, _) = self._encode_batch([context, context + text[start:stop]], controls)
            pieces.append(ids[2 * known :].astype(np.uint32))
            start = stop
        return np.concatenate(pieces)

    def _end_of_token(self, text: str, near: int, controls: bool) -> int:
        """A place from `near` on where a cut changes no token before it; or else the end of the text."""
        gaps = (found.start() for found in _BETWEEN_WORDS.finditer(text, near, near + _PIECE))
        for place in chain(islice(gaps, 16), range(near, min(near + 256, len(text)))):
            before = text[place - _CONTEXT : place]
            ids, (known, _) = self._encode_batch([before, before + text[place : place + _CONTEXT]], controls)
            if np.array_equal(ids[:known], ids[known : 2 * known]):
                return place
        return len(text)

    def _encode_batch(self, texts: Sequence[str], controls: bool) -> tuple[npt.NDArray[Any], npt.NDArray[np.int64]]:
        if self._compiled:
            options = self._options | {"encode_special_tokens": not controls}
            encoded = self._inner.encode_batch(texts, add_special_tokens=False, **options)
            parts = [np.from_dlpack(one.ids_dlpack) for one in encoded if len(one)]
            ids = np.concatenate(parts) if parts else np.zeros(0, np.int64)
        else:
            self._inner.encode_special_tokens = not controls
            try:
                encoded = self._inner.encode_batch_fast(texts, add_special_tokens=False)
            finally:
                self._inner.encode_special_tokens = True
            ids = np.fromiter(chain.from_iterable(one.ids for one in encoded), np.int64)
        return ids, np.array([len(one) for one in encoded], np.int64)

    def decode(self, ids: list[int]) -> str:
        return self._inner.decode(ids, skip_special_tokens=False)

    def added_tokens(self) -> dict[int, tuple[str, bool]]:
        """By id: the token, and whether it is special."""
        added = self._inner.added_tokens if self._compiled else self._inner.get_added_tokens_decoder()
        return {id: (token.content, token.special) for id, token in added.items()}

    def vocabulary(self) -> dict[str, int]:
        return self._inner.get_vocab()

    def vocabulary_size(self) -> int:
        return max(self.vocabulary().values()) + 1

    def id_of(self, token: str) -> int | None:
        return self._inner.token_to_id(token)

    def token_of(self, id: int) -> str:
        return self._inner.id_to_token(id)


def _adjust(values: dict[str, Any], control_tokens: Collection[str]) -> bool:
    """Switches off BPE's random dropout, and marks which tokens a text cannot spell. True if anything changed."""
    changed = bool(values["model"].get("dropout"))
    if changed:
        values["model"]["dropout"] = None
    for token in values.get("added_tokens") or ():
        is_unmarked = not token["special"] and bool(_CONTROL_TOKEN.fullmatch(token["content"]))
        is_control = token["special"] or (is_unmarked and UNMARKED_TOKENS not in control_tokens)
        is_special = is_control and token["content"] not in control_tokens
        changed |= is_special != token["special"]
        token["special"] = is_special
    return changed


@contextmanager
def _known_text() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the library raises plain exceptions
        if "unk" not in str(error).lower():
            raise
        raise SettingsError(
            "The tokenizer cannot express some of the text, and has no unknown token to put in its place. Give its "
            "model one, or choose another `tokenizer`."
        ) from None
