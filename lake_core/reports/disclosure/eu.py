"""The summary of training content under Article 53(1)(d) of the EU's AI Act, in the order of its template."""

import math
from collections.abc import Iterator, Mapping, Sequence

from lake_core.base.markdown import as_table, as_text
from lake_core.reports.disclosure.facts import Facts, UsedSource
from lake_core.reports.disclosure.wording import OPEN, answer, by_source, item, listed, opening, periods

_CLASSES = {
    "public_dataset": "Publicly available datasets",
    "third_party": "Private datasets from third parties",
    "own_crawl": "Data crawled by or for the provider",
    "user_data": "Users' data",
    "synthetic": "Synthetic data",
    "other": "Other sources",
}
_LARGE_SHARE = 0.03
_TOP_DOMAINS = 0.1


def eu_summary(facts: Facts, domains: Mapping[str, int]) -> str:
    """`domains` are those of the sources that were crawled, the largest first."""
    blocks = [
        *opening("Summary of training content", facts),
        *_general(facts),
        *_sources(facts, domains),
        *_handling(facts),
    ]
    return "\n\n".join(blocks) + "\n"


def _general(facts: Facts) -> Iterator[str]:
    yield "## 1. General information"
    ends = [source.settings.about.collected_until for source in facts.sources]
    yield "\n".join(
        [
            item("Provider and contact", None),
            item("Date of placing on the Union market", None),
            item("Models that it was trained from", ", ".join(facts.parents) or "none on record"),
            item("Latest date of collection", None if None in ends else max(filter(None, ends), default=None)),
            item("Languages, in documents", listed(facts.counted("language"))),
        ]
    )
    rows = []
    for modality in sorted({source.settings.modality for source in facts.sources}):
        own = [source for source in facts.sources if source.settings.modality == modality]
        rows.append((modality, sum(s.documents for s in own), sum(s.tokens for s in own), _band(modality, own)))
    yield as_table(("Modality", "Documents", "Tokens", "Size band"), rows)


def _band(modality: str, sources: Sequence[UsedSource]) -> str:
    if modality != "text" or any(not s.version.tokenizer or not s.version.tokenizer.sha256 for s in sources):
        return f"{OPEN}: no model's tokenizer has counted it"
    tokens = sum(source.tokens for source in sources)
    band = (
        "under 1 billion" if tokens < 10**9 else "1 billion to 10 trillion" if tokens <= 10**13 else "over 10 trillion"
    )
    return f"{band} tokens"


def _sources(facts: Facts, domains: Mapping[str, int]) -> Iterator[str]:
    yield "## 2. Data sources"
    unsorted = [source for source in facts.sources if source.settings.about.obtained is None]
    for number, (kind, title) in enumerate(_CLASSES.items(), 1):
        yield f"### 2.{number} {title}"
        if not (own := [source for source in facts.sources if source.settings.about.obtained == kind]):
            yield "None so far; see the sources that have no class." if unsorted else "None."
            continue
        yield by_source(own, description="Description", url="Link", owner="Owner", license="Licence")
        yield periods(own)
        if kind == "public_dataset":
            yield as_table(("Source", "Share of its modality's public data", "Above 3%"), list(_shares(own)))
        if kind == "own_crawl":
            yield by_source(own, crawler="Crawler", purpose="Purpose")
            top = list(domains.items())[: math.ceil(len(domains) * _TOP_DOMAINS)]
            yield (
                f"The top 10% of {len(domains):,} domains, by size:"
                if domains
                else f"No record has a URL. Domains: {OPEN}."
            )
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
    yield as_table(
        ("Source", "Reserved documents were"), [(s.name, done[s.settings.opt_outs.action]) for s in facts.sources]
    )
    looked = [source.settings.opt_outs for source in facts.sources if source.settings.opt_outs.action != "ignore"]
    if looked:
        yield "\n".join(
            [
                item("Signals read", "robots.txt, noai, noimageai, TDMRep, Content-Usage and Content-Signal"),
                item("Agents in robots.txt", ", ".join(sorted({name for one in looked for name in one.crawlers}))),
                item("Documents; unknown means no evidence either way", listed(facts.stage_counts("opt_outs"))),
            ]
        )
    yield "### 3.2 Removal of illegal content"
    blocked = {rule: count for rule, count in facts.removed.items() if "blocked" in rule}
    yield "\n".join([item("Measures taken", None), item("Removed by block lists", listed(blocked))])
    yield "### 3.3 Other processing"
    redacted = item("Personal data and secrets found", listed(facts.stage_counts("screened")))
    yield "\n".join([item("Records removed, by rule", listed(facts.removed)), redacted])
