"""Mixes: numbered versions that name other versions and copy nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from lake_core.base import clock
from lake_core.runtime.figures import add_counts
from lake_format.errors import LakeError, SettingsError, UnknownVersionError, WithdrawnError
from lake_format.fingerprint import mix_fingerprint
from lake_format.manifest import Manifest, MixPart, SourceInfo
from lake_format.names import Ref
from lake_format.published import Published


class UnpublishedPartError(LakeError):
    """A mix names a version that does not exist yet."""


def resolve_parts(published: Published, weights: Mapping[str, float]) -> list[tuple[Manifest, float]]:
    """The live version that each name means now. One that an erasure replaced stands for its successor."""
    parts = []
    for text, weight in weights.items():
        ref = published.successor(Ref.parse(text))
        try:
            parts.append((published.live_manifest(ref), weight))
        except UnknownVersionError as error:
            raise UnpublishedPartError(str(error)) from None
        except WithdrawnError as error:
            raise WithdrawnError(f"{error} Name another version for it under `mixes` in lake.yaml.") from None
    return parts


def draft_mix(name: str, parts: Sequence[tuple[Manifest, float]]) -> Manifest:
    manifests, total = [manifest for manifest, _ in parts], sum(weight for _, weight in parts)
    _check(manifests)
    listed = tuple(MixPart(manifest.name, manifest.fingerprint, weight / total) for manifest, weight in parts)
    sources: dict[str, SourceInfo] = {}
    for source in (source for manifest in manifests for source in manifest.sources):
        earlier = sources.get(source.name, source).drops
        sources[source.name] = replace(source, drops=tuple(dict.fromkeys((*earlier, *source.drops))))
    return Manifest(
        dataset=name,
        number=0,
        position=0,
        created=clock.now(),
        fingerprint=mix_fingerprint(listed),
        modality=manifests[0].modality,
        tokenizer=manifests[0].tokenizer,
        documents=sum(manifest.documents for manifest in manifests),
        tokens=sum(manifest.tokens for manifest in manifests),
        bytes=sum(manifest.bytes for manifest in manifests),
        parts=listed,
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
    for at, part in enumerate(manifests):
        if part.parts:
            raise SettingsError(f"{part.name} is a mix, and a mix cannot hold one. List its parts instead.")
        if part.name in [other.name for other in manifests[:at]]:
            raise SettingsError(f"{part.name} is named twice. Give it one weight.")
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
