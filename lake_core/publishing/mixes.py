"""Mixes: numbered versions that name other versions and copy nothing."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from lake_core.base import clock
from lake_core.runtime.statistics import add_counts
from lake_core.settings.mixes import MixSettings
from lake_format.errors import LakeError, SettingsError, UnknownVersionError, WithdrawnError
from lake_format.fingerprint import mix_fingerprint
from lake_format.manifest import ORDER, Continuation, Manifest, MixPart, Phase, SourceInfo
from lake_format.names import Ref
from lake_format.published import Published


class UnpublishedPartError(LakeError):
    """A mix names a version that does not exist yet."""

    def __init__(self, message: str, dataset: str = "") -> None:
        super().__init__(message)
        self.dataset = dataset


@dataclass(frozen=True)
class Blend:
    """All that a mix's batches depend on."""

    parts: Sequence[Manifest]  # in the order in which they are first read
    weights: Sequence[float]  # each one's share of all the tokens
    phases: tuple[Phase, ...] = ()
    continues: Continuation | None = None

    @classmethod
    def of_phases(cls, parts: Sequence[Manifest], phases: Sequence[Phase], continues: Continuation | None) -> "Blend":
        """A phase's weights may stop short of the parts that come later."""
        whole = tuple(Phase(one.tokens, [*one.weights, *[0.0] * (len(parts) - len(one.weights))]) for one in phases)
        tokens = [sum(one.tokens * one.weights[at] for one in whole) for at in range(len(parts))]
        return cls(parts, _shares(tokens), whole, continues)

    def without(self, gone: Collection[int]) -> "Blend":
        """Less the parts at these places. It has another order, so it continues nothing."""
        left = [at for at in range(len(self.parts)) if at not in gone]
        parts = [self.parts[at] for at in left]
        if not self.phases:
            return Blend(parts, _shares([self.weights[at] for at in left]))
        weighted = ((one.tokens, [one.weights[at] for at in left]) for one in self.phases)
        return Blend.of_phases(parts, [Phase(tokens, _shares(own)) for tokens, own in weighted if any(own)], None)


def live_part(published: Published, name: str) -> Manifest:
    """The live version that a name means now. One that an erasure replaced stands for its successor."""
    try:
        return published.live_manifest(published.successor(Ref.parse(name)))
    except UnknownVersionError as error:
        raise UnpublishedPartError(str(error), Ref.parse(name).dataset) from None
    except WithdrawnError as error:
        raise WithdrawnError(f"{error} Name another version for it under `mixes` in lake.yaml.") from None


def resolve_parts(published: Published, mix: MixSettings) -> dict[str, Manifest]:
    return {name: live_part(published, name) for name in mix.parts}


def blend_of(mix: MixSettings, resolved: Mapping[str, Manifest], before: Blend | None = None) -> Blend:
    """`before` is what the run that it continues has read."""
    parts = {one.name: one for one in (*(before.parts if before else ()), *resolved.values())}

    def shares(weights: Mapping[str, float]) -> list[float]:
        own: dict[str, float] = {}
        for name, weight in weights.items():
            if resolved[name].name in own:
                raise SettingsError(f"{resolved[name].name} is named twice. Give it one weight.")
            own[resolved[name].name] = weight
        return _shares([own.get(name, 0.0) for name in parts])

    if mix.weights:
        return Blend(list(parts.values()), shares(mix.weights))
    phases = [*(before.phases if before else ()), *(Phase(one.tokens, shares(one.weights)) for one in mix.phases)]
    return Blend.of_phases(list(parts.values()), phases, before.continues if before else None)


def _shares(weights: Sequence[float]) -> list[float]:
    return [weight / sum(weights) for weight in weights]


def draft_mix(name: str, blend: Blend) -> Manifest:
    manifests = blend.parts
    _check(manifests)
    listed = tuple(MixPart(one.name, one.fingerprint, w) for one, w in zip(manifests, blend.weights, strict=True))
    sources: dict[str, SourceInfo] = {}
    for source in (source for manifest in manifests for source in manifest.sources):
        earlier = sources.get(source.name, source).drops
        sources[source.name] = replace(source, drops=tuple(dict.fromkeys((*earlier, *source.drops))))
    return Manifest(
        dataset=name,
        number=0,
        position=0,
        created=clock.now(),
        fingerprint=mix_fingerprint(listed, blend.phases, blend.continues),
        modality=manifests[0].modality,
        tokenizer=manifests[0].tokenizer,
        documents=sum(manifest.documents for manifest in manifests),
        tokens=sum(manifest.tokens for manifest in manifests),
        bytes=sum(manifest.bytes for manifest in manifests),
        order=ORDER,
        parts=listed,
        phases=blend.phases,
        continues=blend.continues,
        columns=_columns(manifests),
        sources=tuple(sources.values()),
        counts={key: add_counts(m.counts.get(key, {}) for m in manifests) for key in manifests[0].counts},
    )


def _columns(manifests: Sequence[Manifest]) -> dict[str, str]:
    columns: dict[str, str] = {}
    labels = {name for part in manifests for table in part.labels for name in table.columns}
    for part in manifests:
        for name, kind in part.columns.items():
            if columns.setdefault(name, kind) != kind or name in labels:
                raise SettingsError(
                    f"`{name}` is another kind of column in {part.name} than in another part. Rename one."
                )
    return dict(sorted(columns.items()))


def _check(manifests: Sequence[Manifest]) -> None:
    first = manifests[0]
    for part in manifests:
        if part.parts:
            raise SettingsError(f"{part.name} is a mix, and a mix cannot hold one. List its parts instead.")
        if part.tokenizer is None or first.tokenizer is None:
            raise SettingsError(f"{part.name} has no tokens, and weights are shares of tokens. Give it a tokenizer.")
        if replace(part.tokenizer, name="") != replace(first.tokenizer, name=""):
            raise SettingsError(
                f"{first.name} and {part.name} have different tokenizers (`{first.tokenizer.name}` and "
                f"`{part.tokenizer.name}`), or different begin or end tokens. Build both with the same one."
            )
        if part.modality != first.modality:
            raise SettingsError(f"{first.name} holds {first.modality} and {part.name} {part.modality}. Mix one kind.")


def data_manifests(published: Published, manifest: Manifest) -> list[Manifest]:
    """The version itself, or a mix's parts."""
    return [published.manifest(part.version) for part in manifest.parts] or [manifest]
