"""What the lake knows about the data behind a model or a version. No erasure or withdrawal changes a figure."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from lake_core.base.tasks import Engine
from lake_core.erasure import journal
from lake_core.lake import Lake
from lake_core.lineage.trace import UnknownNameError, trace
from lake_core.publishing.domains import hash_of_domain, largest
from lake_core.publishing.mixes import data_manifests
from lake_core.publishing.recipe import SourceRecipe, read_recipe
from lake_core.reports.disclosure.distinct import count_documents, count_domains
from lake_core.runtime.statistics import add_counts
from lake_core.settings.about import About
from lake_core.settings.model import SourceSettings
from lake_format.errors import UsageError
from lake_format.manifest import Manifest, Parent
from lake_format.names import Ref, is_name
from lake_format.published import Published
from lake_format.storage import open_store

NAME_ERASED = "(name erased)"


@dataclass(frozen=True)
class Use:
    """One source in one version."""

    version: Manifest
    recipe: SourceRecipe
    settings: SourceSettings  # as it was built


@dataclass(frozen=True)
class UsedSource:
    name: str
    about: About  # lake.yaml's if that has one, and else as it was last built
    uses: Sequence[Use]
    documents: int
    tokens: int
    bytes: int

    @property
    def settings(self) -> SourceSettings:
        return self.uses[-1].settings

    @property
    def landed(self) -> tuple[str, str]:
        """The days of its first and last drop."""
        days = sorted(drop.landed[:10] for use in self.uses for drop in use.recipe.drops)
        return days[0], days[-1]


@dataclass(frozen=True)
class Erasure:
    id: str
    day: str
    records: int  # in the whole lake
    versions: Sequence[str]  # those of the disclosure that held any


@dataclass(frozen=True)
class Facts:
    subject: str
    versions: Sequence[Manifest]  # those with rows; a mix stands for its parts
    sources: Sequence[UsedSource]
    languages: Mapping[str, int]  # distinct documents
    licenses: Mapping[str, int]
    erasures: Sequence[Erasure]
    withdrawn: Mapping[str, str] = field(default_factory=dict)  # the day, by version
    parents: Sequence[str] = ()
    unknown_parents: Sequence[str] = ()  # that no run of this lake trained
    first_used: str | None = None


def removed_from(version: Manifest) -> dict[str, int]:
    return add_counts(stage.removed for stage in version.stages)


def counted_in(version: Manifest, stage: str) -> dict[str, int]:
    return add_counts(own.counts for own in version.stages if own.name == stage)


def gather(lake: Lake, engine: Engine, subject: str, run: str | None = None) -> Facts:
    """A name that is both a model's and a dataset's means the model."""
    try:
        traced = trace(lake, model=subject, run=run, most_files=0)
    except UnknownNameError:
        dataset = subject.partition("@")[0]
        if run or not (is_name(dataset) and lake.published.numbers(dataset)):
            raise
        manifest = lake.published.manifest(Ref.parse(subject))
        return _facts(lake, engine, manifest.name, data_manifests(lake.published, manifest))
    if traced["namesakes"]:
        runs = ", ".join(one["run"] for one in traced["namesakes"])
        raise UsageError(f"Several runs logged a model named `{subject}`. Choose one with --run: {runs}")
    read = [name for name in traced["versions"] if name not in traced["made_from"]]
    return _facts(
        lake,
        engine,
        subject,
        [one for one in map(lake.published.manifest, read) if not one.parts],
        parents=[name for name in traced["models"] if name != subject],
        unknown_parents=traced["outside"],
        first_used=min((record["started"][:10] for record in traced["records"]), default=None),
    )


def _facts(lake: Lake, engine: Engine, subject: str, versions: Sequence[Manifest], **of_model: Any) -> Facts:
    journal.check_finished(lake.history)
    uses: dict[str, list[Use]] = {}
    for version in sorted(versions, key=lambda one: one.created):
        for used in read_recipe(lake.zones.curated, version).sources:
            if version.counts["source"].get(used.name):
                uses.setdefault(used.name, []).append(Use(version, used, SourceSettings.recorded(used.settings)))
    counts, sources = count_documents(lake.workspace(engine), lake.zones, versions), []
    for name, own in uses.items():
        now = lake.settings.source(name).about
        sizes = (counts[kind][name] for kind in ("documents", "tokens", "bytes"))
        about = _with_making(lake, now if now.model_fields_set else own[-1].settings.about, own)
        sources.append(UsedSource(name, about, own, *sizes))
    notices = {one.name: lake.published.notice(one.dataset, one.number) for one in versions}
    return Facts(
        subject,
        versions,
        sorted(sources, key=lambda one: (-one.bytes, one.name)),
        add_counts([counts["language"]]),
        add_counts([counts["license"]]),
        list(_erasures(lake, versions)),
        {name: notice.withdrawn[:10] for name, notice in notices.items() if notice},
        **of_model,
    )


def _with_making(lake: Lake, about: About, uses: Sequence[Use]) -> About:
    """What a model wrote is synthetic, whatever lake.yaml says, and so is what was made from that."""
    parents = [source.parent for use in uses for source in use.version.sources if source.name == use.recipe.name]
    if not (made_from := [parent for parent in parents if parent]):
        return about
    versions = sorted({parent.version + (f" of {parent.lake}" if parent.lake else "") for parent in made_from})
    said = [about.description] if about.description else []
    said.append(f"Made from {', '.join(versions)}.")
    ancestors = list(_ancestors(lake.published, made_from))
    models = [(one.generated["model"], bool(one.generated["columns"])) for one in ancestors if one.generated]
    writers, judges = (sorted({model for model, is_judge in models if is_judge == kind}) for kind in (False, True))
    said += [f"Synthetic, generated by {', '.join(writers)}."] if writers else []
    said += [f"Labelled by {', '.join(judges)}."] if judges else []
    return about.model_copy(
        update={"description": " ".join(said), "obtained": "synthetic" if writers else about.obtained}
    )


def _ancestors(published: Published, parents: Sequence[Parent]) -> Iterator[Parent]:
    for parent in parents:
        yield parent
        home = Published(open_store(parent.lake)) if parent.lake else published
        yield from _ancestors(home, home.manifest(parent.version).parents)


def _metadata(lake: Lake, name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Of each erasure that has one of this name."""
    paths = {id: journal.metadata_path(id, name) for id in journal.erasures(lake.history)}
    lost = lake.history.given_up()
    for id, path in paths.items():
        if path not in lost and (lake.history.hashes([path]) or lake.zones.curated.exists(lake.zones.at(path)[1])):
            yield id, journal.read_metadata(lake.history, id, name)


def _erasures(lake: Lake, versions: Sequence[Manifest]) -> Iterator[Erasure]:
    for id, receipt in _metadata(lake, "receipt"):
        if held := [version.name for version in versions if version.name in receipt["held_by"]]:
            yield Erasure(id, receipt["finished"][:10], receipt["documents"], held)


def top_domains(lake: Lake, engine: Engine, sources: Sequence[UsedSource]) -> tuple[list[tuple[str, int]], int]:
    """The largest registered domains with their bytes of content, erased pages included; and how many there are."""
    uses = [use for source in sources for use in source.uses]
    left = count_domains(lake.workspace(engine), [chunk for use in uses for chunk in use.recipe.chunks()])
    names = {hash_of_domain(name): name for name in left}
    sizes = Counter({key: left[name] for key, name in names.items()})
    holders = [[use.version.name, use.recipe.name] for use in uses]
    for _, erased in _metadata(lake, "domains"):
        names |= {hash_of_domain(name): name for name in erased["names"]}
        for pages in erased["sizes"]:
            if any(holder in holders for holder in pages["held_by"]):
                sizes.update(pages["bytes"])
    return [(names.get(key, NAME_ERASED), sizes[key]) for key in largest(sizes)], len(sizes)
