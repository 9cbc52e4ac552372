"""Which changes of the settings need an admin, and which the policy refuses from anyone."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from lake_core.history.settings import Files
from lake_core.settings.document import Document
from lake_core.settings.model import LakeSettings, SourceSettings
from lake_core.settings.shared import comparable
from lake_format.names import Ref, did_you_mean

_LABELS = ("license", "license_field", "region")


@dataclass(frozen=True)
class Settings:
    settings: LakeSettings
    files: Files
    landed: Collection[str]  # the sources that have drops

    def behind(self, name: str) -> dict[str, Any]:
        """All the settings that decide the next version of a dataset or a mix, by their keys."""
        found: dict[str, Any] = {}
        self._add_version(name, found)
        return found

    def _add_version(self, name: str, found: dict[str, Any]) -> None:
        settings = self.settings
        if name in settings.mixes:
            self._add(f"mixes.{name}", settings.mixes[name], found)
            parents = [Ref.parse(part) for part in settings.mixes[name].parts]
        elif name in settings.datasets and f"datasets.{name}" not in found:
            self._add(f"datasets.{name}", settings.datasets[name], found)
            matching = settings.sources_of(name, {*self.landed, *settings.sources})  # a drop may land at any time
            sources = [*matching, *(one.source for one in settings.datasets[name].labels)]
            for source in sources:
                self._add(f"sources.{source}", settings.source(source), found)
            wanted = (settings.source(source).from_dataset for source in sources)
            parents = [one.ref for one in wanted if one and not one.lake]
        else:
            return
        for parent in parents:
            if parent.number is None:
                self._add_version(parent.dataset, found)

    def _add(self, key: str, section: Any, found: dict[str, Any]) -> None:
        values = section.model_dump(mode="json")
        found[key] = comparable(values, tuple(key.split("."))), self.files.get(key)


def affected(before: Settings | None, after: Settings) -> list[str]:
    """The datasets and mixes whose next version may differ."""
    names = [*after.settings.datasets, *after.settings.mixes]
    return [name for name in names if before is None or before.behind(name) != after.behind(name)]


def needing_an_admin(before: Settings, after: Settings) -> Iterator[str]:
    """Each follows "Only an admin can"."""
    old, new = before.settings, after.settings
    if old.policy != new.policy or before.files.get("policy") != after.files.get("policy"):
        yield "change `policy`, or a file that it names"
    if old.region != new.region:
        yield "change the lake's `region`"
    for name in old.policy.protected:
        then, now = before.behind(name), after.behind(name)
        for key in dict.fromkeys([*then, *now]):
            if then.get(key) != now.get(key):
                yield f"change `{key}` or its files, since `{name}` is protected"
    if old.policy.protected and old.retention != new.retention:
        yield "change `retention`, since it withdraws versions of protected datasets"
    for name in (*old.datasets, *old.mixes):
        if old.needs_review(name) and not new.needs_review(name):
            yield f"take `review: required` from `{name}`"
    yield from _relabellings(before, after)


def _relabellings(before: Settings, after: Settings) -> Iterator[str]:
    """Data that has landed under one licence or region must not come to pass for another, also under a new name."""
    old, new = before.settings, after.settings
    limits_licenses = any(rules.licenses for rules in old.policy.datasets.values())
    limits_regions = any(rules.regions for rules in old.policy.datasets.values())
    for name in dict.fromkeys([*old.sources, *new.sources]):
        origin = new.origin(name)
        is_as_before = name in old.sources and old.origin(name) == origin
        then, now = old.source(name if is_as_before else origin), new.source(name)
        for key in _LABELS if origin in before.landed else ():
            is_fixed = (
                (then.region or limits_regions) if key == "region" else (limits_licenses and _states_a_license(then))
            )
            if is_fixed and getattr(then, key) != getattr(now, key):
                how = f"as `sources.{name}` does" if name in new.sources else f"as taking out `sources.{name}` does"
                yield f"give the data of `{origin}` another `{key}`, {how}"


def _states_a_license(source: SourceSettings) -> bool:
    return source.license != SourceSettings.model_fields["license"].default or bool(source.license_field)


def check_policy(own: Settings, document: Document, published: Collection[str]) -> None:
    """Raise if the settings break their own policy. `published` are the names that have versions."""
    settings = own.settings
    known = {*settings.datasets, *settings.mixes, *published}
    for key in ("protected", "datasets"):
        for name in getattr(settings.policy, key):
            if name not in known:
                raise document.error(("policy", key, name), f"there is no dataset `{name}`.{did_you_mean(name, known)}")
    for name in dict.fromkeys([*settings.sources, *own.landed]):
        source = settings.source(name)
        for key, demand in settings.policy.shortfalls(source.pii, source.opt_outs):
            fix = f"Set `sources.{name}.{key}` so, or have an admin change `policy`."
            raise document.error(("sources", name, key), f"the policy asks of `{name}` {demand}. {fix}")
