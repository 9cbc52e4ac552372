"""The dataset card: a Markdown page of statistics beside each manifest."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from lake_core.base.markdown import as_table, as_text
from lake_core.base.pii import FACE
from lake_core.catalog.versions import description_of, sources_in
from lake_format.manifest import FORMAT, Manifest, Parent, StageStatistics
from lake_format.published import Notice, manifest_key
from lake_format.storage import Store

_MOST_ROWS = 50
_WITHDRAWN = "**Withdrawn**"


def card_key(dataset: str, number: int) -> str:
    return manifest_key(dataset, number).removesuffix(".json") + ".md"


def card_of(manifest: Manifest, notice: Notice | None) -> bytes:
    return "\n\n".join(_blocks(manifest, notice)).encode() + b"\n"


def is_current(card: bytes | None, manifest: Manifest, notice: Notice | None) -> bool:
    """The card of an earlier format is worded otherwise, and only has to tell of a withdrawal."""
    if card and manifest.format < FORMAT:
        return not notice or _WITHDRAWN.encode() in card
    return card == card_of(manifest, notice)


def write_card(published: Store, manifest: Manifest, notice: Notice | None) -> None:
    published.write(card_key(manifest.dataset, manifest.number), card_of(manifest, notice))


def screening_limits(manifest: Manifest) -> str:
    limits = "Screening finds personal data and secrets by rules, and can miss some."
    if not _has_pictures(manifest):
        return limits
    return f"{limits} So can the models that find faces and text in pictures, unless those are not screened."


def _has_pictures(manifest: Manifest) -> bool:
    return manifest.modality == "image" or manifest.has_picture_column


def exemptions(versions: Iterable[Manifest]) -> list[dict[str, Any]]:
    """JSON values: for each source that has any, the kinds and the fields that screening was told to keep."""
    found = []
    for version in versions:
        for source, settings in version.provenance.get("settings", {}).get("sources", {}).items():
            kinds = [kind for kind, action in settings["pii"]["actions"].items() if action == "keep"]
            kinds += _kept_in_pictures(settings) if _has_pictures(version) else []
            fields = settings["pii"].get("keep_fields", [])
            if kinds or fields:
                found.append({"version": version.name, "source": source, "kinds": kinds, "fields": fields})
    return found


def _kept_in_pictures(source: Mapping[str, Any]) -> list[str]:
    """Formats 1 and 2 have no such settings, and screened no picture."""
    images = source.get("images", {}) if source["modality"] == "image" or source.get("kind") == "chat" else None
    kinds = {"faces": FACE, "text": "TEXT_IN_PICTURES"}
    return [kind for name, kind in kinds.items() if images is not None and images.get(name, "keep") == "keep"]


def exemptions_in_words(exempt: Iterable[Mapping[str, Any]]) -> str:
    """Such as "IP_ADDRESS, the field answer in crawl"."""
    lists = ((", ".join([*one["kinds"], *(f"the field {name}" for name in one["fields"])]), one) for one in exempt)
    return "; ".join(dict.fromkeys(f"{kept} in {one['source']}" for kept, one in lists))


def removed_by_rule(stages: Sequence[StageStatistics]) -> dict[str, int]:
    return dict(sum((Counter(stage.removed) for stage in stages), Counter()).most_common())


def personal_data(stages: Sequence[StageStatistics]) -> Mapping[str, int]:
    return next((stage.counts for stage in stages if stage.name == "screened"), {})


def opt_outs(stages: Sequence[StageStatistics]) -> Mapping[str, int]:
    counts = next((stage.counts for stage in stages if stage.name == "opt_outs"), {})
    return {name: counts.get(name, 0) for name in ("reserved", "clear", "unknown")} if counts else {}


def facts_of(manifest: Manifest) -> dict[str, str]:
    facts = {
        "Created": f"{manifest.created[:16].replace('T', ' ')} UTC",
        "Modality": manifest.modality,
        "Tokenizer": manifest.tokenizer.name if manifest.tokenizer else "none",
        "Splits": ", ".join(f"{name} {count:,}" for name, count in manifest.counts.get("split", {}).items()),
        "Labels": ", ".join(f"{table.source} on {table.rows:,} documents" for table in manifest.labels),
        "Opt-outs": ", ".join(f"{name} {count:,}" for name, count in opt_outs(manifest.stages).items()),
        "Not screened": exemptions_in_words(exemptions([manifest])),
        "Made from": "; ".join(dict.fromkeys(map(_parent_in_words, manifest.parents))),
        "Succeeds": ", ".join(f"{manifest.dataset}@{number}" for number in manifest.predecessors[-1:]),
        "Fingerprint": manifest.fingerprint,
    }
    return {name: value for name, value in facts.items() if value}


def _parent_in_words(parent: Parent) -> str:
    place = f" of {parent.lake}" if parent.lake else ""
    return parent.version + place + (f", by {parent.generated['model']}" if parent.generated else "")


def _blocks(manifest: Manifest, notice: Notice | None) -> Iterable[str]:
    yield f"# {as_text(manifest.name)}"
    if notice:
        successor = f"Its successor is {as_text(notice.replaced_by)}." if notice.replaced_by else "It has no successor."
        yield f"{_WITHDRAWN} on {notice.withdrawn[:10]}. It can no longer be read or reproduced. {successor}"
    if description := description_of(manifest):
        yield f"Description: {as_text(description)}"
    sizes = {"Documents": manifest.documents, "Tokens": manifest.tokens, "Bytes": manifest.bytes}
    yield _table(("", ""), [*sizes.items(), *facts_of(manifest).items()])
    sources = [(s.name, s.owner, s.license, len(s.drops), documents) for s, documents in sources_in(manifest)]
    sections: dict[str, tuple[Sequence[str], Sequence[Sequence[object]]]] = {
        "Parts": (("version", "share of tokens"), [(part.version, f"{part.weight:.1%}") for part in manifest.parts]),
        "Sources": (("source", "owner", "licence", "drops", "documents"), sources),
        "Languages": (("language", "documents"), [*manifest.counts.get("language", {}).items()]),
        "Licences": (("licence", "documents"), [*manifest.counts.get("license", {}).items()]),
        "Funnel": (("stage", "in", "out"), [(s.name, s.records_in, s.records_out) for s in manifest.stages]),
        "Removed": (("rule", "records"), [*removed_by_rule(manifest.stages).items()]),
        "Personal data found": (("kind", "count"), [*personal_data(manifest.stages).items()]),
    }
    for title, (header, rows) in sections.items():
        if rows:
            yield f"## {title}\n\n{_table(header, rows)}"
    yield f"## Limits\n\n{screening_limits(manifest)}"


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    more = f"\n\nThe manifest has {len(rows) - _MOST_ROWS:,} more." if len(rows) > _MOST_ROWS else ""
    return as_table(header, rows[:_MOST_ROWS]) + more
