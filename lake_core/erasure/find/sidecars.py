"""Loose pictures, and the files and rows that describe them."""

import posixpath
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping
from functools import partial

from lake_core.erasure.find.content import Readings, RecordContent
from lake_core.erasure.find.files import FileSet
from lake_core.stages.extract.captions import Table, plan_shared_lookups
from lake_core.stages.extract.contract import pair_sidecars, sample_of
from lake_core.stages.extract.files import read_records
from lake_core.stages.extract.img2dataset import is_row, table_beside
from lake_core.stages.extract.picture_files import PictureFiles, is_picture_file
from lake_core.stages.extract.records import RawRecord

Record = tuple[int, int]  # a file's number, and its own
Caption = tuple[int, int | None]  # a file's number, and a row's in it, or None for all of a sidecar


def captions_of(file_set: FileSet, damaged: Container[int]) -> dict[int, list[Caption]]:
    """By each picture's number."""
    files, names = file_set.files, [file.name for file in file_set.files]

    def table(number: int) -> Table | None:
        file = files[number]
        if number in damaged:
            return None
        # A file in the inbox has no hash yet, and its rows are cached by what else tells it apart.
        content = file.sha256 or f"{file_set.store.url(file.key)} {file.bytes} {file.modified}"
        return Table(number, file.name, content, file.edition, partial(file.open, file_set.store))

    captions: defaultdict[int, list[Caption]] = defaultdict(list)
    for image, sidecars in pair_sidecars(names).items():
        captions[image] += [(number, None) for number in sidecars]
    for image, lookup in plan_shared_lookups(names, table).items():
        captions[image] += [(number, row.number) for number, row in lookup.rows(names[image])]
    return dict(captions)


def conversations_of(file_set: FileSet, damaged: Container[int]) -> dict[Record, set[int]]:
    """Each that names loose pictures, with their numbers."""
    numbers = {file.name: number for number, file in enumerate(file_set.files) if is_picture_file(file.name)}
    pictures, readings, found = PictureFiles(dict.fromkeys(numbers)), Readings(file_set.readings), {}
    for number, file in enumerate(file_set.files if numbers else ()):
        for record in () if file.name in numbers or number in damaged else _records(file_set, number):
            paths = (one for one in RecordContent(record, file, readings).named_pictures if isinstance(one, str))
            fitting = (pictures.find(path, file.name) for path in paths)
            if own := {numbers[names[0]] for names in fitting if len(names) == 1}:
                found[number, record.number] = own
    return found


def rows_in_shard_tables(
    file_set: FileSet, erased: Mapping[int, Container[int]], damaged: Container[int]
) -> Iterator[tuple[Record, Record]]:
    """Each of the `erased` pictures, which are given by file, with its row in a table that img2dataset wrote."""
    numbers = {file.name: number for number, file in enumerate(file_set.files) if number not in damaged}
    by_table: defaultdict[int, dict[str, Record]] = defaultdict(dict)
    for number, own in erased.items():
        name = file_set.files[number].name
        table = numbers.get(table_beside(name) or "")
        if table is None or number in damaged:
            continue
        for record in _records(file_set, number):
            if record.number in own and record.form == "image":
                by_table[table][posixpath.basename(sample_of(record.path or name))] = number, record.number
    for table, by_key in by_table.items():
        for row in _records(file_set, table):
            if row.fields and is_row(row.fields) and (picture := by_key.get(str(row.fields["key"]))):
                yield picture, (table, row.number)


def _records(file_set: FileSet, number: int) -> Iterator[RawRecord]:
    file = file_set.files[number]
    with file.open(file_set.store) as content:
        yield from read_records(content, file.name, edition=file.edition)


def pictures_of(captions: dict[int, list[Caption]]) -> dict[Caption, list[int]]:
    """A caption can be of several, as `1.txt` is of `1.jpg` and `1.png`."""
    pictures = defaultdict(list)
    for image, own in captions.items():
        for caption in own:
            pictures[caption].append(image)
    return dict(pictures)
