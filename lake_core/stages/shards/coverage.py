"""What a tokenizer makes of a source: how much text its tokens lack, and which pages spell out its control tokens."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.base.words import plural
from lake_core.runtime.buffers import as_buffers
from lake_core.runtime.tokenizers import Encoder
from lake_core.stages.shards.tokenizer import Tokenizer
from lake_format.errors import SettingsError

# Among the counts of the `shards` stage.
CHARACTERS, UNKNOWN, DROPPED = "characters", "unknown_characters", "dropped_characters"
SPELLED = "documents_spelling_control_tokens"

_WORD_MARKS = re.compile(r"\A(?:##|▁)(?=.)|\A▁|</w>\Z")  # they say where in a word a token stands


def measure(tokenizer: Tokenizer, texts: pa.Array, tokens: pa.Array) -> dict[str, int]:
    if tokenizer.file is None or not len(texts):
        return {}
    encoder = tokenizer.encoder()
    counts = {CHARACTERS: pc.sum(pc.utf8_length(texts)).as_py(), SPELLED: _count_spelling(encoder, texts)}
    counts |= _alphabet_of(encoder).losses(texts)
    if encoder.unknown is not None:
        data, bounds = as_buffers(tokens)
        ids = data[bounds[0] : bounds[-1]].view(f"<u{tokenizer.info.width}")
        places = np.flatnonzero(ids == encoder.unknown) * tokenizer.info.width + bounds[0]
        rows = np.unique(bounds.searchsorted(places, "right") - 1)
        counts[UNKNOWN] = counts.get(UNKNOWN, 0) + _unknown_in_words(encoder, texts.take(rows).to_pylist())
    return {name: count for name, count in counts.items() if count}


def check_coverage(counts: Mapping[str, int], source: str, dataset: str, limit: float) -> None:
    if _share_lost(counts) > limit:
        raise SettingsError(
            f"{_losses_in_words(counts, source)} That is over `max_unknown`, which is {limit:g}, so nothing was "
            f"published. Give `{dataset}` a `tokenizer` that has these characters, leave such documents out with "
            "`where`, or raise its `max_unknown`."
        )


def coverage_warnings(counts: Mapping[str, int], source: str, dataset: str) -> Iterator[str]:
    if _share_lost(counts):
        yield f"{_losses_in_words(counts, source)} The `text` column has them."
    if count := counts.get(SPELLED):
        yield (
            f"In {plural(count, 'document')} of `{source}`, a control token is spelled out, and got ordinary ids. If "
            f"you put it there, list it in `datasets.{dataset}.control_tokens` to give it its own id."
        )


def _share_lost(counts: Mapping[str, int]) -> float:
    return min(1, (counts.get(UNKNOWN, 0) + counts.get(DROPPED, 0)) / counts.get(CHARACTERS, 1))


def _losses_in_words(counts: Mapping[str, int], source: str) -> str:
    share = _share_lost(counts)
    shown = f"{share:.1%}" if share >= 0.001 else "under 0.1%"
    ways = {"as unknown tokens": counts.get(UNKNOWN), "dropped without a token": counts.get(DROPPED)}
    listed = ", and ".join(f"{plural(count, 'character')} {way}" for way, count in ways.items() if count)
    return f"The tokenizer cannot express {shown} of the text of `{source}`: {listed}."


def _count_spelling(encoder: Encoder, texts: pa.Array) -> int:
    pattern = _control_pattern(encoder)
    return pc.sum(pc.match_substring_regex(texts, pattern)).as_py() if pattern else 0


@lru_cache(maxsize=4)
def _control_pattern(encoder: Encoder) -> str:
    return "|".join(re.escape(token) for token, is_special in encoder.added_tokens().values() if is_special)


def _unknown_in_words(encoder: Encoder, texts: Sequence[str]) -> int:
    """The characters that no known token spells. One unknown token may stand for a run of them, or for a word."""
    words = Counter(word for text in texts for word in text.split())
    if not words:
        return 0
    ids, lengths = encoder.encode_all(list(words))
    ends, is_unknown = np.cumsum(lengths), ids == encoder.unknown
    owners = np.unique(ends.searchsorted(np.flatnonzero(is_unknown), "right"))
    counted, total = list(words.items()), 0
    for owner in owners:
        (word, count), own = counted[owner], ids[ends[owner] - lengths[owner] : ends[owner]].tolist()
        spelled = sum(len(_WORD_MARKS.sub("", encoder.token_of(id))) for id in own if id != encoder.unknown)
        total += count * max(len(word) - spelled, 1)
    return total


class _Alphabet:
    """Tries each character once, to find those that leave no trace, and the white space that is unknown."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder, vocabulary = encoder, encoder.vocabulary()
        self._letter = min((token for token in vocabulary if len(token) == 1 and token.isalpha()), default="a")
        self._lacks_bytes = encoder.is_byte_level and sum(len(token) == 1 for token in vocabulary) < 256
        self._fates: dict[int, str | None] = {}
        self._lost_ascii = [code for code in range(128) if self._fate(code)]

    def losses(self, texts: pa.Array) -> Counter[str]:
        data, bounds = as_buffers(texts)
        data = data[bounds[0] : bounds[-1]]
        others = np.frombuffer(data[data >= 128].tobytes().decode().encode("utf-32-le"), "<u4")
        counts = np.bincount(others, minlength=128)
        if self._lost_ascii:
            counts[self._lost_ascii] = np.bincount(data, minlength=128)[self._lost_ascii]
        lost: Counter[str] = Counter()
        for code in np.flatnonzero(counts).tolist():
            if fate := self._fate(code):
                lost[fate] += int(counts[code])
        return lost

    def _fate(self, code: int) -> str | None:
        if code not in self._fates:
            character = chr(code)
            try:
                self._fates[code] = self._of_space(character) if character.isspace() else self._of_sign(character)
            except SettingsError:  # it has no token for it alone. Had a text needed one, tokenizing would have failed
                self._fates[code] = None
        return self._fates[code]

    def _of_space(self, space: str) -> str | None:
        """A tokenizer that only splits at white space loses no word by that."""
        apart, spaced, joined = (self._encoder.encode(gap.join([self._letter] * 2)) for gap in (space, " ", ""))
        if self._encoder.unknown in apart:
            return None if self._encoder.unknown in self._encoder.encode(self._letter) else UNKNOWN
        return DROPPED if apart == joined != spaced else None

    def _of_sign(self, sign: str) -> str | None:
        ids = self._encoder.encode(sign)
        if self._encoder.unknown in ids:
            return None  # it is counted with its word
        spelled = "".join(map(self._encoder.token_of, ids))
        if self._lacks_bytes:
            size = min(len(form.encode()) for form in (sign, unicodedata.normalize("NFKC", sign)))
            return DROPPED if len(spelled.removeprefix("Ġ")) < size else None
        return DROPPED if spelled in ("", "▁") and sign != "▁" else None


_alphabet_of = lru_cache(maxsize=4)(_Alphabet)
