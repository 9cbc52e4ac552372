"""Text that mail's encodings hide: base64, quoted-printable, and encoded words in headers."""

import binascii
import re
from collections.abc import Iterator
from contextlib import suppress
from email.errors import MessageError
from email.header import decode_header, make_header

from lake_core.stages.extract.encodings import decode, is_binary

_WORDS = re.compile(r"(?:=\?[\w-]{1,30}\?[bBqQ]\?[^?\s]{0,400}\?=\s*+)++")
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4}\s*+){3,}+[A-Za-z0-9+/]{0,3}={0,2}")
_BASE64_PART = re.compile(r"(?i:base64)(?:,|[ \t]*+\r?\n(?:[^\r\n]++\r?\n){0,12}+\r?\n)([A-Za-z0-9+/\r\n]++)")
_CHARSET = re.compile(r"""charset=["']?([\w-]{2,30})""", re.IGNORECASE)


def encoded_parts(text: str) -> Iterator[str]:
    """Each as text. They are found in a whole mail, in a piece of one, and in a value that is all base64."""
    if "?=" in text:
        for words in _WORDS.findall(text):
            with suppress(MessageError, LookupError, UnicodeError):
                yield str(make_header(decode_header(words.strip())))
    parts = []
    if "=" in text and ("rintable" in text or "RINTABLE" in text):
        parts.append(binascii.a2b_qp(text.encode(errors="replace")))
    blocks = [text] if _BASE64.fullmatch(text) else []
    if "4" in text and ("ase64" in text or "ASE64" in text):
        blocks += _BASE64_PART.findall(text)
    for block in blocks:
        with suppress(binascii.Error):
            parts.append(binascii.a2b_base64(block + "=="))
    charsets = sorted(set(_CHARSET.findall(text)))[:3] if parts else []
    for data in (data for data in parts if not is_binary(data)):
        for charset in charsets or [None]:
            yield decode(data, charset)
