"""A conversation's tokens, and which of them are learned."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from lake_core.stages.chat.plain import BETWEEN, is_learned, paragraphs
from lake_core.stages.chat.template import Rendering, Template
from lake_core.stages.chat.vocabulary import Ints, Vocabulary, vocabulary_of
from lake_core.stages.shards.tokenizer import ChatTemplate, Tokenizer

READS = ("messages", "tools", "label")
_CONTEXT = 64  # characters; more than any control token has


@dataclass(frozen=True)
class Encoded:
    ids: npt.NDArray[Any]
    mask: npt.NDArray[np.bool_]


@lru_cache(maxsize=4)
def _loaded(template: ChatTemplate, source: str, vocabulary: Vocabulary) -> Template:
    variables = json.loads(template.variables.read())
    return Template(source, variables, template.date, vocabulary.special, vocabulary.added)


@lru_cache(maxsize=2)
def templates_of(tokenizer: Tokenizer) -> tuple[Template, Template]:
    """For conversations without tools, and with."""
    template, vocabulary = tokenizer.template, vocabulary_of(tokenizer)
    assert template is not None
    files = (template.source, template.for_tools or template.source)
    plain, for_tools = (one.read().decode("utf-8-sig", "replace") for one in files)
    return _loaded(template, plain, vocabulary), _loaded(template, for_tools, vocabulary)


def rendering_of(tokenizer: Tokenizer, messages: list[Any], tools: Any) -> Rendering:
    if tokenizer.template:
        return templates_of(tokenizer)[tools is not None].render(messages, tools)
    text, learned = "", []
    for number, (head, said) in enumerate(paragraphs(messages, reasoning=True)):
        text += head + said + BETWEEN * (number < len(messages) - 1)
        if is_learned(messages[number]):
            learned.append((len(text.removesuffix(BETWEEN * (number < len(messages) - 1))) - len(said), len(text)))
    return Rendering(text.encode(errors="replace").decode(), learned)


def encode(tokenizer: Tokenizer, row: dict[str, Any]) -> Encoded:
    messages, vocabulary, info = json.loads(row["messages"]), vocabulary_of(tokenizer), tokenizer.info
    rendering = rendering_of(tokenizer, messages, json.loads(row["tools"] or "null"))
    controls = tokenizer.template is not None
    ids = vocabulary.encode([rendering.text], controls)[0] if controls else _unframed(tokenizer, rendering.text)
    ends = np.cumsum(vocabulary.sizes[ids])
    edges = sorted(
        {0, len(rendering.text), *(edge for span in (*rendering.learned, *rendering.typed) for edge in span)}
    )
    place = dict(zip(edges, _places(vocabulary, rendering.text, edges, controls, int(ends[-1:].sum())), strict=True))

    def tokens_in(start: int, end: int) -> slice:
        first = int(ends.searchsorted(place[start], "right"))
        return slice(first, int(ends.searchsorted(place[end])) + 1 if end > start else first)

    mask = np.zeros(len(ids), np.bool_)
    for span in rendering.learned if row["label"] is not False else ():
        mask[tokens_in(*span)] = True
    if not controls:
        begin = [] if info.bos is None else [info.bos]
        framed = np.concatenate([np.array(begin, ids.dtype), ids, [info.eos]])
        return Encoded(framed, np.concatenate([np.zeros(len(begin), np.bool_), mask, [mask[-1:].any()]]))
    typed = np.zeros(len(ids), np.bool_)
    for span in rendering.typed:
        typed[tokens_in(*span)] = True
    return _spelled_out(vocabulary, ids, mask, typed) if rendering.typed else Encoded(ids, mask)


def encode_all(tokenizer: Tokenizer, batch: pa.RecordBatch) -> tuple[pa.Array, pa.Array, pa.Array]:
    """The `token_count`, `tokens` and `loss_mask` columns."""
    encoded = [encode(tokenizer, row) for row in batch.select(READS).to_pylist()]
    return (
        pa.array([len(one.ids) for one in encoded], pa.int32()),
        pa.array([one.ids.astype(f"<u{tokenizer.info.width}").tobytes() for one in encoded], pa.binary()),
        pa.array([one.mask.tobytes() for one in encoded], pa.binary()),
    )


def stretches(tokenizer: Tokenizer, encoded: Encoded) -> Iterator[tuple[str, bool]]:
    """The text of each run of tokens, and whether it is learned."""
    cuts = [0, *(np.flatnonzero(np.diff(encoded.mask)) + 1).tolist(), len(encoded.mask)]
    for start, stop in pairwise(cuts):
        yield vocabulary_of(tokenizer).decode(encoded.ids[start:stop].tolist()), bool(encoded.mask[start])


def _unframed(tokenizer: Tokenizer, text: str) -> Ints:
    ids = np.frombuffer(tokenizer.encode(pa.array([text]))[1][0].as_py(), f"<u{tokenizer.info.width}")
    return ids[tokenizer.info.bos is not None : -1].astype(np.int64)


def _places(vocabulary: Vocabulary, text: str, edges: Sequence[int], controls: bool, total: int) -> list[int]:
    """Where these characters fall in the tokens' own spelling, since not every release of the library has offsets.

    Each stretch is measured behind a little of what precedes it, or behind all of it if that does not add up.
    """
    for context in (_CONTEXT, len(text)):
        texts = [text[max(0, start - context) : stop] for start, end in pairwise(edges) for stop in (start, end)]
        sizes = np.array([vocabulary.sizes[ids].sum() for ids in vocabulary.encode(texts, controls)], np.int64)
        places = np.cumsum([0, *(sizes[1::2] - sizes[::2])])
        if places[-1] == total:
            break
    return list(places)


def _spelled_out(
    vocabulary: Vocabulary, ids: Ints, mask: npt.NDArray[np.bool_], typed: npt.NDArray[np.bool_]
) -> Encoded:
    pieces = [vocabulary.as_text(id) if is_typed else [id] for id, is_typed in zip(ids.tolist(), typed, strict=True)]
    return Encoded(np.array([id for piece in pieces for id in piece]), np.repeat(mask, [len(one) for one in pieces]))
