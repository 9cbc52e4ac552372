"""From bytes to text: byte-order marks, UTF-16 and UTF-32, and legacy encodings."""

import codecs
from collections.abc import Iterator

import webencodings

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CONTROLS = bytes(set(range(32)) - set(b"\t\n\v\f\r\x1b"))
_SAMPLE = 1 << 16
# What a browser decodes for these names is a wider code page than Python's of the same name.
_AS_BROWSERS_READ = {"gbk": "gb18030", "shift_jis": "cp932", "euc-kr": "cp949", "big5": "big5hkscs"}
# Labels that bytes which are not UTF-8 have already disproved, or that name no decoder.
_NO_ANSWER = frozenset({"utf-8", "utf-16le", "utf-16be", "replacement", "x-user-defined"})


def wide_encoding(head: bytes) -> str | None:
    """UTF-16 or UTF-32, by the byte-order mark or by where the zero bytes stand."""
    if head.startswith((b"\xff\xfe", b"\xfe\xff", codecs.BOM_UTF32_BE)):
        return next(encoding for mark, encoding in _MARKS if head.startswith(mark))
    sample = head[:4096]
    if b"\0" not in sample:
        return None
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if max(even, odd) < max(2, len(sample) // 20) or min(even, odd) * 10 > max(even, odd):
        return None
    encoding = "utf-16-le" if odd > even else "utf-16-be"
    return None if is_binary(sample.decode(encoding, "replace").encode()) else encoding


def is_binary(head: bytes) -> bool:
    """Whether bytes in an ASCII-based encoding hold too many control codes to be text with a stray one."""
    sample = head[:8192]
    return len(sample) - len(sample.translate(None, _CONTROLS)) > 2 + len(sample) // 50


def is_utf8(data: bytes) -> bool:
    """With at most some broken characters. A sample may end within one."""
    if data.isascii():
        return True
    text = codecs.utf_8_decode(data + b"\n" * (len(data) < _SAMPLE), "replace", False)[0]
    broken = text.count("\ufffd") - data.count("\ufffd".encode())
    return broken * 2 <= len(text) - len(text.encode("ascii", "ignore"))


def legacy_encoding(data: bytes) -> str | None:
    """None for UTF-8, else uchardet's guess."""
    if is_utf8(data):
        return None
    from resiliparse.parse.encoding import detect_encoding

    return labelled(detect_encoding(data, html5_compatible=False)) or "cp1252"


def labelled(label: str | None) -> str | None:
    """The codec that a label means to a browser, by the WHATWG table."""
    found = webencodings.lookup(label or "")
    if found is None or found.name in _NO_ANSWER:
        return None
    return _AS_BROWSERS_READ.get(found.name, found.codec_info.name)


def decode(data: bytes, declared: str | None = None) -> str:
    """Text from bytes: UTF-8 if they are that, else in the `declared` encoding, else in the likeliest one."""
    if wide := wide_encoding(data):
        return data.decode(wide, "replace")
    if _is_iso2022(data, declared):
        return data.decode("iso2022_jp_ext", "replace")
    try:
        return data.decode().removeprefix("\ufeff")
    except UnicodeDecodeError:
        known = declared if declared in _AS_BROWSERS_READ.values() else labelled(declared)
    return repair(data.decode("utf-8-sig" if is_utf8(data) else known or legacy_encoding(data) or "cp1252", "replace"))


def as_utf8(data: bytes, declared: str | None = None) -> bytes:
    """What `decode` gives, in UTF-8. Most pages are that already, and are not copied."""
    if wide_encoding(data) or _is_iso2022(data, declared):
        return decode(data, declared).encode()
    try:
        data.decode()
    except UnicodeDecodeError:
        return decode(data, declared).encode()
    return data.removeprefix(codecs.BOM_UTF8)


def _is_iso2022(data: bytes, declared: str | None) -> bool:
    """Its bytes are all ASCII."""
    return declared is not None and labelled(declared) == "iso2022_jp" and b"\x1b$" in data


def transcoded(chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    for text in codecs.iterdecode(chunks, encoding, "replace"):
        yield text.encode()


def repair(text: str) -> str:
    """Text that UTF-8 can hold: halves of surrogate pairs become U+FFFD."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
