"""Documents that are zip files of XML parts: office files and books."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import unquote
from zipfile import ZipFile

from lxml import etree

from lake_core.stages.extract.encodings import decode, is_binary, wide_encoding
from lake_core.stages.extract.formats.archives import zip_members
from lake_core.stages.extract.streams import MAX_DOCUMENT_BYTES, Damage, LandedFile

_MEDIA = re.compile(r"\.(?:png|jpe?g|gif|webp|tiff?|bmp|emf|wmf|ttf|otf|odttf|woff2?|mp[34]|m4a)$", re.IGNORECASE)


def parts_of(archive: ZipFile, landed: LandedFile) -> dict[str, bytes]:
    """All but pictures, sound and fonts."""
    parts, room = {}, MAX_DOCUMENT_BYTES
    for name, stream in zip_members(archive, landed):
        if not _MEDIA.search(name):
            parts[name] = stream.take(room + 1)
            if (room := room - len(parts[name])) < 0:
                raise Damage(f"the document unpacks to more than the limit of {MAX_DOCUMENT_BYTES >> 20} MiB; split it")
    return parts


def parse_xml(data: bytes, encoding: str | None = None) -> Any:
    """Entities are not expanded, and nothing is fetched."""
    try:
        return etree.fromstring(data, etree.XMLParser(encoding=encoding, resolve_entities=False, no_network=True))
    except etree.XMLSyntaxError:
        raise Damage("its XML is damaged or nested too deeply; save the document again") from None


def local_name(element: Any) -> str:
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def attribute(element: Any, name: str = "val") -> str | None:
    """In whichever namespace, since the strict and the transitional format have different ones."""
    if element is None:
        return None
    return next((value for key, value in element.attrib.items() if key.rpartition("}")[2] == name), None)


def as_number(value: str | None, default: int = 0) -> int:
    return int(value) if value and len(value) < 10 and value.removeprefix("-").isdecimal() else default


def related(parts: Mapping[str, bytes], name: str) -> dict[str, str]:
    """The names of the parts that one refers to, by the ids of its relationships."""
    folder, base = posixpath.split(name)
    try:
        links = parse_xml(parts[posixpath.join(folder, "_rels", f"{base}.rels")])
    except (KeyError, Damage):
        return {}
    targets = {link.get("Id"): unquote(link.get("Target", "")) for link in links.iter("{*}Relationship")}
    return {link: posixpath.normpath(posixpath.join(folder, target)).lstrip("/") for link, target in targets.items()}


def for_search(parts: Mapping[str, bytes], names: Iterable[str]) -> list[str | bytes]:
    """Authors, comments, deleted words and links. Each part also stands without its tags, which can split a word."""
    found: list[str | bytes] = []
    for data in map(parts.__getitem__, names):
        if is_binary(data) and not wide_encoding(data):
            found.append(data)
        else:
            text = decode(data)
            found += [text, re.sub(r"<[^<>]*+>", "", re.sub(r"</(?:\w+:)?p>", "\n", text))]
    return found
