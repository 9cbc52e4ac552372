"""A build: one view of the lake, which the steps of a run share."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import Self

from lake_core.base.tasks import Engine
from lake_core.derivation.derive import derive
from lake_core.derivation.splits import check_splits
from lake_core.erasure import journal
from lake_core.erasure.guard import is_clear
from lake_core.erasure.journal import with_tombstones
from lake_core.erasure.upstream import announce, follow_erasures, show_followed
from lake_core.lake import Lake
from lake_core.landing.arrivals import land_arrivals
from lake_core.pipeline.attempts import Attempts
from lake_core.pipeline.executor import DatasetExecutor, SourceExecutor
from lake_core.pipeline.specs import Specs
from lake_core.pipeline.warm_up import warm_up
from lake_core.publishing.policy import check_screening
from lake_core.publishing.staging import workspace_for
from lake_core.publishing.withdrawal import remove_withdrawn_data
from lake_format.errors import LakeError


class Build:
    """It works from the drops that had landed at its first stage.

    While one is open nothing is erased or freed, except when it lets go of the lake to delete files itself.
    """

    def __init__(self, lake: Lake, engine: Engine) -> None:
        self.lake, self.attempts, self._workspace = lake, Attempts(lake.catalog), lake.workspace(engine)
        self.engine = engine
        self._sources: dict[str, SourceExecutor] = {}
        self._datasets: dict[str, DatasetExecutor] = {}
        self._warm: set[str] = set()
        self._announced: set[str] = set()
        self._held = ExitStack()
        self._holding = False

    def __enter__(self) -> Self:
        self.lake.prepare()
        with ExitStack() as on_failure:
            on_failure.callback(self._held.close)
            self._hold()
            if follow_erasures(self.lake, self.engine):
                self.finish_erasures()
            self._cleared_specs()
            show_followed(self.lake)
            on_failure.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    @cached_property
    def specs(self) -> Specs:
        return self._cleared_specs()

    def land(self, source: str) -> None:
        self.give_way()
        if self.lake.settings.source(source).from_dataset:
            self.derive([source])
            return
        try:
            landed = land_arrivals(self.lake, self.lake.settings.origin(source), self.engine)
        except LakeError:
            with self.attempts.of("source", source, self.specs.source(source).key):
                raise  # so that `lake status` tells of it
        if landed:
            self._forget_specs()
            self._cleared_specs()

    def derive(self, sources: Iterable[str]) -> None:
        """Make the drops that these sources lack for the versions that they read."""
        for name in sources:
            while self.lake.settings.source(name).from_dataset and not self._derive(name):
                self._forget_specs()
                self.give_way()

    def _derive(self, name: str) -> bool:
        """True if there was nothing to do."""
        spec = self.specs.source(name)
        if not spec.derivation or self.attempts.is_done("source", name, spec.key):
            return True
        with suppress(journal.PendingErasureError), self.attempts.of("source", name, spec.key):
            if spec.derivation.lake and spec.derivation.key not in self._announced:
                announce(self.lake, spec.derivation.published, spec.derivation.parent)
                self._announced.add(spec.derivation.key)
            if not spec.lacks_drops:
                return True
            # A second build waits here, and then finds the work done and paid for.
            with self.lake.history.turn(f"making the drops of {spec.origin}"):
                derivation = Specs(self.lake).source(name).derivation
                if derivation and derivation.key == spec.derivation.key:
                    with self.lake.document.located(("sources", name)):
                        derive(self.lake, self.engine, derivation)
        return False

    def published(self, dataset: str) -> None:
        """The sources that read it go on from its new version."""
        if dataset in map(self.lake.settings.parent_of, self.lake.settings.sources):
            self._forget_specs()

    def source(self, name: str) -> SourceExecutor:
        if name not in self._sources:
            self._sources[name] = SourceExecutor(self._workspace, self.specs.source(name))
        return self._sources[name]

    def warm_up(self, source: str) -> None:
        """It raises at once if a model cannot be used."""
        spec = self.specs.source(source)
        if spec.key not in self._warm and not self.attempts.is_done("source", source, spec.key):
            with self.lake.document.located(("sources", source)):
                warm_up(self.engine, spec.chain.stages)
        self._warm.add(spec.key)

    def dataset(self, name: str) -> DatasetExecutor:
        """It raises at once if its condition, tokenizer, eval sets or its sources' models cannot be used."""
        if name not in self._datasets:
            spec = self.specs.runnable(name)
            for stage in (next(iter(own.values())) for own in spec.stages.values()):
                with self.lake.document.located(("datasets", name, stage.setting_behind(""))):
                    warm_up(self.engine, [stage])
            with self.lake.document.located(("datasets", name, "sources")):
                origins = [source.origin for source in spec.sources if not source.derivation]
                check_splits(self.lake.published, name, spec.settings, origins, spec.parents)
            check_screening(self.lake.settings, name, {source.name: source.settings for source in spec.inputs})
            for source in spec.inputs:
                self.warm_up(source.name)
            workspace = workspace_for(self.lake, self._workspace, name)
            self._datasets[name] = DatasetExecutor(workspace, spec, [self.source(one.name) for one in spec.inputs])
        return self._datasets[name]

    def finish_erasures(self) -> None:
        """Carry out the pending erasures. This waits for other builds, and needs no open build of its own."""
        from lake_core.erasure.steps import carry_out  # it loads the parsers

        with self._letting_go():
            carry_out(self.lake, self.engine)

    def remove_withdrawn_data(self) -> None:
        """After it has written the shards of a withdrawn version again."""
        with self._letting_go():
            remove_withdrawn_data(self.lake)

    @contextmanager
    def _letting_go(self) -> Iterator[None]:
        held = self._holding
        self._held.close()
        self._forget_specs()
        try:
            yield
        finally:
            if held:
                self._hold()

    def give_way(self) -> None:
        """Between steps, so that an erasure need not wait for the end of a long build."""
        if journal.pending(self.lake.history):
            self.finish_erasures()

    def _hold(self) -> None:
        self._held.enter_context(self.lake.in_use())
        self._held.callback(setattr, self, "_holding", False)
        self._holding = True

    def _forget_specs(self) -> None:
        self.__dict__.pop("specs", None)
        self._sources, self._datasets = {}, {}

    def _cleared_specs(self) -> Specs:
        """One whose drops hold nothing that an erasure has taken out, or is about to."""
        while True:
            specs = Specs(self.lake)
            if not is_clear(self.lake, self.engine, specs.drops):
                self.finish_erasures()
            elif not with_tombstones(self.lake.history) or specs.drops == self.lake.history.drops():
                return specs  # else the check has held records back
