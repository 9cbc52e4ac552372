"""Making a version's outputs again, under the keys that its recipe has for them.

A build would not do: after an erasure or an upgrade it may cut chunks elsewhere, and judge copies otherwise.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from lake_core.audit.repair.findings import Scrub
from lake_core.audit.repair.versions import Version, Versions
from lake_core.catalog.attempts import last_attempts
from lake_core.pipeline.executor import DatasetExecutor, SourceExecutor
from lake_core.pipeline.specs import Specs
from lake_core.publishing.recipe import SourceRecipe
from lake_core.runtime.chunks import Chunk, StageOutput, read_output, write_output
from lake_core.runtime.document_stage import DocumentStage, judge_afresh
from lake_core.stages.dedup.held_out import OUTPUT as HELD_OUT_COPIES
from lake_core.stages.dedup.policy import OUTPUT as DEDUP
from lake_core.stages.dedup.stages import CopiesAcrossSources
from lake_core.stages.extract.extraction import STAGE as EXTRACTED
from lake_core.stages.extract.extraction import TaskInput, extract
from lake_core.stages.extract.stage import Extraction
from lake_core.stages.functions.users import UserStage
from lake_core.stages.modalities import MODALITIES
from lake_core.stages.select.ledger import conclude
from lake_core.stages.select.replay import places_of, replay
from lake_core.stages.select.top import STAGE as TOP
from lake_format.errors import REPAIR, DamagedError, LakeError
from lake_format.storage import Store

_LABEL = "rebuilding"
_DECISIONS = (HELD_OUT_COPIES, DEDUP)


@dataclass(frozen=True)
class _Place:
    version: Version
    source: SourceRecipe
    chunk: Chunk
    depth: int

    def is_replayed(self, versions: Versions) -> bool:
        with suppress(LakeError, KeyError):
            return (
                versions.spec(self.version)
                .chains[self.source.name]
                .by_name[self.chunk.outputs[self.depth].stage]
                .replayed
            )
        return False


class Rebuilder:
    def __init__(self, scrub: Scrub, versions: Versions, faulty: set[str], whole: set[str]) -> None:
        self._scrub, self._versions, self.whole = scrub, versions, whole
        self._workspace, self._store = scrub.lake.workspace(scrub.engine), scrub.lake.zones.curated
        seen: set[str] = set()
        self._places = {
            chunk.path(output): _Place(version, source, chunk, depth)
            for version in (reversed(versions.all) if faulty else ())
            if version.recipe
            for source in (*version.recipe.sources, *version.recipe.tables)
            for chunk in source.chunks(seen)
            for depth, output in enumerate(chunk.outputs)
        }

    def rebuild(self, path: str) -> str | None:
        """With those below it. Returns why it cannot be, if so."""
        if path in self.whole:
            return None
        if (place := self._places.get(path)) is None:
            return "No version has it."
        for below in place.chunk.outputs[: place.depth]:
            if reason := self.rebuild(place.chunk.path(below)):
                return reason
        try:
            self._make(place, place.chunk.outputs[place.depth])
        except LakeError as error:
            return f"It cannot be made again: {str(error).removesuffix(REPAIR).rstrip()}"
        self.whole.add(path)
        return None

    def finish(self, reasons: Mapping[str, str | None]) -> dict[str, str | None]:
        """Once no marker vouches for what is gone, the executor makes dedup's outputs and signatures again."""
        now = {drop.folder: drop.revision for own in self._scrub.lake.history.drops().values() for drop in own}
        missing = [place for path, place in self._places.items() if path not in self.whole]
        decided = [p for p in missing if p.chunk.outputs[p.depth].stage in _DECISIONS or p.is_replayed(self._versions)]
        for version in {place.version.manifest.recipe: place.version for place in decided}.values():
            assert version.recipe
            # After an erasure the decisions may differ. A ledger's hash shows it, unless it is of format 1.
            unerased = all(
                now.get(drop.folder) == drop.revision for one in version.recipe.sources for drop in one.drops
            )
            ledgers = {chunk.path(chunk.top) for chunk in version.recipe.ledgers()}
            if unerased or (version.recipe.format > 1 and not ledgers <= self.whole):
                with suppress(LakeError):
                    self._decide_again(version)
        specs, attempts = Specs(self._scrub.lake), last_attempts(self._scrub.lake.catalog)
        for name in specs.source_names():
            with suppress(LakeError):
                executor, last = SourceExecutor(self._workspace, specs.source(name)), attempts.get(("source", name))
                if last and (last.key, last.outcome) == (executor.spec.key, "done"):
                    for stage in executor.spec.chain.by_name:
                        executor.run(stage)
        self.whole.update(filter(self._store.exists, (p.chunk.path(p.chunk.outputs[p.depth]) for p in decided)))
        return {path: reason and self.rebuild(path) for path, reason in reasons.items()}

    def _decide_again(self, version: Version) -> None:
        """A recipe of format 1 has the decisions under other keys than dedup gives them now."""
        assert version.recipe
        executor = DatasetExecutor(self._workspace, self._versions.spec(version))
        results = executor.run(CopiesAcrossSources.name)
        if TOP in executor.spec.stages:
            executor.run(TOP)
        for source in version.recipe.sources:
            made = _counterparts(source.chunks(), results[source.name].chunks.read())
            for chunk in source.chunks():
                now = made.get(chunk.outputs[0].key)
                fresh = {output.stage: now.path(output) for output in now.outputs} if now else {}
                for output in (one for one in chunk.outputs if one.stage in _DECISIONS and one.stage in fresh):
                    if not self._store.exists(chunk.path(output)):
                        self._store.write(chunk.path(output), self._store.read(fresh[output.stage]))

    def _make(self, place: _Place, output: StageOutput) -> None:
        chunk, recipe = replace(place.chunk, outputs=place.chunk.outputs[: place.depth]), place.version.recipe
        assert recipe
        if output.stage == EXTRACTED:
            self._extract(place)
        elif not self._scrub.mending:
            return
        elif output.stage in _DECISIONS:
            self._store.delete(chunk.path(output))
            raise LakeError("the dedup decisions below it cannot be made again either.")
        elif place.source in recipe.sources and output is place.chunk.top:
            seed = (recipe.settings["sample"] or {}).get("seed", 0)
            erased = self._scrub.lake.history.erased_in(chunk.folder)
            with self._workspace.scratch() as scratch:
                write = partial(conclude, self._store, scratch, recipe.fraction, seed)
                [made] = self._scrub.engine.map(_LABEL, write, [chunk], [(output.key, erased)])
                self._accept_ledger(chunk.path(output), made.sha256, scratch, exact=recipe.format > 1)
        elif place.is_replayed(self._versions):
            if place.chunk.path(place.chunk.top) not in self.whole:
                self._store.delete(chunk.path(output))
                raise LakeError("its ledger, which has its decisions, is lost too.")
            write = partial(replay, self._store, self._store, output.stage)
            self._scrub.engine.map(_LABEL, write, [chunk], [(output.key, [place.chunk])])
        else:
            spec = self._versions.spec(place.version)
            stage = spec.chains[place.source.name].by_name[output.stage]
            assert isinstance(stage, DocumentStage)
            folders = [drop.folder for drop in place.source.drops]
            so_far = set(folders[: folders.index(chunk.folder) + 1])
            stage = stage.for_drop(self._store, (one for one in place.source.chunks() if one.folder in so_far))
            if isinstance(stage, UserStage):
                stage = stage.with_answers(self._workspace.raw, place.source.origin)
            judge = partial(judge_afresh, self._store, stage, MODALITIES[place.source.settings["modality"]].content)
            self._scrub.engine.map(_LABEL, judge, [chunk], [output.key], needs=stage.needs)

    def _accept_ledger(self, path: str, sha256: str, made: Store, *, exact: bool) -> None:
        """Ledgers of format 1 are encoded otherwise, and one that an erasure found damaged has no hash."""
        due = self._scrub.chain.hashes().get(f"curated/{path}")
        if due and due != sha256 and exact:
            raise DamagedError("the stage outputs below it give another ledger than the history records.")
        self._store.write(path, made.read(path))
        self._store.forget_history(path)
        if due != sha256:
            self._scrub.hashes[f"curated/{path}"] = sha256

    def _extract(self, place: _Place) -> None:
        chunk, (first, last) = place.chunk, place.chunk.files
        [drop] = [drop for drop in place.source.drops if drop.folder == chunk.folder]
        if not self._scrub.mending:
            with suppress(DamagedError):
                files = self._scrub.lake.history.listing(drop.folder)[first : last + 1]
                if self._scrub.lost.isdisjoint(file.path for file in files):
                    return
                raise LakeError("its raw file is lost too.")
            return
        stage = self._versions.spec(place.version).chains[place.source.name].by_name[EXTRACTED]
        assert isinstance(stage, Extraction)
        with self._workspace.scratch() as scratch:
            workspace = replace(self._workspace, outputs=scratch)
            tasks = stage.task_inputs(workspace, drop)
            tasks = [task for task in tasks if task.parts[0].number <= last and first <= task.parts[-1].number]
            sibling = next((path for path in map(chunk.path, chunk.outputs) if path in self.whole), None)
            alike = [one for one in place.source.chunks() if _shape(one) == _shape(chunk)]
            self._scrub.engine.map(
                _LABEL, partial(_extract_again, self._store, scratch, tasks, sibling, alike), [chunk]
            )


def _extract_again(
    store: Store, scratch: Store, tasks: Sequence[TaskInput], sibling: str | None, alike: Sequence[Chunk], chunk: Chunk
) -> None:
    """`sibling` is another of its outputs, which says which records it has. `alike` are the chunks of its shape."""
    made = [one for task in tasks for one in extract(scratch, task)]
    if sibling:
        wanted = places_of(read_output(store, sibling, ["file", "record"]))
        tables = (read_output(scratch, one.path(one.top)) for one in made)
        parts = [table.filter(np.isin(places_of(table), wanted)) for table in tables]
    else:
        same = _counterparts(alike, made).get(chunk.outputs[0].key)
        parts = [read_output(scratch, same.path(same.top))] if same else []
    if sum(map(len, parts)) != chunk.rows:
        raise DamagedError("its raw files now give other records.")
    write_output(store, chunk.path(chunk.outputs[0]), pa.concat_tables(part for part in parts if len(part)))


def _counterparts(old: Iterable[Chunk], new: Iterable[Chunk]) -> dict[str, Chunk]:
    """By each old chunk's first key: the new one with that key, or after an upgrade that of its shape and place."""
    shapes: dict[tuple[object, ...], tuple[list[Chunk], list[Chunk]]] = defaultdict(lambda: ([], []))
    for side, chunks in enumerate((old, new)):
        for chunk in chunks:
            shapes[_shape(chunk)][side].append(chunk)
    pairs = (pair for then, now in shapes.values() if len(then) == len(now) for pair in zip(then, now, strict=True))
    by_key = {chunk.outputs[0].key: chunk for _, now in shapes.values() for chunk in now}
    return {then.outputs[0].key: now for then, now in pairs} | by_key


def _shape(chunk: Chunk) -> tuple[object, ...]:
    return chunk.folder, chunk.files, chunk.rows
