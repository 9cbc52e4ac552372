"""Text that was decoded wrongly or not at all, by us or by whoever wrote the file."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.stages.extract.contract import REMARKS, UNDECODABLE
from lake_core.stages.extract.remarks import MOJIBAKE_REPAIRED

_STRAYS = 2  # bad characters or sequences that any text may have, unless they are most of it
_SAMPLE = 20_000  # characters
_AGAIN = "export it again from its source, as UTF-8"

_REPLACED, _PRIVATE = "\ufffd", "\ue000-\uf8ff\U000f0000-\U0010ffff"
_CONTROLS = "\x01-\x07\x0e-\x1a\x7f-\x9f"  # but for white space, separators, and a terminal's backspace and escape
# Each with the share of a text that it may have. Icon fonts and bullets are private characters too.
_GARBAGE = (
    (re.compile(f"[{_REPLACED}]"), 0.2, "are U+FFFD"),
    (re.compile(f"[{_CONTROLS}]"), 0.1, "are control codes"),
    (re.compile(f"[{_PRIVATE}]"), 0.15, "are a font's private codes"),
)
# Unlike one that stands alone or in quotes, as it does in code that looks for it.
_REPLACED_IN_WORD = re.compile(rf"{_REPLACED}(?:(?<=[^\W\d_].)(?<!\\..)|(?=[^\W\d_]|{_REPLACED}{{3}}))")
_REPLACED_SHARE = 0.005

# How the first two bytes of a character in UTF-8 read in Western, Central European, Cyrillic and Mac code pages.
_SECOND = "\x80-\xbfŒœŠšŸŽžƒˆ˜–—‘’‚“”„†‡•…‰‹›€™"
_MISREAD = f"[Â-ÅÎ-ÑÕ-Ûà-íïðĂĹ][{_SECOND}]|[РСГ][\xa0-\xbfЂ-Џђ-џҐґ‚„…†‡€‰‹]|вЂ|‚Ä|√[©®†º∂§≥°≠±ü]|[–—][∞µæ∏ΩÇÄÅ]"
_MISREAD_SHARE = 0.0005  # English has little to misread but its apostrophes
_REPAIRABLE = re.compile(f"[\x80-\x9fÂ-ô](?:(?<=[\x80-\x9f])|[{_SECOND}]|(?<=[ÂÃ]) )")
_UPPER_HALF = re.compile("[¡-¬®-ÿ]{4,}")  # another script's code page, read as Latin-1
_SUSPECT = f"[{_REPLACED}{_PRIVATE}{_CONTROLS}]|{_MISREAD}|{_UPPER_HALF.pattern}"

_QUOTED = re.compile(r"""(["'`])[^\x00-\x7f]{1,9}\1""")
_ON_ENCODINGS = re.compile(
    r"(?<!charset=)(?<!charset=.)(?<!coding: )\butf-?8|mojibake|fffd|replacement.char|latin-?1|(?:windows-|cp)125", re.I
)
_MOST_EXAMPLES, _EXAMPLES_SHARE = 30, 0.1  # in a text on encodings


def without_undecodable(documents: pa.RecordBatch, kept: tuple[str, ...], *, repair: bool) -> pa.RecordBatch:
    """Gives such texts their reason, and empties all their columns but the `kept` ones.

    With `repair`, mojibake that can be undone is not among them.
    """
    causes: dict[int, str] = {}
    repairs: dict[int, str] = {}
    for row in _suspects(documents["text"]):
        text = documents["text"][row].as_py()
        if cause := why_undecodable(text):
            if repair and not why_undecodable(text := repaired(text)):
                repairs[row] = text
            else:
                causes[row] = cause
    documents = _with_repairs(documents, repairs) if repairs else documents
    return _refused(documents, causes, kept) if causes else documents


def repaired(text: str) -> str:
    """Undoes the commonest mistake, which is to read UTF-8 as Latin-1 or Windows-1252."""
    if text.isascii() or not _REPAIRABLE.search(text):
        return text
    from ftfy import fix_encoding

    return "\n".join(fix_encoding(line) if _REPAIRABLE.search(line) else line for line in text.split("\n"))


def _with_repairs(documents: pa.RecordBatch, repairs: dict[int, str]) -> pa.RecordBatch:
    texts, remarks = documents["text"].to_pylist(), documents[REMARKS].to_pylist()
    for row, text in repairs.items():
        texts[row], remarks[row] = text, [*(remarks[row] or ()), MOJIBAKE_REPAIRED]
    columns = dict(zip(documents.column_names, documents.columns, strict=True))
    return pa.RecordBatch.from_pydict(columns | {"text": texts, REMARKS: remarks}, documents.schema)


def _refused(documents: pa.RecordBatch, causes: dict[int, str], kept: tuple[str, ...]) -> pa.RecordBatch:
    details = pa.array(map(causes.get, range(len(documents))), pa.string())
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
    """None for good text, and for code and prose that only give examples of bad characters."""
    for characters, share, kind in _GARBAGE:
        count = characters.subn("", text)[1]
        if count * 2 > len(text) or count > max(_STRAYS, share * len(text)):
            return f"it cannot be decoded, as many of its characters {kind}; {_AGAIN}"
    text = _QUOTED.sub("", text)
    replaced, misread = _REPLACED_IN_WORD.subn("", text)[1], re.subn(_MISREAD, "", text)[1]
    if 0 < replaced + misread < min(_MOST_EXAMPLES, _EXAMPLES_SHARE * len(text)) and _ON_ENCODINGS.search(text):
        return None
    if replaced > max(_STRAYS, _REPLACED_SHARE * len(text)):
        return f"many of its letters could not be decoded, and are U+FFFD; {_AGAIN}, or run OCR on a PDF"
    is_misread = misread > max(_STRAYS, _MISREAD_SHARE * len(text)) and _is_misread_utf8(text)
    if is_misread or _is_misread_as_latin1(text[:_SAMPLE]):
        return f"it is mojibake: it was once decoded in the wrong encoding; {_AGAIN}"
    return None


def _is_misread_utf8(text: str) -> bool:
    """Most of what is not ASCII must be so. A text that has a stray piece of mojibake is good."""
    from ftfy import fix_encoding

    step = len(text) // _SAMPLE + 1
    lines = [line[:_SAMPLE] for line in text.split("\n")[::step] if not line.isascii()]
    given = sum(len(line) - len(line.encode("ascii", "ignore")) for line in lines)
    # A character that was misread became two or more.
    surplus = sum(len(line) - len(fix_encoding(line)) for line in lines)
    return surplus > _STRAYS and surplus * 4 > given


def _is_misread_as_latin1(text: str) -> bool:
    runs = _UPPER_HALF.findall(text)
    words = [run for run in runs if len(set(run)) > 2 and list(run) != sorted(run)]  # not a rule, nor an alphabet
    return len(words) > _STRAYS and sum(map(len, words)) > 0.4 * len("".join(text.split()))
