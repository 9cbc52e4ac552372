"""`lake build`: which runs are needed, in which order, and what came of them."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property, partial
from importlib import import_module
from typing import TYPE_CHECKING

from lake_core.base.progress import log
from lake_core.base.tasks import Engine
from lake_core.lake import Lake
from lake_core.landing.inbox import complete_arrivals, look, wait_until_settled
from lake_core.landing.kafka import topic_sources
from lake_core.lineage.run_reports import catch_up
from lake_core.pipeline.build import Build
from lake_core.pipeline.plan import Plan, Status, check_names
from lake_core.pipeline.specs import SourceSpec
from lake_core.pipeline.warm_up import preload
from lake_core.publishing.candidates import Candidate, candidate_numbered
from lake_core.publishing.commit import finish_publishing
from lake_core.team.applying import apply_settings
from lake_format.errors import LakeError
from lake_format.manifest import Manifest

if TYPE_CHECKING:
    from lake_app.runs import Runs

# Slow to import, and needed only when a build ends.
_LATE_MODULES = ("lake_core.publishing.iceberg.tables", "lake_core.events.transports")


@dataclass
class Outcome:
    versions: list[tuple[Manifest, bool]] = field(default_factory=list)  # each with whether it is new
    candidates: list[tuple[Candidate, bool]] = field(default_factory=list)  # the same, in place of a version
    failures: list[LakeError] = field(default_factory=list)


def build_lake(lake: Lake, engine: Engine, names: Sequence[str] = ()) -> Outcome:
    """Bring the named datasets and mixes up to date, or all. One that fails does not hold up those apart from it."""
    applied = apply_settings(lake)
    check_names(lake.settings, names)
    if applied.changed is not None and not lake.is_alone(applied.record):
        log.info(str(applied))
    with ExitStack() as stack:
        outcome = _Builder(stack, stack.enter_context(Build(lake, engine)), engine, names).run()
    catch_up(lake)
    return outcome


class _Builder:
    def __init__(self, stack: ExitStack, build: Build, engine: Engine, names: Sequence[str]) -> None:
        self._stack, self._build, self._engine, self._lake, self._named = stack, build, engine, build.lake, names
        self._datasets = [name for name in self._lake.settings.datasets if name in names or not names]
        self._mixes = [name for name in self._lake.settings.mixes if name in names or not names]
        self._outcome = Outcome()
        self._waiting: list[str] = []
        self._failed: dict[str, bool] = {}  # by each source that has been tried
        self._preload = partial(preload, (), None)

    @cached_property
    def _runs(self) -> "Runs":
        """A build with nothing to do never gets here, and so never pays for importing Dagster."""
        self._engine.start(self._preload)
        from lake_app.runs import Runs

        for module in _LATE_MODULES:
            self._engine.when_idle(partial(import_module, module))
        return self._stack.enter_context(Runs(self._build))

    @cached_property
    def _plan(self) -> Plan:
        """Made again after each step that may have changed the lake."""
        return Plan(self._lake)

    def run(self) -> Outcome:
        self._land()
        stale, due = self._plan.due(self._named)
        stages = {stage.name: stage for spec in stale for stage in spec.chain.stages}
        is_local = due and not self._engine.is_cluster  # a cluster may not have the tokenizer's files
        tokenizer = (self._lake.settings.datasets[due[0]].tokenizer, self._lake.artifacts()) if is_local else None
        self._preload = partial(preload, tuple(stages.values()), tokenizer)
        for generation in self._lake.settings.generations():
            if datasets := [name for name in generation if name in self._datasets]:
                self._build_generation(datasets)
        if not self._named:  # the sources that no dataset has
            self._curate(self._plan.due()[0])
        for name in self._mixes:
            self._publish(name, Plan.mix)
        self._report_waiting(bool(self._plan.specs.drops))
        return self._outcome

    def _build_generation(self, datasets: Sequence[str]) -> None:
        """The versions that their sources read have been built."""
        stale, due = self._plan.due(datasets)
        for name in due:
            self._runs.check(name)
        self._curate(stale)
        for name in datasets:
            if broken := [source for source in self._plan.specs.inputs_of(name) if self._failed.get(source)]:
                self._outcome.failures.append(LakeError(f"No version of `{name}`, since `{min(broken)}` failed."))
            else:
                self._publish(name, Plan.dataset)

    def _curate(self, stale: Sequence[SourceSpec]) -> None:
        names = [spec.name for spec in stale if spec.name not in self._failed]
        for name in names:
            self._failed[name] = not self._try(self._runs.curate, name)
        for name in names:
            self._warn(self._plan.source(name))

    def _land(self) -> None:
        wait_until_settled(self._lake.zones.inbox, self._lake.settings)
        arriving = {arrival.source for arrival in complete_arrivals(self._lake.zones.inbox, self._lake.settings)}
        for source in sorted(arriving.union(topic_sources(self._lake.settings))):
            self._try(self._build.land, source)
        for problem in look(self._lake.zones.inbox, self._lake.settings).problems:
            log.warning(problem)

    def _publish(self, name: str, status_of: Callable[[Plan, str], Status]) -> None:
        published, status = self._lake.published, status_of(self._plan, name)
        finish_publishing(self._lake, name)
        before, earlier = published.numbers(name), candidate_numbered(self._lake.history, name)
        if status.state == "waiting":
            self._waiting.append(f"`{name}` cannot be built yet. {status.message}")
        elif status.state == "erased":
            log.warning("`%s` is not built. %s", name, status.message)
        elif status.state == "current" or self._try(self._runs.publish, name):
            self._warn(status := status_of(self._plan, name))
            candidate, numbers = candidate_numbered(self._lake.history, name), published.numbers(name)
            is_rejected = candidate and candidate.state == "rejected" and candidate.fate in status.message
            if candidate and (candidate.state == "waiting" or is_rejected):
                self._outcome.candidates.append((candidate, candidate != earlier))
            elif numbers:
                manifest = published.latest(name) or published.manifest(f"{name}@{numbers[-1]}")
                self._outcome.versions.append((manifest, manifest.number not in before))

    def _report_waiting(self, has_drops: bool) -> None:
        """A dataset that waits for its first drop is a failure only if it was asked for, or nothing else was built."""
        for message in self._waiting:
            if self._named or (has_drops and not (self._outcome.versions or self._outcome.candidates)):
                self._outcome.failures.append(LakeError(message))
            else:
                log.warning(message)

    def _warn(self, status: Status) -> None:
        if status.state == "current":
            for line in status.message.splitlines():
                log.warning(line)

    def _try(self, step: Callable[[str], object], name: str) -> bool:
        try:
            step(name)
        except LakeError as error:
            self._outcome.failures.append(error)
            return False
        finally:
            self.__dict__.pop("_plan", None)
        return True
