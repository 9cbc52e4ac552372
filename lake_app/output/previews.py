"""A preview, for the terminal."""

from collections.abc import Iterable, Mapping
from typing import Any

from lake_app.terminal import print_table, say
from lake_core.base.words import plural

_WITHIN = "within the sample"
_MOST_CHANGES = 8


def print_preview(found: Mapping[str, Any]) -> None:
    for source in found["sources"]:
        _print_funnel(source)
        _print_rules(source)
    if found["latest"]:
        _print_changes(found)
    say("Nothing was published.")


def _print_funnel(source: Mapping[str, Any]) -> None:
    share = source["share_sampled"]
    basis = f"all {source['records']:,} records"
    if share < 1:
        basis = f"a sample of {source['records']:,} records ({share * 100:.2g}%, ±{source['margin'] * 100:.1f} points)"
    if beside := source["records"] - source["documents"]:
        basis += f", not counting {beside:,} such as captions that are no documents"
    say(f"{source['source']}: {source['kept'] / max(source['documents'], 1):.1%} kept, of {basis}")
    if count := source["files_read_in_part"]:
        say(f"Only the start of {plural(count, 'file')}, or of their row groups, was read. The rest may differ.")
    rows = []
    for one in source["funnel"]:
        came, left = one["records_in"], one["records_out"]
        rows.append((one["stage"], came, left, f"{left / came:.1%}", _WITHIN * one["within_sample"]))
    if rows:
        print_table(("stage", "in", "out", "passed", ""), rows)
    if share < 1:
        say("Dedup sees only the copies within the sample, so a build may remove more.")
    say()


def _print_rules(source: Mapping[str, Any]) -> None:
    for rule in source["rules"]:
        say(f"{rule['reason']} removes {rule['removed']:,} ({rule['removed'] / source['records']:.1%})")
        limits = [one for one in source["limits"] if one["reason"] == rule["reason"] and one["removed"]]
        for limit in limits:
            say(f"  {limit['setting']}: {limit['bound']} {limit['limit']:g}")
            _print_examples("removed", limit["just_removed"])
            _print_examples("passed", limit["just_passed"])
        if not limits:
            if rule["setting"]:
                say(f"  {rule['setting']}")
            _print_examples("removed", rule["examples"])
    if idle := sum(not limit["removed"] for limit in source["limits"]):
        say(f"{plural(idle, 'other limit')} removed nothing. --json has the documents that came nearest.")
    say()


def _print_changes(found: Mapping[str, Any]) -> None:
    say(f"Against the settings of {found['latest']}, on the same records:")
    for one in found["settings"]:
        say(f"  {one['name']}: {_value(one['from'])} → {_value(one['to'])}")
    for source in found["sources"]:
        for change in source["changes"][:_MOST_CHANGES]:
            share = change["records"] / source["records"]
            say(f"  {source['source']}: {change['records']:,} ({share:.1%}) go from {change['from']} to {change['to']}")
            _print_examples("", change["examples"])
        if rest := source["changes"][_MOST_CHANGES:]:
            say(f"  {source['source']}: {sum(one['records'] for one in rest):,} others change too, as --json shows.")
    if not any(source["changes"] for source in found["sources"]):
        say("  The same records are kept and removed.")
    if found["new_drops"]:
        say(f"  {found['latest']} lacks {plural(found['new_drops'], 'drop')} that a build would take.")


def _value(value: object) -> str:
    return "unset" if value is None else str(value)[:100]


def _print_examples(label: str, examples: Iterable[Mapping[str, Any]]) -> None:
    for one in examples:
        value = f"{one['value']:.4g}" if "value" in one else ""
        text = one["text"] or one["detail"] or one["url"] or one["source_id"] or "(no text)"
        say(f"    {f'{label:<7} {value:>7}  ' if label else ''}{text[:97] + '…' * (len(text) > 97)}")
