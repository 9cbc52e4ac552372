"""A build: the steps that assets call, on one view of the lake."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from lake_core.base.tasks import Engine
from lake_core.catalog.attempts import Kind, last_attempts, record_attempt
from lake_core.erasure import journal
from lake_core.erasure.guard import is_clear
from lake_core.lake import Lake
from lake_core.landing.arrivals import land_arrivals
from lake_core.pipeline.assembly import LEDGER_STAGES, Assembly, where_stage
from lake_core.pipeline.curation import Curation
from lake_core.pipeline.drafts import draft_manifest, draft_recipe
from lake_core.pipeline.plans import SOURCE_STAGES, Planner, located
from lake_core.pipeline.state import mix_key
from lake_core.pipeline.warm_up import WarmUp
from lake_core.publishing.commit import Publication, publish
from lake_core.publishing.mixes import draft_mix, resolve_parts
from lake_core.publishing.recipe import write_recipe
from lake_core.runtime.figures import Figures, add_counts, by_worker, summarize
from lake_core.runtime.workspace import Workspace
from lake_core.stages.shards.tokenizer import Tokenizer
from lake_core.stages.shards.tokenizer_files import find_tokenizer
from lake_format.errors import LakeError
from lake_format.manifest import Manifest, StageFigures


@dataclass(frozen=True)
class StageReport:
    """What one stage did to one source."""

    total: StageFigures
    workers: Mapping[str, StageFigures]
    warnings: Sequence[str] = field(default_factory=list)

    @classmethod
    def of(cls, stage: str, figures: Sequence[Figures], warnings: Sequence[str] = ()) -> "StageReport":
        return cls(summarize(stage, figures), by_worker(stage, figures), warnings)


class Build:
    """It works from the drops that had landed at its first stage.

    While one is open nothing is erased or freed, except when it lets go of the lake to finish an erasure itself.
    """

    def __init__(self, lake: Lake, engine: Engine) -> None:
        self.lake, self._workspace = lake, Workspace.of(lake.zones, engine)
        self._curations: dict[str, Curation] = {}
        self._assemblies: dict[str, Assembly] = {}
        self._started: set[tuple[str, str, str]] = set()
        self._held = ExitStack()
        self._holding = False

    def __enter__(self) -> Self:
        self.lake.prepare()
        with ExitStack() as on_failure:
            on_failure.callback(self._held.close)
            self._hold()
            self._cleared_planner()
            on_failure.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    @cached_property
    def planner(self) -> Planner:
        return self._cleared_planner()

    def land(self, source: str) -> None:
        if land_arrivals(self.lake, self.lake.settings.origin(source), self._workspace.engine.progress):
            self._forget_plans()
            self._cleared_planner()

    def finish_erasures(self) -> None:
        """Carry out the pending erasures. This waits for other builds, and needs no open build of its own."""
        from lake_core.erasure.execution import carry_out

        held = self._holding
        self._held.close()
        self._forget_plans()
        try:
            carry_out(self.lake, self._workspace.engine)
        finally:
            if held:
                self._hold()

    def curate(self, source: str, stage: str) -> StageReport:
        self._give_way()
        if stage == "raw":
            try:
                self.land(source)
            except LakeError:
                with self._attempt("source", source, self.planner.source(source).key):
                    raise  # so that `lake status` tells of it
        plan = self.planner.source(source)
        with self._attempt("source", source, plan.key):
            curation = self._curation(source)
            report = StageReport.of(stage, curation.figures(stage), curation.warnings(stage))
            if stage == SOURCE_STAGES[-1]:
                warnings = [warning for earlier in SOURCE_STAGES for warning in curation.warnings(earlier)]
                record_attempt(self.lake.catalog, "source", source, plan.key, "done", "\n".join(warnings))
        return report

    def tokenizer(self, dataset: str) -> Tokenizer | None:
        settings = self.planner.dataset(dataset).settings.tokenizer
        with located(self.lake, ("datasets", dataset, "tokenizer")):
            return find_tokenizer(settings, self.lake.artifacts())

    def check(self, dataset: str) -> None:
        """Raise now if the dataset's condition, tokenizer, eval sets or its sources' models cannot be used."""
        self._assembly(dataset)

    def assemble(self, dataset: str, stage: str) -> dict[str, StageReport]:
        """One of the dataset's steps before `published`, by source."""
        self._give_way()
        with self._attempt("dataset", dataset, self.planner.dataset(dataset).key):
            assembly = self._assembly(dataset)
            sources = enumerate(assembly.plan.sources)
            return {source.name: StageReport.of(stage, assembly.figures(stage, number)) for number, source in sources}

    def publish(self, dataset: str) -> Publication:
        return self._after_erasures(self._publish, dataset)

    def publish_mix(self, name: str) -> Publication:
        return self._after_erasures(self._publish_mix, name)

    def _after_erasures(self, step: Callable[[str], Publication], name: str) -> Publication:
        while True:
            self._give_way()
            with suppress(journal.PendingErasureError):
                return step(name)

    def _give_way(self) -> None:
        """Between steps, so that an erasure need not wait for the end of a long build."""
        if journal.pending(self.lake):
            self.finish_erasures()

    def _publish(self, dataset: str) -> Publication:
        key = self.planner.dataset(dataset).key
        with self._attempt("dataset", dataset, key):
            assembly = self._assembly(dataset)
            draft = draft_manifest(assembly, self.lake.document.path)
            _check_not_empty(draft)

            def finish(manifest: Manifest) -> Manifest:
                journal.refuse_if_pending(self.lake)
                return replace(manifest, recipe=write_recipe(self.lake.zones.curated, draft_recipe(assembly)))

            publication = publish(self.lake, draft, finish)
            warnings = [str(publication)] * publication.withdrawn + [
                f"Keys of `{table.source}` that match no document of {dataset}: {table.unmatched:,}."
                for table in draft.labels
                if table.unmatched
            ]
            record_attempt(self.lake.catalog, "dataset", dataset, key, "done", "\n".join(warnings))
        return publication

    def _publish_mix(self, name: str) -> Publication:
        parts = resolve_parts(self.lake, self.lake.settings.mixes[name])

        def finish(manifest: Manifest) -> Manifest:
            journal.refuse_if_pending(self.lake)
            for part, _ in parts:
                self.lake.published.check_live(part.dataset, part.number)
            return manifest

        with self._attempt("mix", name, mix_key(parts)), located(self.lake, ("mixes", name)):
            publication = publish(self.lake, draft_mix(name, parts), finish)
            record_attempt(self.lake.catalog, "mix", name, mix_key(parts), "done")
        return publication

    def _hold(self) -> None:
        self._held.enter_context(self.lake.in_use())
        self._held.callback(setattr, self, "_holding", False)
        self._holding = True

    def _forget_plans(self) -> None:
        self.__dict__.pop("planner", None)
        self._curations, self._assemblies = {}, {}

    def _cleared_planner(self) -> Planner:
        """One whose drops hold nothing that an erasure has taken out, or is about to."""
        while not is_clear(self.lake, self._workspace.engine, (planner := Planner(self.lake)).drops):
            self.finish_erasures()
        return planner

    def _curation(self, source: str) -> Curation:
        if source not in self._curations:
            curation = Curation(self._workspace, self.planner.source(source))
            last = last_attempts(self.lake.catalog).get(("source", source))
            if not (last and (last.key, last.outcome) == (curation.plan.key, "done")):
                with located(self.lake, ("sources", source)):
                    curation.warm_up()
            self._curations[source] = curation
        return self._curations[source]

    def _assembly(self, dataset: str) -> Assembly:
        if dataset not in self._assemblies:
            plan, engine, tokenizer = self.planner.dataset(dataset), self._workspace.engine, self.tokenizer(dataset)
            for setting, stage in (("where", where_stage(plan, 0, tokenizer)), ("decontaminate", plan.decontamination)):
                with located(self.lake, ("datasets", dataset, setting)):
                    engine.run("loading", [WarmUp((stage,))] if stage else [])
            curations = [self._curation(source.name) for source in plan.inputs]
            self._assemblies[dataset] = Assembly(self._workspace, plan, curations, tokenizer)
        return self._assemblies[dataset]

    @contextmanager
    def _attempt(self, kind: Kind, name: str, key: str) -> Iterator[None]:
        if (kind, name, key) not in self._started:
            self._started.add((kind, name, key))
            record_attempt(self.lake.catalog, kind, name, key, "started")
        try:
            yield
        except journal.PendingErasureError:
            raise
        except Exception as error:
            message = str(error) if isinstance(error, LakeError) else f"An unexpected {type(error).__name__}."
            with suppress(LakeError):  # a full disk may be the very failure
                record_attempt(self.lake.catalog, kind, name, key, "failed", message)
            raise


def _check_not_empty(draft: Manifest) -> None:
    if not draft.documents:
        removed = add_counts(step.removed for step in draft.stages if step.name in LEDGER_STAGES)
        cause = (
            f"Most went as {next(iter(removed))}. Check its `where`, `sample` and `decontaminate` in lake.yaml."
            if removed
            else "What its sources held was erased, set aside or empty. Land another drop."
        )
        raise LakeError(f"No document is left for `{draft.dataset}`, so nothing was published. {cause}")
