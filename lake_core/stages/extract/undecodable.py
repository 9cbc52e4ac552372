"""Text that was decoded wrongly or not at all, by us or by whoever wrote the file."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.stages.extract.contract import UNDECODABLE

_STRAYS = 2  # bad characters or sequences that any text may have, unless they are most of it
_SAMPLE = 20_000  # characters
_AGAIN = "export it again from its source, as UTF-8"

_REPLACED, _PRIVATE = "\ufffd", "\ue000-\uf8ff\U000f0000-\U0010ffff"
_CONTROLS = "\x01-\x08\x0e-\x1a\x1c-\x1f\x7f-\x9f"  # but for white space, and the escape that colours a log
# Each with the share of a text that it may have. Icon fonts and bullets are private characters too.
_GARBAGE = (
    (re.compile(f"[{_REPLACED}]"), 0.005, f"many of its characters could not be decoded, and are U+FFFD; {_AGAIN}"),
    (
        re.compile(f"[{_CONTROLS}]"),
        0.02,
        f"it cannot be decoded, as many of its characters are control codes; {_AGAIN}",
    ),
    (
        re.compile(f"[{_PRIVATE}]"),
        0.1,
        "it cannot be decoded, as many of its characters are a font's private codes; convert it to Unicode",
    ),
)
# How the first two bytes of a character in UTF-8 read in Western, Central European, Cyrillic and Mac code pages.
_SECOND = "\x80-\xbfŒœŠšŸŽžƒˆ˜–—‘’‚“”„†‡•…‰‹›€™"
_MISREAD = f"[Â-ÅÎ-ÑÕ-Ûà-íïðĂĹ][{_SECOND}]|[РСГ][\xa0-\xbfЂ-Џђ-џҐґ‚„…†‡€‰‹]|вЂ|‚Ä|√[©®†º∂§≥°≠±ü]|[–—][∞µæ∏ΩÇÄÅ]"
_MISREAD_SHARE = 0.0005  # English has little to misread but its apostrophes
_UPPER_HALF = re.compile("[¡-¬®-ÿ]{4,}")  # another script's code page, read as Latin-1
_SUSPECT = f"[{_REPLACED}{_PRIVATE}{_CONTROLS}]|{_MISREAD}|{_UPPER_HALF.pattern}"
_MOJIBAKE = f"it is mojibake: it was once decoded in the wrong encoding; {_AGAIN}"


def without_undecodable(documents: pa.RecordBatch, kept: tuple[str, ...]) -> pa.RecordBatch:
    """Gives such texts their reason, and empties all their columns but the `kept` ones."""
    causes: list[str | None] = [None] * len(documents)
    for row in _suspects(documents["text"]):
        causes[row] = why_undecodable(documents["text"][row].as_py())
    if not any(causes):
        return documents
    details = pa.array(causes, pa.string())
    is_bad = details.is_valid()
    changed = {"reason": UNDECODABLE, "detail": details}
    columns = [
        column if name in kept else pc.if_else(is_bad, changed.get(name, pa.scalar(None, column.type)), column)
        for name, column in zip(documents.column_names, documents.columns, strict=True)
    ]
    return pa.RecordBatch.from_arrays(columns, schema=documents.schema)


def _suspects(texts: pa.StringArray) -> list[int]:
    """Every record passes here, so each step looks closer than the last, at fewer texts."""
    _, offsets, data = texts.buffers()
    starts = np.frombuffer(offsets, np.int32, len(texts) + 1, texts.offset * 4)
    codes = np.frombuffer(data or b"", np.uint8)
    # Control codes, and the first bytes of all characters beyond ASCII but for those of curly quotes and dashes.
    is_odd = ((codes < 32) & (codes != 9) & (codes != 10) & (codes != 13)) | (codes == 127)
    is_odd |= (codes >= 0xC2) & (codes != 0xE2)
    rows = np.flatnonzero(np.diff(np.searchsorted(np.flatnonzero(is_odd), starts)))
    rows = rows[np.asarray(pc.fill_null(pc.match_substring_regex(texts.take(rows), _SUSPECT), False))]
    counts = np.asarray(pc.count_substring_regex(texts.take(rows), _SUSPECT))
    lengths = np.asarray(pc.utf8_length(texts.take(rows)))
    return rows[(counts > np.maximum(_STRAYS, lengths * _MISREAD_SHARE)) | (counts * 2 > lengths)].tolist()


def why_undecodable(text: str) -> str | None:
    for characters, share, cause in _GARBAGE:
        count = characters.subn("", text)[1]
        if count * 2 > len(text) or count > max(_STRAYS, share * len(text)):
            return cause
    return _MOJIBAKE if _is_misread_utf8(text) or _is_misread_as_latin1(text[:_SAMPLE]) else None


def _is_misread_utf8(text: str) -> bool:
    """Most of what is not ASCII must be so. A text that quotes some mojibake, or has a stray piece of it, is good."""
    if re.subn(_MISREAD, "", text)[1] <= max(_STRAYS, len(text) * _MISREAD_SHARE):
        return False
    from ftfy import fix_encoding

    step = len(text) // _SAMPLE + 1
    lines = [line[:_SAMPLE] for line in text.split("\n")[::step] if not line.isascii()]
    given = sum(len(line) - len(line.encode("ascii", "ignore")) for line in lines)
    # A character that was misread became two or more.
    surplus = sum(len(line) - len(fix_encoding(line)) for line in lines)
    return surplus > _STRAYS and surplus * 4 > given


def _is_misread_as_latin1(text: str) -> bool:
    words = [word for word in _UPPER_HALF.findall(text) if len(set(word)) > 2]
    return len(words) > _STRAYS and sum(map(len, words)) > 0.4 * len("".join(text.split()))
