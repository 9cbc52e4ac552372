"""Searched values that the lake recognises in later drops, without holding them.

Each is kept under salted hashes of its letters, and encrypted with a key that only those letters give. A text that has
them opens it, and is then judged as the search would have judged it.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import numpy.typing as npt
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from lake_core.erasure.selectors import Selector
from lake_core.erasure.text.patterns import TextMatcher, TextPattern
from lake_core.erasure.text.spelling import letters, plain
from lake_core.erasure.variants import without_address_tags, without_middle_names

_MARK_BITS = 22  # of a hash of a key's start: enough to pass over most of a text, and too few to read the start back
_START = 8
_SUBSTRING = "\n"  # in front of such a value; no other holds a line break


def encrypted(salt: str, selector: Selector) -> Iterator[str]:
    """Nothing for a substring with no letter or digit, since any text would open it."""
    is_substring = selector.kind == "substring"
    for value in filter(None, (selector.value, selector.without_middle)):
        for key in filter(None, [letters(plain(value))] if is_substring else TextPattern.of(value).keys):
            [mark] = _marks(salt, key[:_START], min(len(key), _START))
            name, cipher = _opened_by(salt, key)
            hidden = cipher.encrypt((_SUBSTRING + value if is_substring else value).encode(), None)
            yield f"{mark} {len(key)} {name} {hidden.hex()}"


class Suppressed:
    def __init__(self, salt: str, entries: Iterable[str]) -> None:
        self._salt, self._marked = salt, np.zeros(1 << _MARK_BITS, np.bool_)
        self._lengths: defaultdict[int, set[int]] = defaultdict(set)
        self._encrypted: defaultdict[str, list[bytes]] = defaultdict(list)
        for mark, length, name, value in map(str.split, entries):
            self._lengths[int(mark)].add(int(length))
            self._encrypted[name].append(bytes.fromhex(value))
        self._marked[list(self._lengths)] = True
        self._widths = {min(length, _START) for own in self._lengths.values() for length in own}

    def excerpt(self, text: str) -> str | None:
        """Of a place in the text that holds one of the values, or a name with a middle name put in."""
        bare = without_address_tags(plain(text))
        full_names = without_middle_names(bare)
        data, keys = letters(" ".join([bare, *full_names])), set[bytes]()
        for width in self._widths:
            marks = _marks(self._salt, data, width)
            for at in np.flatnonzero(self._marked[marks]).tolist():
                keys.update(data[at : at + length] for length in self._lengths[int(marks[at])])
        for key in keys:
            for value in self._encrypted.get(_name(self._salt, key), ()):
                opened = _opened_by(self._salt, key)[1].decrypt(value, None).decode()
                if opened.startswith(_SUBSTRING):
                    found = next(iter(TextMatcher([Selector("substring", opened[1:])]).within(text).values()), None)
                else:
                    pattern = TextPattern.of(opened)
                    in_full = (full for short, full in full_names.items() if pattern.excerpt(short))
                    found = pattern.excerpt(bare) or next(in_full, None)
                if found:
                    return found
        return None


def _marks(salt: str, data: bytes, width: int) -> npt.NDArray[np.uint64]:
    """Of the `width` bytes at each place."""
    windows = np.ndarray(max(0, len(data) - width + 1), "<u8", data + bytes(8), strides=1)
    starts = windows & np.uint64((1 << 8 * width) - 1)
    return starts * np.uint64(int(salt[:16], 16) | 1 << 63 | 1) >> np.uint64(64 - _MARK_BITS)


def _name(salt: str, key: bytes) -> str:
    return hashlib.blake2b(key, digest_size=16, key=bytes.fromhex(salt), person=b"suppressed").hexdigest()


def _opened_by(salt: str, key: bytes) -> tuple[str, AESSIV]:
    return _name(salt, key), AESSIV(hashlib.blake2b(key, key=bytes.fromhex(salt), person=b"seal").digest())
