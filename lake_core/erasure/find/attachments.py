"""Adding to a search the records that cannot stay without those it has found: captions, pictures and conversations."""

from collections import defaultdict
from collections.abc import Sequence

from lake_core.erasure.find.files import FileSet, Place
from lake_core.erasure.find.hits import Cause, Hit, ScanResult
from lake_core.erasure.find.sidecars import (
    Caption,
    Record,
    captions_of,
    conversations_of,
    pictures_of,
    rows_in_shard_tables,
)


class Attachments:
    """It adds records to `found`, and files to `whole`. `at` is a position in the search's file sets."""

    def __init__(self, found: ScanResult, whole: set[Place]) -> None:
        self._found, self._whole = found, whole
        self._captions: dict[int, dict[int, list[Caption]]] = {}  # by file set
        self._conversations: dict[int, dict[Record, set[int]]] = {}  # by file set: each one's loose pictures
        self._looked_up: set[tuple[Place, int]] = set()  # the records whose rows in a shard's table have been sought

    def join(self, file_sets: Sequence[FileSet]) -> None:
        self._join_sidecars(file_sets)
        self._join_conversations(file_sets)

    def _join_sidecars(self, file_sets: Sequence[FileSet]) -> None:
        """A caption that goes takes its pictures along. A picture takes only the captions that no other needs."""
        records = self._found.records
        for at in sorted({at for at, _ in records if file_sets[at].has_sidecars}):
            if at not in self._captions:
                self._captions[at] = captions_of(file_sets[at], self._found.damaged_files(at))
            described = pictures_of(self._captions[at])
            for (file, row), pictures in described.items():
                own = records.get((at, file), {})
                for hit in filter(None, list(own.values()) if row is None else [own.get(row)]):
                    for picture in pictures:
                        self._found.note((at, picture), 0, Hit(Cause.SIDECAR, selectors=hit.selectors))
            for (file, row), pictures in described.items():
                hits = [records.get((at, picture), {}).get(0) for picture in pictures]
                if not all(hits):
                    continue
                if row is None:
                    self._whole.add((at, file))
                else:
                    selectors = frozenset(one for hit in hits if hit for one in hit.selectors)
                    self._found.note((at, file), row, Hit(Cause.SIDECAR, selectors=selectors))
            self._join_shard_tables(file_sets, at)

    def _join_conversations(self, file_sets: Sequence[FileSet]) -> None:
        """A picture that goes takes its conversations along. A conversation takes the pictures that no other needs."""
        records = self._found.records
        for at in sorted({at for at, _ in records if file_sets[at].has_conversations}):
            if at not in self._conversations:
                self._conversations[at] = conversations_of(file_sets[at], self._found.damaged_files(at))
            hits: defaultdict[int, list[Hit | None]] = defaultdict(list)  # by picture: those of its conversations
            for (file, row), pictures in self._conversations[at].items():
                for hit in filter(None, (records.get((at, picture), {}).get(0) for picture in pictures)):
                    self._found.note((at, file), row, Hit(Cause.SIDECAR, selectors=hit.selectors))
                for picture in pictures:
                    hits[picture].append(records.get((at, file), {}).get(row))
            for picture, own in hits.items():
                if all(own):
                    selectors = frozenset(one for hit in own if hit for one in hit.selectors)
                    self._found.note((at, picture), 0, Hit(Cause.SIDECAR, selectors=selectors))

    def _join_shard_tables(self, file_sets: Sequence[FileSet], at: int) -> None:
        records = self._found.records
        due = {(place, number) for place, own in records.items() if place[0] == at for number in own} - self._looked_up
        self._looked_up |= due
        erased = {file: records[at, file] for (_, file), _ in due}
        for (file, number), (table, row) in rows_in_shard_tables(file_sets[at], erased, self._found.damaged_files(at)):
            self._found.note((at, table), row, Hit(Cause.SIDECAR, selectors=records[at, file][number].selectors))
