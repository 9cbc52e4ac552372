"""From bytes to text: byte-order marks, UTF-16 and UTF-32, and legacy encodings."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CONTROLS = bytes(set(range(32)) - set(b"\t\n\v\f\r\x1b"))
_SAMPLE = 1 << 16

# Statistical detectors confuse the Latin code pages when accents are few, so these are told apart by whether
# the accented letters that they give belong to one language. The earlier page wins a tie.
_LATIN_PAGES = ("cp1252", "cp1250", "mac-roman", "iso8859-2", "cp1254", "cp850", "cp1257")
_WESTERN = ("àâçéèêëîïôùûüœ", "äöüßé", "áéíñóúü", "áâãàçéêíóôõú", "àèéìòù", "åäöé", "æøåé", "áðéíóúþæö")
_OTHER = ("ąćęłńóśźż", "áčďéěíňóřšťúůýž", "áéíóöőúüű", "çğıöşüâİ", "ăâîşţ", "čćđšž", "ąčęėįšųūž", "āčēģīķļņšūž")
_PUNCTUATION = "‘’“”„–—…€£§°«»©®™•·¿¡ºª×±½²µ\xa0"
_OTHER_SCRIPTS = ["cp1251", "koi8_r", "cp866", "cp1253", "cp1255", "cp1256", "cp874"]
_OTHER_SCRIPTS += ["cp932", "euc_jp", "gb18030", "big5", "cp949"]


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


def legacy_encoding(data: bytes) -> str | None:
    """The likeliest encoding of bytes that are not UTF-8, or None for UTF-8 with at most some broken characters."""
    if data.isascii():
        return None
    text = codecs.utf_8_decode(data + b"\n" * (len(data) < _SAMPLE), "replace", False)[0]
    broken = text.count("\ufffd") - data.count("\ufffd".encode())
    if broken * 2 <= len(text) - len(text.encode("ascii", "ignore")):
        return None
    sample = b"\n".join(line for line in data.split(b"\n") if not line.isascii())
    start = max(0, next(re.finditer(rb"[\x80-\xff]", sample)).start() - 100)
    sample = sample[start : start + _SAMPLE]
    in_runs = sum(map(len, re.findall(rb"[\x80-\xff]{3,}|(?:[\x81-\x9f][\x40-\x7e\x80-\xfc]){3,}", sample)))
    if in_runs * 3 > len(sample) - len(sample.decode("ascii", "ignore")) and (found := _other_script(sample)):
        return found
    return max(_LATIN_PAGES, key=lambda page: _fit(sample.decode(page, "replace"), page))


def _other_script(sample: bytes) -> str | None:
    from charset_normalizer import from_bytes

    # A sample may end inside a two-byte character, which would rule its encoding out.
    whole = sample.rstrip(bytes(range(0x30, 0x100))) or sample
    best = from_bytes(whole if len(whole) * 2 > len(sample) else sample, cp_isolation=_OTHER_SCRIPTS).best()
    return best.encoding if best else None


def _fit(text: str, page: str) -> float:
    counts = Counter(re.findall(r"[^\0-\x7f]", text))
    alphabets = _WESTERN if page in ("cp1252", "mac-roman", "cp850") else _OTHER
    letters = max(sum(n for c, n in counts.items() if c in known or c.lower() in known) for known in alphabets)
    marks = sum(counts[mark] for mark in _PUNCTUATION)
    strangers = sum(n for c, n in counts.items() if c.isalpha()) - letters
    misplaced = sum(
        (c.isupper() and before.islower()) or (not c.isalpha() and c not in "’–—\xa0·" and (before + after).isalpha())
        for before, c, after in re.findall(r"(?=(.)([^\0-\x7f])(.))", text)
    )
    # Names from several languages in one file are far more common than the other pages, which must win clearly.
    return letters + marks + strangers / 2 - 2 * misplaced + (0.5 + counts.total() / 14) * (page == "cp1252")


def decode(data: bytes, declared: str | None = None) -> str:
    """Text from bytes: UTF-8 if they are that, else in the `declared` encoding, else in the likeliest one."""
    if wide := wide_encoding(data):
        return data.decode(wide, "replace")
    try:
        return data.decode().removeprefix("\ufeff")
    except UnicodeDecodeError:
        guess = legacy_encoding(data)
    if guess is None:
        return data.decode("utf-8-sig", "replace")
    try:
        name = codecs.lookup(declared or guess).name
        # What is labelled Latin-1 is nearly always Windows-1252, and the Unicode labels are already disproved.
        name = "cp1252" if name == "iso8859-1" else guess if name.startswith(("utf", "ascii")) else name
        return repair(data.decode(name, "replace"))
    except (LookupError, ValueError):
        return data.decode(guess, "replace")


def transcoded(chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    for text in codecs.iterdecode(chunks, encoding, "replace"):
        yield text.encode()


def repair(text: str) -> str:
    """Text that UTF-8 can hold: halves of surrogate pairs become U+FFFD."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
