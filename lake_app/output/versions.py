"""A version, for the terminal."""

from collections.abc import Mapping
from typing import Any

from lake_app.terminal import print_facts, print_table, say, size
from lake_core.base.words import plural
from lake_core.publishing.card import exemptions_in_words
from lake_format.manifest import Manifest


def headline(manifest: Manifest) -> str:
    held = (
        f"from {plural(len(manifest.parts), 'part')}"
        if manifest.parts
        else f"in {plural(len(manifest.shards), 'shard')}"
    )
    return (
        f"{plural(manifest.documents, 'document')}, {plural(manifest.tokens, 'token')}, {size(manifest.bytes)} {held}"
    )


def file_line(file: Mapping[str, Any]) -> str:
    return f"file {file['number']} of drop {file['drop']} is {file['name']}{' (set aside)' * file['set_aside']}"


def print_funnel(manifest: Manifest) -> None:
    rows = [
        (
            s.name,
            s.records_in,
            s.records_out,
            size(s.bytes_out),
            f"{s.p50_ms:,.0f}",
            f"{s.p99_ms:,.0f}",
            _why(s.removed, s.counts),
        )
        for s in manifest.stages
        if s.removed or s.cpu_seconds
    ]
    if rows:
        print_table(("stage", "in", "out", "size", "p50 ms", "p99 ms", "removed (counted)"), rows)


def print_version(manifest: Manifest, summary: Mapping[str, Any], workers: bool) -> None:
    say(f"{manifest.name} ({summary['status']}): {headline(manifest)}")
    withdrawn, iceberg, shared = summary["withdrawn"], summary["iceberg"], summary["shared_documents"]
    facts = {
        "withdrawn": withdrawn and f"{withdrawn['time'][:10]}: {withdrawn['reason']}",
        "replaced by": summary["replaced_by"],
        "succeeds": ", ".join(summary["succeeds"][-1:]),
        "created": manifest.created,
        "fingerprint": manifest.fingerprint,
        "tokenizer": manifest.tokenizer.name if manifest.tokenizer else "none",
        "chat template": summary["chat_template"] and f"SHA-256 {summary['chat_template']}",
        **{f"by {name}": _listed(counts) for name, counts in manifest.counts.items()},
        "labels": "; ".join(
            f"{t.source} ({', '.join(t.columns)}) on {plural(t.rows, 'document')}, {t.unmatched:,} unmatched"
            for t in manifest.labels
        ),
        "not screened": exemptions_in_words(summary["exemptions"]),
        "continues": summary["continues"] and "{version} from step {step:,}".format_map(summary["continues"]),
        "parts share": shared is not None and plural(shared, "document"),
        "an epoch": manifest.tokenizer and f"{plural(summary['tokens_per_epoch'], 'training token')}",
        "iceberg": iceberg["tag"] and f"tag {iceberg['tag']} in {iceberg['metadata_location']}",
    }
    print_facts(facts)
    say()
    unit = "pictures" if manifest.modality == "image" else "tokens"
    if manifest.parts:
        rows = [(part["version"], f"{part['weight']:.1%}", f"{part['epochs']:.2f}") for part in summary["parts"]]
        print_table(("part", f"share of {unit}", "epochs"), rows)
    if manifest.phases:
        say()
        phases = [
            (number, phase["tokens"], part.version, f"{weight:.1%}", f"{epochs:.2f}")
            for number, phase in enumerate(summary["phases"], 1)
            for part, weight, epochs in zip(manifest.parts, phase["weights"], phase["epochs"], strict=True)
            if weight
        ]
        print_table(("phase", unit, "part", f"share of {unit}", "epochs"), phases)
    print_funnel(manifest)
    if workers:
        say()
        print_table(
            ("stage", "worker", "in", "out", "bytes in", "bytes out", "p50 ms", "p99 ms", "removed"),
            (
                (stage["name"], *(w[key] for key in _WORKER_KEYS), _why(w["removed"], {}))
                for stage in summary["stages"]
                for w in stage["workers"]
            ),
        )


_WORKER_KEYS = ("name", "records_in", "records_out", "bytes_in", "bytes_out", "p50_ms", "p99_ms")


def _listed(counts: Mapping[str, int], most: int = 6) -> str:
    shown = ", ".join(f"{name} {count:,}" for name, count in list(counts.items())[:most])
    return shown + (f" and {len(counts) - most} more" if len(counts) > most else "")


def _why(removed: Mapping[str, int], counts: Mapping[str, int]) -> str:
    rules = _listed({reason.rpartition(":")[2]: count for reason, count in removed.items()}, 3)
    shown = {name: count for name, count in counts.items() if not name.startswith(("unreadable", "characters"))}
    counted = _listed(shown, len(shown) if all(map(str.isupper, shown)) else 3)  # every kind of personal data
    return f"{rules} ({counted})".strip() if counted else rules
