"""Discarding the candidates that an erasure reaches. The next build makes others, without the records."""

from collections.abc import Sequence

from lake_core.base.drop_names import drop_folder
from lake_core.base.parallel import each
from lake_core.erasure.find.versions import Affected
from lake_core.erasure.journal import Request
from lake_core.lake import Lake
from lake_core.publishing.candidates import Candidate, discard, manifest_of, newest_candidates, unlisted_staged
from lake_core.publishing.commit import dataset_lock
from lake_core.publishing.staging import staging
from lake_format.errors import DamagedError
from lake_format.names import Ref


def reached_candidates(lake: Lake, request: Request, affected: Sequence[Affected]) -> list[Candidate]:
    """Those that it is to discard, or has."""

    def is_reached(candidate: Candidate) -> bool:
        try:
            manifest = manifest_of(lake, candidate)
        except DamagedError:
            return True
        going = {one.version for one in affected if one.live}
        made_from = {*(part.version for part in manifest.parts), *(parent.version for parent in manifest.parents)}
        folders = {drop_folder(source.origin, drop.name) for source in manifest.sources for drop in source.drops}
        return (
            not folders.isdisjoint(drop.folder for drop in request.drops)
            or not made_from.isdisjoint(going)
            or candidate.dataset in {Ref.parse(version).dataset for version in going}  # its successor takes a number
        )

    newest = newest_candidates(lake.history)
    return [one for one in newest if one.erasure == request.id or (one.state == "waiting" and is_reached(one))]


def erase_from_candidates(lake: Lake, request: Request, affected: Sequence[Affected]) -> None:
    """The caller holds the lake exclusively."""
    for candidate in reached_candidates(lake, request, affected):
        if candidate.state == "waiting":
            with dataset_lock(lake.catalog, candidate.dataset):
                discard(lake, candidate, f"erasure {request.id} reached it", request.id)
    staged = staging(lake.zones)
    list(each(staged, staged.delete, [entry.key for entry in unlisted_staged(lake)]))
