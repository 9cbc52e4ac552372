"""Knowing a file that has landed before, although an erasure has since changed its hash or its name in the listing."""

from collections.abc import Sequence
from dataclasses import dataclass

from lake_core.base.drop import Drop
from lake_core.base.listing import RawFile
from lake_core.history.chain import Chain
from lake_core.history.log import History


@dataclass(frozen=True)
class ErasedFiles:
    as_landed: frozenset[tuple[str | None, str]]  # each one's name, if that was not erased, and its first SHA-256

    @classmethod
    def among(cls, history: History, drops: Sequence[Drop]) -> "ErasedFiles":
        """One whose remains are lost is not among them: landing it again is how `lake repair` gets them back."""
        listings = {drop.folder: history.listing(drop.folder) for drop in drops if drop.revision}
        first_hashes: dict[tuple[str, int], str] = {}
        for _, fact in Chain.read(history.zones).facts("rewrite") if listings else ():
            for edit in fact.details["raw"]:
                if edit["folder"] in listings:
                    first_hashes.setdefault((edit["folder"], edit["number"]), edit["before"])
        found = set()
        for (folder, number), sha256 in first_hashes.items():
            file = listings[folder][number]
            if file.sha256 != sha256 and history.zones.raw.exists(file.key):
                is_renamed = file.name.rpartition("/")[2].startswith(f"erased-{number}")
                found.add((None if is_renamed else file.name, sha256))
        return cls(frozenset(found))

    def __contains__(self, file: RawFile) -> bool:
        return not self.as_landed.isdisjoint({(file.name, file.sha256), (None, file.sha256)})
