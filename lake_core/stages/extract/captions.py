"""Tables that give the captions of a drop's loose images, such as `metadata.jsonl` and COCO's annotations."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from typing import BinaryIO

from lake_core.stages.extract.contract import IMAGE_SUFFIXES, pair_sidecars, suffix_of
from lake_core.stages.extract.fields import Field
from lake_core.stages.extract.records import RawRecord

FILE_NAMES = ("file_name", "filename", "file", "image", "image_path", "image_file", "image_name", "path")

_FILE_FIELDS = [Field(name) for name in FILE_NAMES]
_NAMED_AS_ONE = re.compile(r"caption|annotation|metadata", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    number: int
    name: str
    sha256: str | None
    edition: int
    open: Callable[[], BinaryIO] = field(compare=False)


@dataclass(frozen=True)
class Lookup:
    """Where one image's rows may be."""

    tables: tuple[Table, ...]
    is_unique: bool  # no other image of the drop has its file name, so a row needs no folder to mean it
    own: int | None = None  # the number of one that is about this image alone: `1.json` beside `1.jpg` and `1.txt`

    def rows(self, image: str) -> Iterator[tuple[int, RawRecord]]:
        """Each with its table's number."""
        for table in self.tables:
            if table.number == self.own:
                yield from ((table.number, row) for row in islice(_records(table), 1))
                continue
            folder = posixpath.dirname(table.name)
            for given, row in _rows_by_file_name(table).get(posixpath.basename(image), ()):
                is_beside = posixpath.normpath(posixpath.join(folder, given)) == image
                if is_beside or ((self.is_unique or "/" in given) and _end_alike(given, image)) or self._alone(given):
                    yield table.number, row

    def _alone(self, given: str) -> bool:
        """A path of the machine that wrote the table."""
        return self.is_unique and bool(re.match(r"/|[A-Za-z]:/", given))


def _end_alike(given: str, image: str) -> bool:
    return f"/{image}".endswith(f"/{given}") or given.endswith(f"/{image}")


def file_named(record: RawRecord) -> str | None:
    """The image that a row is about."""
    for one in _FILE_FIELDS if record.fields and record.form in ("json", "row") else ():
        if isinstance(name := one.find(record.fields or {}), str) and suffix_of(name.strip()) in IMAGE_SUFFIXES:
            return name.strip().replace("\\", "/").removeprefix("./")
    return None


def _records(table: Table) -> Iterator[RawRecord]:
    from lake_core.stages.extract.files import read_records  # the parsers are slow to import

    with table.open() as content:
        yield from read_records(content, table.name, edition=table.edition)


@lru_cache(maxsize=8)
def _rows_by_file_name(table: Table) -> dict[str, list[tuple[str, RawRecord]]]:
    rows = defaultdict(list)
    for record in _records(table):
        if name := file_named(record):
            rows[posixpath.basename(name)].append((name, record))
    return dict(rows)


def plan_lookups(names: Sequence[str], table: Callable[[int], Table | None]) -> dict[int, Lookup]:
    """By the position of each image that has a table, or a `.json` file as well as the file with its caption."""
    lookups = plan_shared_lookups(names, table)
    for image, (_, *others) in pair_sidecars(names).items():
        found = (table(at) for at in others if suffix_of(names[at]) == "json")
        if own := next(filter(None, found), None):
            shared = lookups.get(image, Lookup((), is_unique=False))
            lookups[image] = Lookup((*shared.tables, own), shared.is_unique, own.number)
    return lookups


def plan_shared_lookups(names: Sequence[str], table: Callable[[int], Table | None]) -> dict[int, Lookup]:
    """By the position of each image that has a table in its folder, above it, or in a folder of annotations."""
    images = [at for at, name in enumerate(names) if suffix_of(name) in IMAGE_SUFFIXES]
    sidecars = {at for own in pair_sidecars(names).values() for at in own}
    found = (table(at) for at, name in enumerate(names) if images and at not in sidecars and may_be_table(name))
    tables = [one for one in found if one and one.edition > 1]
    if not tables:
        return {}
    namesakes = Counter(posixpath.basename(names[at]) for at in images)
    folders = {posixpath.dirname(names[at]) for at in images}
    near = {folder: tuple(one for one in tables if _reaches(one.name, folder, folders)) for folder in folders}
    return {
        at: Lookup(own, namesakes[posixpath.basename(names[at])] == 1)
        for at in images
        if (own := near[posixpath.dirname(names[at])])
    }


def caption_files(names: Sequence[str], lookups: Mapping[int, Lookup]) -> set[int]:
    """The positions of the sidecars and the tables that images are read with."""
    sidecars = {at for own in pair_sidecars(names).values() for at in own}
    return sidecars | {table.number for lookup in set(lookups.values()) for table in lookup.tables}


def anonymous_table_name(name: str, stem: str, folders_kept: int) -> str:
    """One under which a table still gives the same pictures their captions."""
    folders = name.split("/")[:-1]
    folders[folders_kept:] = [stem] * len(folders[folders_kept:])
    return "/".join([*folders, f"{stem}-captions.{suffix_of(name)}"])


def may_be_table(name: str) -> bool:
    suffix = suffix_of(name)
    is_named = bool(_NAMED_AS_ONE.search(name))
    return suffix in ("jsonl", "csv", "tsv", "xlsx") or (is_named and suffix in ("json", "parquet", "txt"))


def _reaches(table: str, folder: str, with_images: set[str]) -> bool:
    own = posixpath.dirname(table)
    return not own or f"{folder}/".startswith(f"{own}/") or own not in with_images
