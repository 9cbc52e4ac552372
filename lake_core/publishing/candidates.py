"""Candidates: versions that have a number, and wait for a person before they are published.

The history has who made each, and what came of it. The candidate's own files are staged, and can be made again.
"""

import copy
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import orjson

from lake_core.base import clock
from lake_core.base.keys import sha256_of
from lake_core.base.zones import review_key
from lake_core.catalog.attempts import forget_attempt, last_attempts, record_attempt
from lake_core.history.entries import Fact
from lake_core.history.log import History
from lake_core.history.settings import newest_number, read_record
from lake_core.lake import Lake
from lake_core.publishing.recipe import Recipe, encode_recipe, recipe_path
from lake_core.publishing.signed import REVIEWS, recorded_numbers
from lake_core.publishing.staging import files_of, staging
from lake_core.runtime.overlay import Overlay
from lake_format.errors import DamagedError, MissingObjectError, UnknownVersionError, check_format
from lake_format.manifest import Manifest
from lake_format.names import Ref
from lake_format.published import Published, manifest_key
from lake_format.storage import Entry

FORMAT = 1
State = Literal["waiting", "approved", "rejected", "discarded"]


@dataclass(frozen=True, kw_only=True)
class Candidate:
    format: int = FORMAT
    dataset: str
    number: int
    created: str
    authors: Sequence[str]  # who built it, and for a sensor's, who last changed its settings
    key: str  # the id of the builder's
    manifest: str  # SHA-256
    essence: str  # stands for what it holds
    settings_key: str
    state: State = "waiting"
    # Of one that was rejected or discarded:
    ended_by: str = ""
    reason: str = ""
    erasure: str | None = None

    @property
    def name(self) -> str:
        return f"{self.dataset}@{self.number}"

    @property
    def fate(self) -> str:
        if self.state == "waiting":
            return f"{self.name} waits for review: see `lake review {self.dataset}`."
        if self.state == "approved":
            return f"{self.name} was approved."
        by = f" by {self.ended_by}" if self.state == "rejected" else ""
        return f"{self.name} was {self.state}{by}" + (f": {self.reason.rstrip('.')}." if self.reason else ".")


def candidate_numbered(history: History, dataset: str, number: int | None = None) -> Candidate | None:
    """By default the newest."""
    paths = history.hashes_below(f"{REVIEWS}{dataset}/").keys() - history.given_up()
    numbers = {int(found[1]) for path in paths if (found := re.search(r"/([0-9]+)\.json$", path))}
    number = max(numbers, default=0) if number is None else number
    if number not in numbers:
        return None
    ended = _path(dataset, number, "-ended")
    values = orjson.loads(history.read(ended if ended in paths else _path(dataset, number)))
    check_format(f"The candidate {dataset}@{number}", values.get("format"), FORMAT)
    candidate, versions = Candidate(**values), recorded_numbers(history, dataset)
    if number in versions:
        return replace(candidate, state="approved")
    if candidate.state == "waiting" and number < max(numbers | versions):
        return replace(candidate, state="discarded", reason=f"{dataset}@{max(numbers | versions)} came after it")
    return candidate


def waiting_candidate(history: History, dataset: str) -> Candidate | None:
    newest = candidate_numbered(history, dataset)
    return newest if newest and newest.state == "waiting" else None


def rejected_before(lake: Lake, candidate: Candidate) -> list[Candidate]:
    """Those since the last approval. What they were rejected for may well be in this one too."""
    newest, folder = lake.published.newest(candidate.dataset), f"{REVIEWS}{candidate.dataset}/"
    ended = (re.search(r"/([0-9]+)-ended\.json$", path) for path in lake.history.hashes_below(folder))
    numbers = sorted(int(found[1]) for found in ended if found and int(found[1]) > (newest.position if newest else 0))
    earlier = (candidate_numbered(lake.history, candidate.dataset, number) for number in numbers)
    return [one for one in earlier if one and one.state == "rejected"]


def newest_candidates(history: History) -> Iterator[Candidate]:
    """One for each dataset that has had any."""
    datasets = sorted({path.removeprefix(REVIEWS).partition("/")[0] for path in history.hashes_below(REVIEWS)})
    return filter(None, (candidate_numbered(history, dataset) for dataset in datasets))


def waiting_candidates(history: History) -> list[Candidate]:
    return [one for one in newest_candidates(history) if one.state == "waiting"]


def manifest_of(lake: Lake, candidate: Candidate) -> Manifest:
    staged, key = staging(lake.zones), manifest_key(candidate.dataset, candidate.number)
    data = staged.read(key) if staged.exists(key) else b""
    if sha256_of(data) != candidate.manifest:
        raise DamagedError(f"{staged.url(key)}, the manifest of the candidate {candidate.name}, is damaged or missing.")
    return Manifest.from_json(data, staged.url(key), Overlay(staged, lake.zones.published).read)


@dataclass(frozen=True, kw_only=True)
class _WithCandidates(Published):
    history: History

    def numbers(self, dataset: str) -> list[int]:
        assert isinstance(self.store, Overlay)
        return Published(self.store.lower).numbers(dataset)

    def unknown(self, ref: Ref) -> UnknownVersionError:
        candidate = candidate_numbered(self.history, ref.dataset, ref.number)
        return (
            UnknownVersionError(f"There is no version {ref}. {candidate.fate}") if candidate else super().unknown(ref)
        )


def with_candidates(lake: Lake) -> Lake:
    """For reading: a candidate that waits is there by its number, and a dataset's name still means the live version."""
    other = copy.copy(lake)
    other.zones = replace(lake.zones, published=Overlay(staging(lake.zones), lake.zones.published))
    other.published = _WithCandidates(other.zones.published, history=lake.history)
    return other


def unlisted_staged(lake: Lake) -> list[Entry]:
    """The staged files that no waiting candidate has."""
    needed: set[str] = set()
    for candidate in waiting_candidates(lake.history):
        with suppress(DamagedError, MissingObjectError):
            needed |= {*files_of(manifest_of(lake, candidate)), manifest_key(candidate.dataset, candidate.number)}
    return [entry for entry in staging(lake.zones).list() if entry.key not in needed]


def propose(lake: Lake, manifest: Manifest, recipe: Recipe | None, essence: str) -> Candidate:
    """It takes the place of any that waits. The caller holds the dataset's lock."""
    history, staged = lake.history, staging(lake.zones)
    if recipe:
        key, data = encode_recipe(recipe)
        lake.zones.curated.write(recipe_path(key), data)
        manifest = replace(manifest, recipe=key)
    earlier = waiting_candidate(history, manifest.dataset)
    staged.write(manifest_key(manifest.dataset, manifest.number), data := manifest.to_json())
    candidate = Candidate(
        dataset=manifest.dataset,
        number=manifest.number,
        created=clock.now(),
        authors=list(dict.fromkeys([history.user(), *_last_editor(lake, manifest.dataset)])),
        key=history.own_key().id,
        manifest=sha256_of(data),
        essence=essence,
        settings_key=manifest.provenance.get("settings_key", ""),
    )
    fact = Fact("candidate", candidate.name, {"fingerprint": manifest.fingerprint})
    history.append(fact, {_path(candidate.dataset, candidate.number): orjson.dumps(candidate)})
    if earlier:
        staged.delete(manifest_key(earlier.dataset, earlier.number))
    return candidate


def reject(lake: Lake, candidate: Candidate, reason: str) -> None:
    """It is the outcome of the last build, until one gives other rows. The caller holds the dataset's lock."""
    ended = replace(candidate, state="rejected", reason=reason, ended_by=lake.history.user())
    _end(lake, Fact("reject", candidate.name, {"reason": reason}), ended)
    for last in last_attempts(lake.catalog).values():
        if last.kind != "source" and (last.name, last.outcome) == (candidate.dataset, "done"):
            record_attempt(
                lake.catalog, last.kind, last.name, last.key, "done", f"{last.message}\n{ended.fate}".strip()
            )


def discard(lake: Lake, candidate: Candidate, reason: str, erasure: str | None = None) -> None:
    """The next build makes another, if there is still something to publish. The caller holds the dataset's lock."""
    forget_attempt(lake.catalog, candidate.dataset)
    ended = replace(candidate, state="discarded", reason=reason, erasure=erasure)
    _end(lake, Fact("discard", candidate.name, {"reason": reason}), ended)


def _end(lake: Lake, fact: Fact, ended: Candidate) -> None:
    data = orjson.dumps(replace(ended, ended_by=lake.history.user()))
    lake.history.append(fact, {_path(ended.dataset, ended.number, "-ended"): data})
    staging(lake.zones).delete(manifest_key(ended.dataset, ended.number))


def _last_editor(lake: Lake, dataset: str) -> list[str]:
    """A sensor is no second pair of eyes. So what it builds is also the work of whoever changed the settings."""
    newest = lake.published.newest(dataset)
    latest = newest and lake.published.manifest(f"{dataset}@{newest.position}")  # nobody has reviewed a successor
    for number in range(newest_number(lake.history), 0, -1) if lake.record else ():
        record = read_record(lake.history, number)
        if record and latest and record.time < latest.created:
            break
        if record and dataset in record.affects:
            return [record.by]
    return []


def _path(dataset: str, number: int, ending: str = "") -> str:
    return f"curated/{review_key(dataset, number, ending)}"
