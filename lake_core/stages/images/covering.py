"""Finding the faces and the personal data in one picture, and covering them."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from PIL import Image, ImageDraw

from lake_core.base.pii import FACE, MOSTLY_BLURRED, UNSCREENED_FRAMES, Finding
from lake_core.stages.images import pictures
from lake_core.stages.images.faces import Box, FaceDetector, blur
from lake_core.stages.images.layout import Corners, Line, Rows, reading_orders, text_of
from lake_core.stages.images.ocr import TextReader

FindInText = Callable[[str], list[Finding]]  # in bytes

MOST_FRAMES = 200
_BREAKS = ("@", ".", "-", "_")  # after which an address is wrapped
# A line's last word that is more like the start of an address than like a word or a site: `ann.le`, `annl84`.
_NAME_BEGINS = re.compile(r"(?i)(?:^|[\s:<])(?!www\.)[a-z]+[._+\d][\w.+-]*(?<!\.com)(?<!\.org)(?<!\.net)$")
_MOSTLY = 0.6


@dataclass(frozen=True)
class Covered:
    file: bytes | None  # None if the picture keeps its bytes
    found: Counter[str]
    text: str


@dataclass
class _Places:
    faces: list[Box] = field(default_factory=list)
    texts: list[Corners] = field(default_factory=list)
    found: Counter[str] = field(default_factory=Counter)
    read: list[str] = field(default_factory=list)


def covered(data: bytes, faces: FaceDetector | None, reader: TextReader | None, find: FindInText) -> Covered:
    """An animation that has anything to cover, or more frames than are looked at, becomes its first frame."""
    frames = pictures.frames(data)
    first = next(frames)
    places = _places_in(first, faces, reader, find)
    found, texts, count = places.found, places.read, 1
    for count, frame in enumerate(frames, 2):
        if count > MOST_FRAMES:
            break
        own = _places_in(frame, faces, reader, find)
        found, texts = found | own.found, texts + own.read
    text = "\n\n".join(dict.fromkeys(filter(None, texts)))
    if count > MOST_FRAMES:
        found[UNSCREENED_FRAMES] = 1
    if not found:
        return Covered(None, found, text)
    if sum(blur(first, face) for face in places.faces) > _MOSTLY:
        found[MOSTLY_BLURRED] = 1
    for corners in places.texts:
        ImageDraw.Draw(first).polygon(corners.flatten().tolist(), "black")
    return Covered(pictures.encoded_like(data, first), found, text)


def _places_in(frame: Image.Image, faces: FaceDetector | None, reader: TextReader | None, find: FindInText) -> _Places:
    places = _Places()
    for view in pictures.views(frame):
        boxes, rows = faces.find(view) if faces else [], reader.rows(view) if reader else []
        found = Counter({FACE: len(boxes)})
        for order in reading_orders(rows):
            lines = [line for row in order for line in row]
            for separators in _ways_to_join(order):
                findings = list(_personal_data(lines, separators, find))
                places.texts += [corners for _, own in findings for corners in own]
                found |= Counter(kind for kind, _ in findings)
        places.faces += boxes
        places.found |= found
        places.read.append(text_of(rows))
    return places


def _ways_to_join(rows: Rows) -> set[tuple[str, ...]]:
    """Each has what follows each piece of text. A value may run over pieces and rows, and columns into one number."""
    pieces = [(line.text, line is row[-1]) for row in rows for line in row]
    by_row = tuple("\n" if is_last else " " for _, is_last in pieces)
    wrapped = tuple(
        "" if is_last and (text.endswith(_BREAKS) or after.startswith("@")) else " "
        for (text, is_last), (after, _) in pairwise([*pieces, ("", True)])
    )
    in_domain = tuple(
        "" if is_last and "@" in text.rpartition(" ")[2] else separator
        for (text, is_last), separator in zip(pieces, wrapped, strict=True)
    )
    in_name = tuple(
        "" if is_last and _NAME_BEGINS.search(text) and "@" in after.partition(" ")[0] else separator
        for ((text, is_last), (after, _)), separator in zip(pairwise([*pieces, ("", True)]), in_domain, strict=True)
    )
    return {by_row, wrapped, in_domain, in_name, ("\n",) * len(pieces)} if pieces else set()


def _personal_data(
    lines: Sequence[Line], separators: Sequence[str], find: FindInText
) -> Iterator[tuple[str, list[Corners]]]:
    texts = [line.text + separator for line, separator in zip(lines, separators, strict=True)]
    data = "".join(texts).encode()
    for first_byte, end_byte, kind in find(data.decode()):
        start, end = (len(data[:place].decode(errors="ignore")) for place in (first_byte, end_byte))
        corners = []
        for line, text in zip(lines, texts, strict=True):
            if start < len(line.text) and end > 0:
                corners.append(line.around(max(0, start), min(end, len(line.text))))
            start, end = start - len(text), end - len(text)
        yield kind, corners
