"""A source with `from_dataset` at one moment: the version that it reads, and which of its drops stand for that."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from lake_core.base.drop import Drop
from lake_core.base.keys import cache_key
from lake_core.derivation.maker import Maker
from lake_core.derivation.rows import RowGroups
from lake_core.erasure.journal import erased_sources, erasures, lifted
from lake_core.lake import Lake, impatient
from lake_core.runtime.artifacts import Artifacts
from lake_core.runtime.parents import ParentShard
from lake_core.settings.model import LakeSettings, SourceSettings
from lake_format.errors import LakeError, SettingsError, UnknownVersionError
from lake_format.manifest import Manifest, Parent, Shard
from lake_format.published import Published
from lake_reader.location import find_published

_GROUPS_A_TASK = 8  # a row group has about 1 MB of tokens, or with no tokenizer 16 MB of text


class NoParentError(LakeError):
    """The version that a source reads is not there now."""


@dataclass(frozen=True)
class Unit:
    """What one drop is made from: a shard, or for groups the whole version."""

    content: str
    shards: Sequence[Shard]


@dataclass(frozen=True)
class Derivation:
    origin: str
    published: Published  # of the parent's lake
    lake: str | None  # its URL, if that is another lake
    parent: Manifest
    maker: Maker
    drops: tuple[Drop, ...]
    missing: tuple[Unit, ...]
    spare: tuple[Drop, ...]  # that the same settings made from what the parent no longer has

    @classmethod
    def of(
        cls, lake: Lake, name: str, settings: SourceSettings, drops: Sequence[Drop], artifacts: Artifacts
    ) -> tuple[Self, SourceSettings]:
        """With the source's settings, which take their `kind` from the parent unless they state one."""
        published, parent = _parent_of(lake, name, settings)
        settings = _with_kind(name, settings, _kinds_in(parent))
        if parent.modality != settings.modality:
            raise SettingsError(f"{parent.name} has `modality: {parent.modality}`. Set that on `{name}` too.")
        url = None if published.store.url() == lake.zones.published.url() else published.store.url()
        # What an erasure took out of its drops may land again once that is lifted, so they are then made anew.
        lifts = len(lifted(lake.history, [*erasures(lake.history)])) if any(drop.revision for drop in drops) else 0
        maker = Maker.of(name, settings, parent, artifacts, lifts)
        shards = [shard for shard in parent.shards if shard.documents]
        units = [Unit(shard.content, [shard]) for shard in shards]
        if maker.group_at is not None:
            units = [Unit(parent.fingerprint, shards)]
        # One that has lost a file is made again.
        own = [drop for drop in drops if drop.made_from and not drop.set_aside]
        wanted, spare = {unit.content for unit in units}, []
        found: dict[str, Drop] = {}
        for drop in own:
            made = drop.made_from
            if made and (made.key, made.lake, made.dataset) == (maker.key, url, parent.dataset):
                if made.content in wanted:
                    found.setdefault(made.content, drop)
                else:
                    spare.append(drop)
        missing = tuple(unit for unit in units if unit.content not in found)
        origin = lake.settings.origin(name)
        if any(drop.revision for drop in drops) and origin in erased_sources(lake.history):
            found, missing = {drop.name: drop for drop in drops[-1:]}, ()  # nothing more is made for it
        return cls(origin, published, url, parent, maker, tuple(found.values()), missing, tuple(spare)), settings

    @property
    def key(self) -> str:
        return cache_key(self.maker.key, self.lake, self.parent.name)

    @property
    def described(self) -> Parent:
        generated = self.maker.prompt.described() if self.maker.prompt else None
        return Parent(self.parent.name, self.parent.fingerprint, self.lake, generated)

    def pieces(self, unit: Unit) -> Iterator[RowGroups]:
        for shard in unit.shards:
            own, step = (
                ParentShard(self.published.store, self.parent.dataset, shard),
                _GROUPS_A_TASK if shard.tokens else 1,
            )
            yield from (RowGroups(own, range(at, min(at + step, shard.groups))) for at in range(0, shard.groups, step))


def before_its_parent(settings: LakeSettings, name: str) -> SourceSettings:
    """The source's settings, with the `kind` that lake.yaml lets one expect."""
    parent = settings.datasets.get(settings.parent_of(name) or "")
    kinds: set[str] = {settings.source(source).kind for source in parent.sources} if parent else set()
    return _with_kind(name, settings.source(name), kinds if len(kinds) == 1 else set())


def _parent_of(lake: Lake, name: str, settings: SourceSettings) -> tuple[Published, Manifest]:
    wanted, published = settings.from_dataset, lake.published
    assert wanted
    try:
        if wanted.lake:
            is_url = "://" in wanted.lake
            published = find_published(wanted.lake if is_url else lake.artifacts().locate(wanted.lake))
        quick = Published(impatient(published.store))
        parent = quick.live_manifest(quick.successor(wanted.ref))
    except UnknownVersionError as error:
        if not wanted.lake and wanted.ref.dataset in lake.settings.datasets and wanted.ref.number is None:
            approve = ", and approve it" if lake.settings.needs_review(wanted.ref.dataset) else ""
            raise NoParentError(
                f"`{name}` reads `{wanted.name}`. Run `lake build {wanted.name}` first{approve}."
            ) from None
        raise NoParentError(f"`{name}` reads `{wanted.name}`. {error}") from None
    except LakeError as error:
        raise NoParentError(f"`{name}` reads `{wanted.name}`. {error}") from None
    if parent.parts:
        parts = ", ".join(part.version for part in parent.parts)
        raise SettingsError(f"{parent.name} is a mix. Give each of its parts a source: {parts}.")
    return published, parent


def _kinds_in(parent: Manifest) -> set[str]:
    sources = parent.provenance["settings"]["sources"]
    return {sources[name]["kind"] for name in parent.counts["source"]}


def _with_kind(name: str, settings: SourceSettings, kinds: set[str]) -> SourceSettings:
    if "kind" in settings.model_fields_set or not kinds:
        return settings
    if "chat" in kinds and len(kinds) > 1:
        raise SettingsError(f"`{name}` reads both conversations and texts. Say with `kind` which it makes.")
    writes_prose = settings.generate and not settings.generate.columns and kinds == {"code"}
    return settings if writes_prose or len(kinds) > 1 else settings.model_copy(update={"kind": min(kinds)})
