"""What a mail program shows of a message: its parts of text in order, and the messages that it forwards."""

import binascii
import codecs
import email
import email.policy
import re
from dataclasses import dataclass
from email.message import EmailMessage
from typing import Any, cast

from lake_core.stages.extract.encodings import decode, is_utf8, labelled, repair, unix_lines
from lake_core.stages.extract.main_text import beyond_limits, whole_text

_MAX_HEADER = 1 << 14  # parsing one takes time by the square of its length
_MAX_CONTENT_HEADER = 1 << 12  # and these are parsed again at each question about a part
_MESSAGES = ("message/rfc822", "message/global", "message/news")
# Any other kind of text is shown as it is.
_NOT_SHOWN = re.compile(r"calendar|vcard|directory|rtf|css|javascript|headers|.-html|xml")
# Mail has charsets that browsers refuse. The bytes of the first two kinds are all ASCII, and so pass for UTF-8.
_UTF7 = re.compile(r"\+[A-Za-z0-9+/]*+-?")
_SEVEN_BIT = ("iso2022", "hz")
_CODE_PAGES = ("cp", "mac-")
_UUENCODED = re.compile(r"^begin [0-7]{3,4} .+\n(?:[ -`]{0,90}+\n)++end$", re.MULTILINE)
_ENRICHED = re.compile(r"<param>[^<]*+</param>|<(<)|</?[\w-]{1,60}>|(\n+)", re.IGNORECASE)
_PART_HEADER = re.compile(r"^content-type:", re.IGNORECASE | re.MULTILINE)


class TooLarge(Exception):
    """Its argument is the cause."""


class _Policy(email.policy.EmailPolicy):
    def header_fetch_parse(self, name: str, value: str) -> Any:
        if len(value) > _MAX_CONTENT_HEADER and name.lower().startswith("content-"):
            raise ValueError
        return super().header_fetch_parse(name, value)


@dataclass(frozen=True)
class Shown:
    text: str = ""
    has_attachments: bool = False


_ATTACHED = Shown(has_attachments=True)


def parse(source: bytes) -> EmailMessage:
    message = cast(EmailMessage, email.message_from_bytes(source, policy=_Policy()))
    for part in message.walk():
        # The parser takes a forwarded message as it stands, also where it is in base64.
        if part.is_multipart() and part.get_content_type() in _MESSAGES and _is_base64(part):
            [inner] = _parts(part)
            if not inner.keys():
                data = binascii.a2b_base64(f"{inner.get_payload()}==")
                part.set_payload([email.message_from_bytes(data, policy=_Policy())])
                del part["content-transfer-encoding"]
    return message


def header(message: EmailMessage, name: str) -> str | None:
    raw = next((value for key, value in message.raw_items() if key.lower() == name), None)
    if raw is None:
        return None
    # As a subject, which has no structure to get wrong.
    value = decode(raw[:_MAX_HEADER].encode(errors="surrogateescape"))
    return repair(str(message.policy.header_fetch_parse("subject", value))).strip()


def content(part: EmailMessage) -> str | bytes:
    """Of a part that has no parts."""
    data = cast(bytes, part.get_payload(decode=True) or b"")
    if part.get_content_maintype() not in ("text", "multipart"):
        return data
    charset = part.get_content_charset()
    try:
        codec = codecs.lookup(charset or "").name
    except (LookupError, ValueError):
        codec = ""
    if codec == "utf-7":  # piece by piece, since a list may have added a footer in another charset
        return repair(_UTF7.sub(_from_utf7, decode(data)))
    if codec.startswith(_SEVEN_BIT) and data.isascii():
        return repair(data.decode("iso2022_jp_ext" if codec == "iso2022_jp" else codec, "replace"))
    if codec.startswith(_CODE_PAGES) and not labelled(charset) and not is_utf8(data):
        return data.decode(codec, "replace")
    return decode(data, charset)


def _from_utf7(found: re.Match[str]) -> str:
    try:
        return found[0].encode().decode("utf-7") or found[0]
    except UnicodeDecodeError:
        return found[0]


def shown(message: EmailMessage) -> Shown:
    """Its subject and its body."""
    return _joined([Shown(header(message, "subject") or ""), _part(message, is_first=True)])


def _part(part: EmailMessage, *, is_first: bool) -> Shown:
    kind, disposition = part.get_content_type(), part.get_content_disposition()
    if disposition == "attachment":
        return _ATTACHED
    if kind in _MESSAGES and part.is_multipart():
        return _joined([shown(inner) for inner in _parts(part)])
    if kind.startswith("multipart/"):
        return _multipart(part) if part.is_multipart() else _without_boundary(part)
    is_file = not is_first and disposition != "inline" and part.get_filename()
    if is_file or not kind.startswith("text/") or _NOT_SHOWN.search(kind):
        return _ATTACHED
    return _text(part)


def _multipart(part: EmailMessage) -> Shown:
    kind, parts = part.get_content_subtype(), _parts(part)
    if kind == "alternative":
        return _best(parts)
    if kind == "digest":
        return _joined([_entry(one) for one in parts])
    if kind == "signed":
        parts = parts[:1]
    if kind == "related" and parts:
        start = part.get_param("start")
        root = next((one for one in parts if start and header(one, "content-id") == start), parts[0])
        # A part with a name is there for the root to refer to.
        others = (_ATTACHED if _is_named(one) else _part(one, is_first=False) for one in parts if one is not root)
        return _joined([_part(root, is_first=True), *others])
    return _joined([_part(one, is_first=at == 0) for at, one in enumerate(parts)])


def _entry(part: EmailMessage) -> Shown:
    """A digest's messages are its content, whatever their disposition."""
    if part.get_content_type() in _MESSAGES and part.is_multipart():
        return _joined([shown(inner) for inner in _parts(part)])
    return _part(part, is_first=False)


def _best(alternatives: list[EmailMessage]) -> Shown:
    """The first, which is the plainest, unless it has far fewer words than another, as "View this online" has."""
    versions, refusal = [], None
    for part in alternatives:
        try:
            versions.append(_part(part, is_first=True))
        except TooLarge as error:
            refusal = error
    if refusal and not any(one.text for one in versions):
        raise refusal
    sizes = [len("".join(word for word in one.text.split() if "://" not in word)) for one in versions]
    most = max(sizes, default=0)
    text = next((one.text for one, size in zip(versions, sizes, strict=True) if one.text and 2 * size >= most), "")
    return Shown(text, any(one.has_attachments for one in versions if one.text or not text))


def _without_boundary(part: EmailMessage) -> Shown:
    """Lists and gateways sometimes flatten a message and leave its header."""
    if _PART_HEADER.search(str(content(part))):
        raise ValueError
    return _text(part)


def _text(part: EmailMessage) -> Shown:
    text, kind = str(content(part)), part.get_content_subtype()
    if kind == "html":
        if cause := beyond_limits(text):
            raise TooLarge(cause)
        return Shown(whole_text(text))
    text = unix_lines(text)
    if kind == "enriched":  # RFC 1896: one line break is a space, and each further one is a line break
        text = _ENRICHED.sub(lambda found: found[1] or (found[2] and (found[2][1:] or " ")) or "", text)
    elif _parameter(part, "format") == "flowed":
        text = _unwrapped(text, drop_space=_parameter(part, "delsp") == "yes")
    text, files = _UUENCODED.subn("", text)
    return Shown(text.rstrip().lstrip("\n") if text.strip() else "", bool(files))


def _unwrapped(text: str, *, drop_space: bool) -> str:
    """RFC 3676: a line that ends in a space goes on in the next, if that is quoted as deeply."""
    pieces: list[str] = []
    open_depth = None
    for line in text.split("\n"):
        depth = len(line) - len(line.lstrip(">"))
        words = line[depth:].removeprefix(" ")
        is_signature = words == "-- "
        if depth != open_depth or is_signature:
            pieces.append("\n" + ">" * depth + (" " if depth and words else ""))
        flows = words.endswith(" ") and not is_signature
        pieces.append(words[:-1] if flows and drop_space else words)
        open_depth = depth if flows else None
        if not words and pieces[-2].endswith(" "):  # some programs leave a space at a paragraph's end
            pieces[-2:] = [pieces[-2].rstrip(" "), "\n" + ">" * depth]
    return "".join(pieces)


def _joined(parts: list[Shown]) -> Shown:
    return Shown("\n\n".join(one.text for one in parts if one.text), any(one.has_attachments for one in parts))


def _parts(part: EmailMessage) -> list[EmailMessage]:
    return list(cast(list[EmailMessage], part.get_payload()))


def _parameter(part: EmailMessage, name: str) -> str:
    return str(part.get_param(name, "")).lower()


def _is_named(part: EmailMessage) -> bool:
    return "content-id" in part or "content-location" in part


def _is_base64(part: EmailMessage) -> bool:
    return (header(part, "content-transfer-encoding") or "").lower() == "base64"
