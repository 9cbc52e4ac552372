"""The text in pictures and scans. What a build has recognised is searched where it lies, and the rest is read now."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache

import regex

from lake_core.erasure.find.content import RecordContent
from lake_core.erasure.find.files import Place, sources_reading
from lake_core.erasure.find.hits import Cause, Hit, ScanResult
from lake_core.erasure.find.outputs import OutputGroup
from lake_core.erasure.selectors import Selectors
from lake_core.erasure.text.patterns import NearNames, TextMatcher
from lake_core.runtime.chunks import read_output
from lake_core.settings.images import MOST_PIXELS
from lake_core.settings.model import LakeSettings
from lake_core.stages.extract.search_text import Searchable, searchable
from lake_core.stages.images.screening_models import TextModels
from lake_core.stages.privacy.pictures import RECOGNISED
from lake_format.errors import DamagedError, SettingsError

_APART = f"\n{' ' * 100}|\n"  # so far that an excerpt shows nothing of a file's bytes
_MOST_ROWS = 4  # that one value is wrapped over
_ADDRESS_OR_NUMBER = re.compile(r"[@/\d]")
_BASE64_PICTURE = re.compile("data:image|/9j/|iVBORw0KGgo|R0lGOD|UklGR")  # JPEG, PNG, GIF and WebP


def reads_pictures(settings: LakeSettings, origin: str) -> bool:
    return any(source.images.text != "keep" for source in sources_reading(settings, origin))


def search_recognised(group: OutputGroup, at: int, selectors: Selectors) -> tuple[ScanResult, dict[Place, int]]:
    """The matches in the file set `at`; and for each file, a bit for each record whose pictures were read."""
    found, read = ScanResult(), defaultdict[Place, int](int)
    matcher, near_names = TextMatcher(selectors), NearNames(selectors)
    for path in group.paths:
        with suppress(DamagedError):  # as is one without the column
            table = read_output(group.store, path, ["file", "record", RECOGNISED])
            for file, record, text in zip(*table.drop_null().to_pydict().values(), strict=True):
                read[at, file] |= 1 << record
                text = _with_other_readings(text)
                for one, excerpt in matcher.within(text).items() if text else ():
                    found.note((at, file), record, Hit(one.kind, excerpt, frozenset([one])))
                    found.matched.add(one)
                for one, excerpt in near_names.within(text).items() if text else ():
                    found.note((at, file), record, Hit(Cause.NEAR, excerpt, frozenset([one])))
    return found, dict(read)


def searchable_with_pictures(content: RecordContent, *, keys: bool = False, recognise: bool = True) -> Searchable:
    """It `has_picture` only if one could not be read."""
    record = content.record
    if record.scans and content.readings.reads_scans and (models := _models()):
        from lake_core.stages.extract.pdf.scans import with_scans_read

        record = with_scans_read(record, models)
    reading = searchable(record, keys=keys)
    if record is not content.record:
        reading = replace(reading, text=_with_other_readings(reading.text))
    reading = replace(reading, has_picture=True) if record.scans else reading
    may_hide_one = content.readings.turn_fields and _BASE64_PICTURE.search(reading.text)
    if not (recognise and (reading.has_picture or may_hide_one) and content.pictures):
        return reading
    from lake_core.stages.images.pictures import TooManyPixels, Undecodable

    if models := _models():
        with suppress(TooManyPixels, Undecodable):
            texts = [text for file in sorted(content.pictures) for text in _texts_in(file, models)]
            return replace(
                reading, text=_APART.join([*map(_with_other_readings, texts), reading.text]), has_picture=False
            )
    return replace(reading, has_picture=True)


def _with_other_readings(text: str) -> str:
    """Recognition can miss a space, as in `IdaBrenner`, and an address or a number can wrap anywhere."""
    apart = regex.sub(r"(?<=\p{Ll})(?=\p{Lu})", " ", text)
    return _APART.join(dict.fromkeys([text, apart, *filter(_ADDRESS_OR_NUMBER.search, _unwrapped(text))]))


def _unwrapped(text: str) -> Iterator[str]:
    """Each row's last word, joined to the first word of the next rows, for as long as those have no other."""
    rows = [row.split() or [""] for row in text.splitlines()]
    for at, row in enumerate(rows):
        joined = row[-1]
        for below in rows[at + 1 : at + _MOST_ROWS]:
            joined += below[0] or " "
            yield joined
            if len(below) > 1:
                break


def _texts_in(file: bytes, models: TextModels) -> Iterator[str]:
    from lake_core.stages.images import pictures

    pictures.decode(file, MOST_PIXELS)
    for frame in pictures.frames(file):
        yield from map(models.reader().text, pictures.views(frame))


@cache
def _models() -> TextModels | None:
    """An erasure goes on without them, and its receipt counts the pictures that were not read."""
    with suppress(SettingsError):
        models = TextModels.pinned()
        models.reader()
        return models
    return None
