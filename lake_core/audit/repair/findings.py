"""What a scrub has found, and what it has done about it."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from lake_core.base.listing import RegisteredFile
from lake_core.base.tasks import Engine
from lake_core.catalog.database import CatalogError
from lake_core.history.chain import Chain
from lake_core.history.entries import Fact
from lake_core.lake import Lake
from lake_format.errors import LakeError, MissingObjectError, StorageError


@dataclass(frozen=True)
class Fault:
    """It names no landed file, since Dagster's log keeps it."""

    kind: str
    problem: str
    state: Literal["mendable", "mended", "lost", "given up"]
    versions: tuple[str, ...] = ()  # that a loss affects
    advice: str = ""


@dataclass
class Scrub:
    lake: Lake  # with a catalog that agrees with `chain`: a temporary one, while the real one is not mended
    engine: Engine
    chain: Chain
    mending: bool
    giving_up: bool = False
    faults: list[Fault] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    lost: set[str] = field(default_factory=set)  # by path, with what was given up before
    # By SHA-256, the files that a backup's listings had in place. An erasure may have taken their URLs out since.
    registered: dict[str, RegisteredFile] = field(default_factory=dict)
    # For the history's entry:
    given_up: list[str] = field(default_factory=list)
    hashes: dict[str, str] = field(default_factory=dict)
    facts: list[Fact] = field(default_factory=list)  # entries of their own

    def found(self, kind: str, problem: str, mend: Callable[[], object] = lambda: None) -> None:
        if self.mending:
            self.lake.catalog.confirm_locks()
            mend()
        self.faults.append(Fault(kind, problem, "mended" if self.mending else "mendable"))

    @contextmanager
    def despite_damage(self) -> Iterator[None]:
        """For work that an unmended fault may cut short. With none, a failure of storage or the catalog is raised."""
        try:
            yield
        except LakeError as error:
            is_outage = isinstance(error, CatalogError | StorageError) and not isinstance(error, MissingObjectError)
            if is_outage and self.mending and not self.lost:
                raise

    def beyond_repair(
        self,
        kind: str,
        path: str,
        problem: str,
        advice: str,
        versions: Collection[str] = (),
        give_up: Callable[[], object] | None = None,
    ) -> None:
        """With `give_up`, the lake can go on without it once a person has accepted the loss."""
        self.lost.add(path)
        if give_up and path in self.chain.excused():
            return
        if give_up and self.giving_up:
            give_up()
            self.given_up.append(path)
        elif give_up:
            advice += " To go on without it, run `lake repair --yes --accept-losses`."
        state: Literal["lost", "given up"] = "given up" if give_up and self.giving_up else "lost"
        self.faults.append(Fault(kind, problem, state, tuple(sorted(versions)), advice))


def condition(found: str | None) -> str:
    """Of a file whose hash is not the right one."""
    return "is missing" if found is None else "is damaged"
