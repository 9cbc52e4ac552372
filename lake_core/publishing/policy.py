"""Whether the policy lets a version be published, or withdrawn."""

import re
from collections.abc import Iterable, Iterator, Mapping

from lake_core.base.words import plural
from lake_core.catalog.versions import sources_in
from lake_core.history.log import NotAllowedError
from lake_core.lake import Lake
from lake_core.publishing.mixes import data_manifests
from lake_core.settings.model import LakeSettings, SourceSettings
from lake_format.manifest import Manifest
from lake_format.published import Published

NO_REGION = ""


def regions_by_source(manifest: Manifest) -> dict[str, list[str]]:
    """Of a dataset's version. A source that is made from another version has all of that one's."""
    recorded = manifest.provenance.get("regions", {})
    return {source.name: recorded.get(source.name, [NO_REGION]) for source, _ in sources_in(manifest)}


def regions_of(manifest: Manifest) -> set[str]:
    return {region for own in regions_by_source(manifest).values() for region in own}


def breaches(settings: LakeSettings, published: Published, manifest: Manifest) -> Iterator[str]:
    """What the version holds that `policy.datasets` does not allow it. Each follows "it holds"."""
    if (rules := settings.policy.datasets.get(manifest.dataset)) is None:
        return
    for part in data_manifests(published, manifest):
        within = f" in {part.name}" if manifest.parts else ""
        if rules.licenses:
            allowed = f"and the policy allows only {', '.join(rules.licenses)}"
            for name, count in part.counts.get("license", {}).items():
                if count and not _is_allowed(name, rules.licenses):
                    stated = [source.name for source, _ in sources_in(part) if source.license == name]
                    origin = f" (the licence of `{'`, `'.join(stated)}`)" if stated else ""
                    yield f"{plural(count, 'document')} under `{name}`{origin}{within}, {allowed}"
            for source in part.sources:
                is_table = any(table.source == source.name and table.rows for table in part.labels)
                if is_table and not _is_allowed(source.license, rules.licenses):
                    yield f"the labels of `{source.name}` under `{source.license}`{within}, {allowed}"
        for name, regions in regions_by_source(part).items() if rules.regions else ():
            for region in set(regions).difference(rules.regions or ()):
                whose = f"of the region `{region}`" if region else "with no `region`"
                yield f"data {whose} from `{name}`{within}, and the policy allows only {', '.join(rules.regions or ())}"


def check_allowed(settings: LakeSettings, published: Published, draft: Manifest) -> None:
    for breach in breaches(settings, published, draft):
        raise NotAllowedError(
            f"`{draft.dataset}` was not published: it would hold {breach}. Leave that data out, or have an admin "
            f"change `policy.datasets.{draft.dataset}`."
        )


def check_screening(settings: LakeSettings, dataset: str, sources: Mapping[str, SourceSettings]) -> None:
    """The sources as they were built, against the policy as it is now."""
    for name, source in sources.items():
        for key, demand in settings.policy.shortfalls(source.pii, source.opt_outs):
            raise NotAllowedError(
                f"`{dataset}` was not published: the policy asks of `{name}` {demand}. "
                f"Set `sources.{name}.{key}` so, and build again."
            )


def check_may_withdraw(lake: Lake, going: Iterable[Manifest]) -> None:
    protected = lake.settings_in_force().policy.protected
    for manifest in going:
        if manifest.dataset in protected:
            lake.history.require_admin(f"withdraw {manifest.name} or what it is made from, since it is protected")


def _is_allowed(expression: str, allowed: Iterable[str]) -> bool:
    """As in SPDX, case does not count, AND needs every licence, and OR any."""
    names = {name.lower() for name in allowed}
    if expression.lower() in names:
        return True
    if "(" not in expression:
        return any(names.issuperset(choice.lower().split(" and ")) for choice in expression.split(" OR "))
    # Brackets come from documents that were made from several others, and go round each choice.
    terms = [re.fullmatch(r"\(([^()]*)\)|([^()]*)", term) for term in expression.split(" AND ")]
    return all(term and _is_allowed(term[1] or term[2] or "", names) for term in terms)
