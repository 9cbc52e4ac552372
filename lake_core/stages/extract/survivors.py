"""Rewriting a raw file without some of its records."""

from collections.abc import Collection
from typing import BinaryIO

from lake_core.base.listing import EDITION
from lake_core.stages.extract.files import read_records
from lake_core.stages.extract.formats import survivors
from lake_core.stages.extract.records import RawRecord
from lake_core.stages.extract.signals import policy_of


def write_survivors(file: BinaryIO, name: str, erased: Collection[int], out: BinaryIO, edition: int = EDITION) -> None:
    """Write a file that gives the same records as `file`, except that an erased one keeps only its number.

    A site's policy also keeps its rules, as hashes, since other pages are judged by them.
    Bytes that could not be read (`RawRecord.lost`) are not carried over, since they may hold erased content.
    """
    numbers = frozenset(erased)
    records = read_records(file, name, edition=edition)
    survivors.write((_remains_of(record) if record.number in numbers else record for record in records), out)


def _remains_of(record: RawRecord) -> RawRecord:
    return survivors.erased(record.number, (policy_of(record) or "").encode())
