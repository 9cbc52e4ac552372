"""The summary of training content under Article 53(1)(d) of the EU's AI Act, in the order of its template."""

from collections.abc import Iterator, Sequence

from lake_core.base.markdown import as_table, as_text
from lake_core.reports.disclosure.facts import Facts, UsedSource, counted_in, removed_from
from lake_core.reports.disclosure.wording import (
    OPEN,
    answer,
    by_source,
    by_version,
    item,
    listed,
    not_screened,
    opening,
    periods,
)
from lake_format.manifest import Manifest

_CLASSES = {
    "public_dataset": "Publicly available datasets",
    "third_party": "Private datasets from third parties",
    "own_crawl": "Data crawled by or for the provider",
    "user_data": "Users' data",
    "synthetic": "Synthetic data",
    "other": "Other sources",
}
_LARGE_SHARE = 0.03


def eu_summary(facts: Facts, top: Sequence[tuple[str, int]], domains: int) -> str:
    """`top` are the largest of the `domains` that were crawled, with their bytes."""
    blocks = [
        *opening("Summary of training content", facts),
        *_general(facts),
        *_sources(facts, top, domains),
        *_handling(facts),
    ]
    return "\n\n".join(blocks) + "\n"


def _general(facts: Facts) -> Iterator[str]:
    yield "## 1. General information"
    ends = [source.about.collected_until for source in facts.sources]
    yield "\n".join(
        [
            item("Provider and contact", None),
            item("Date of placing on the Union market", None),
            item("Models that it was trained from", ", ".join(facts.parents) or "none on record"),
            item("Latest date of collection", None if None in ends else max(filter(None, ends), default=None)),
            item("Languages, in documents", listed(facts.languages)),
            item("Licences, in documents", listed(facts.licenses)),
        ]
    )
    rows = []
    for modality in sorted({source.settings.modality for source in facts.sources}):
        own = [source for source in facts.sources if source.settings.modality == modality]
        rows.append((modality, sum(s.documents for s in own), sum(s.tokens for s in own), _band(modality, own)))
    yield as_table(("Modality", "Documents", "Tokens", "Size band"), rows)


def _band(modality: str, sources: Sequence[UsedSource]) -> str:
    tokenizers = [use.version.tokenizer for source in sources for use in source.uses]
    if modality != "text" or not all(one and one.sha256 for one in tokenizers):
        return f"{OPEN}: no model's tokenizer has counted it"
    tokens = sum(source.tokens for source in sources)
    band = (
        "under 1 billion" if tokens < 10**9 else "1 billion to 10 trillion" if tokens <= 10**13 else "over 10 trillion"
    )
    return f"{band} tokens"


def _sources(facts: Facts, top: Sequence[tuple[str, int]], domains: int) -> Iterator[str]:
    yield "## 2. Data sources"
    unsorted = [source for source in facts.sources if source.about.obtained is None]
    for number, (kind, title) in enumerate(_CLASSES.items(), 1):
        yield f"### 2.{number} {title}"
        if not (own := [source for source in facts.sources if source.about.obtained == kind]):
            yield "None so far; see the sources that have no class." if unsorted else "None."
            continue
        yield by_source(own, description="Description", url="Link", owner="Owner", license="Licence")
        yield periods(own)
        if kind == "public_dataset":
            yield as_table(("Source", "Share of its modality's public data", "Above 3%"), list(_shares(own)))
        if kind == "own_crawl":
            yield by_source(own, crawler="Crawler", purpose="Purpose")
            if domains:
                yield f"The top 10% of {domains:,} domains, by size:"
            else:
                yield f"The lake has no URL {'left ' if facts.erasures else ''}of these sources. Domains: {OPEN}."
            yield from [as_table(("Domain", "Bytes"), top)] if top else ()
    if unsorted:
        yield "### Sources that have no class"
        yield f"{OPEN}: set `about.obtained` on {', '.join(as_text(source.name) for source in unsorted)}."
        yield by_source(unsorted, description="Description", owner="Owner", license="Licence")


def _shares(sources: Sequence[UsedSource]) -> Iterator[tuple[str, str, str]]:
    for source in sources:
        share = source.bytes / sum(one.bytes for one in sources if one.settings.modality == source.settings.modality)
        yield source.name, f"{share:.1%}", answer(share > _LARGE_SHARE)


def _handling(facts: Facts) -> Iterator[str]:
    yield "## 3. Data processing"
    yield "### 3.1 Reservations of rights"
    done = {"honor": "removed", "mark": "marked, and not removed by this step", "ignore": "not looked for"}
    uses = [
        (version, use) for version in facts.versions for s in facts.sources for use in s.uses if use.version is version
    ]
    rows = [(version.name, use.recipe.name, done[use.settings.opt_outs.action]) for version, use in uses]
    yield as_table(("Version", "Source", "Reserved documents were"), rows)
    if looked := [use.settings.opt_outs for _, use in uses if use.settings.opt_outs.action != "ignore"]:
        yield "\n".join(
            [
                item("Signals read", "robots.txt, noai, noimageai, TDMRep, Content-Usage and Content-Signal"),
                item("Agents in robots.txt", ", ".join(sorted({name for one in looked for name in one.crawlers}))),
            ]
        )
        yield by_version(
            facts, "Documents; unknown means no evidence either way", lambda one: counted_in(one, "opt_outs")
        )
    yield "### 3.2 Removal of illegal content"
    yield item("Measures taken", None)
    yield by_version(facts, "Removed by block lists", _blocked)
    yield "### 3.3 Other processing"
    yield by_version(facts, "Records removed, by rule", removed_from)
    yield by_version(facts, "Personal data and secrets found", lambda one: counted_in(one, "screened"))
    yield not_screened(facts)


def _blocked(version: Manifest) -> dict[str, int]:
    return {rule: count for rule, count in removed_from(version).items() if "blocked" in rule}
