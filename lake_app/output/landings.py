"""What `lake ingest` has found, and how it would be read."""

from collections.abc import Sequence
from itertools import groupby

from lake_app.terminal import say, size
from lake_core.base.words import plural
from lake_core.landing.dry_run import Kind, SampledRecord


def print_kinds(kinds: Sequence[Kind]) -> None:
    for kind in kinds:
        role = f"split {kind.split}" if kind.split else "describing the dataset"
        say(f"{kind.suffix or 'No suffix'}, {role}: {plural(kind.files, 'file')}, {size(kind.bytes)}")
        if not kind.records:
            say(f"  {_line(kind.first)}")
        for file, records in groupby(kind.records, lambda record: record.file):
            say(f"  {_line(file)}")
            for record in records:
                _print_record(record)
        if kind.refused and kind.read > len(kind.records):
            reasons = ", ".join(f"{count:,} as {reason}" for reason, count in kind.refused.items())
            say(f"  Refused among its first {plural(kind.read, 'record')}: {reasons}.")
        for warning in kind.warnings:
            say(f"  warning: {_line(warning)}")
        say()


def _print_record(record: SampledRecord) -> None:
    facts = {"id": record.id, "url": record.url, "image": size(record.image_bytes) if record.image_bytes else None}
    say("  ".join([f"    record {record.record}", *(f"{name} {_line(v)}" for name, v in facts.items() if v)]))
    if record.reason:
        say(f"      refused as {record.reason}" + (f": {_line(record.detail)}" if record.detail else ""))
    else:
        say(f"      {_line(record.text or '(no text)')}")


def _line(text: str) -> str:
    """A document's line breaks must not pass for lines of the output."""
    return " ".join(text.split())
