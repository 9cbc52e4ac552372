"""Rewriting a raw file without some of its records."""

from collections.abc import Collection
from typing import BinaryIO

from lake_core.base.listing import EDITION
from lake_core.stages.extract.files import read_records
from lake_core.stages.extract.formats import survivors


def write_survivors(file: BinaryIO, name: str, erased: Collection[int], out: BinaryIO, edition: int = EDITION) -> None:
    """Write a file that gives the same records as `file`, except that an erased one keeps only its number.

    Bytes that could not be read (`RawRecord.lost`) are not carried over, since they may hold erased content.
    """
    numbers = frozenset(erased)
    records = read_records(file, name, edition=edition)
    survivors.write((survivors.erased(r.number) if r.number in numbers else r for r in records), out)
