"""What the lake knows about the data behind a model or a version."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import pyarrow.compute as pc
import tldextract

from lake_core.base.parallel import batched
from lake_core.base.tasks import Engine
from lake_core.erasure.selectors import split_url
from lake_core.lake import Lake
from lake_core.lineage.trace import UnknownNameError, trace
from lake_core.publishing.mixes import data_manifests
from lake_core.publishing.recipe import read_recipe
from lake_core.runtime.figures import add_counts
from lake_core.runtime.units import Unit, read_top
from lake_core.settings.model import SourceSettings
from lake_format.errors import UsageError
from lake_format.manifest import Manifest, summands
from lake_format.names import Ref, is_name
from lake_format.storage import Store

_UNITS_A_TASK = 64


@dataclass(frozen=True)
class UsedSource:
    name: str
    settings: SourceSettings  # as it was built, but for `about`, which is lake.yaml's if that has one
    documents: int
    tokens: int
    bytes: int
    landed: tuple[str, str]  # the days of its first and last drop
    version: Manifest  # the one that has most of it


@dataclass(frozen=True)
class Facts:
    subject: str
    versions: Sequence[Manifest]  # those with rows; a mix stands for its parts
    sources: Sequence[UsedSource]
    parents: Sequence[str] = ()
    unknown_parents: Sequence[str] = ()  # that no run of this lake trained
    first_used: str | None = None

    def counted(self, kind: str) -> dict[str, int]:
        """Documents by language or licence, in the versions that have most of each source."""
        return add_counts(one.counts.get(kind, {}) for one in self._main)

    def stage_counts(self, stage: str) -> dict[str, int]:
        return add_counts(own.counts for one in self._main for own in one.stages if own.name == stage)

    @property
    def removed(self) -> dict[str, int]:
        return add_counts(own.removed for one in self._main for own in one.stages)

    @property
    def _main(self) -> list[Manifest]:
        return list({source.version.name: source.version for source in self.sources}.values())


def gather(lake: Lake, subject: str, run: str | None = None) -> Facts:
    """A name that is both a model's and a dataset's means the model."""
    try:
        traced = trace(lake, model=subject, run=run, most_files=0)
    except UnknownNameError:
        dataset = subject.partition("@")[0]
        if run or not (is_name(dataset) and lake.published.numbers(dataset)):
            raise
        manifest = lake.published.manifest(Ref.parse(subject))
        versions = data_manifests(lake.published, manifest)
        return Facts(manifest.name, versions, _sources(lake, versions))
    if traced["namesakes"]:
        runs = ", ".join(one["run"] for one in traced["namesakes"])
        raise UsageError(f"Several runs logged a model named `{subject}`. Choose one with --run: {runs}")
    versions = [one for one in map(lake.published.manifest, traced["versions"]) if not one.parts]
    logged = {model["name"] for record in traced["records"] for model in record["models"]}
    return Facts(
        subject,
        versions,
        _sources(lake, versions),
        [name for name in traced["models"] if name != subject],
        [name for name in traced["models"] if name not in logged],
        min((record["started"][:10] for record in traced["records"]), default=None),
    )


def _sources(lake: Lake, versions: Sequence[Manifest]) -> list[UsedSource]:
    """Versions share documents, so a source counts once, with the most that any of them has of it."""
    found: dict[str, UsedSource] = {}
    for version in versions:
        for used in read_recipe(lake.zones.curated, version).sources:
            own = [one for one in summands(version.shards) if one.source == used.name]
            documents, tokens, size = (sum(getattr(one, n) for one in own) for n in ("documents", "tokens", "bytes"))
            if documents > (found[used.name].documents if used.name in found else 0):
                settings, now = SourceSettings.recorded(used.settings), lake.settings.source(used.name).about
                settings = settings.model_copy(update={"about": now} if now.model_fields_set else {})
                days = sorted(drop.landed[:10] for drop in used.drops)
                found[used.name] = UsedSource(
                    used.name, settings, documents, tokens, size, (days[0], days[-1]), version
                )
    return sorted(found.values(), key=lambda one: (-one.bytes, one.name))


def domain_sizes(curated: Store, engine: Engine, sources: Sequence[UsedSource]) -> Mapping[str, int]:
    """The bytes of kept content from each registered domain, the largest first."""
    units = (
        unit
        for source in sources
        for used in read_recipe(curated, source.version).sources
        if used.name == source.name
        for unit in used.units()
    )
    return add_counts(
        engine.run("counting domains", [_Domains(curated, some) for some in batched(units, _UNITS_A_TASK)])
    )


@dataclass(frozen=True)
class _Domains:
    store: Store
    ledgers: Sequence[Unit]

    def __str__(self) -> str:
        return f"the domains of {self.ledgers[0]}"

    def run(self) -> Counter[str]:
        sizes, split = Counter[str](), cache(tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None))
        for unit in self.ledgers:
            rows = read_top(self.store, unit, ["reason", "url", "size"])
            rows = rows.filter(pc.and_(rows["reason"].is_null(), rows["url"].is_valid()))
            for url, size in zip(rows["url"].to_pylist(), rows["size"].to_pylist(), strict=True):
                host = split_url(url)[0]
                sizes[split(host).top_domain_under_public_suffix or host] += size
        return sizes
