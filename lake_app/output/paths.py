"""A document's path, for the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from lake_app.terminal import print_facts, print_table, say


def print_path(path: Mapping[str, Any]) -> None:
    fate = f"dropped as {path['reason']}" if path["reason"] else "kept"
    say(f"{path['source']}, drop {path['drop']}, {path['file']}, record {path['record']}: {fate} in {path['version']}")
    twin, copy = path["twin"], path["duplicate_of"]
    origin = f" ({twin['source']}, drop {twin['drop']}, {twin['url'] or twin['source_id'] or 'no id'})" if twin else ""
    print_facts(
        {
            "why": path["detail"],
            "raw file": path["raw_file"],
            **{name: path[name] for name in ("source_id", "url", "id")},
            "begins": path["preview"] and " ".join(path["preview"].split())[:100],
            "pictures": path.get("pictures"),
            "redactions": ", ".join(f"{kind} {count}" for kind, count in path["redactions"].items()),
            "twin": copy and f"{copy}{origin}, similarity {path['similarity']:.3f}",
            "shard": path["shard"] and f"{path['shard']} ({path['split']})",
            "versions": ", ".join(path["versions"]),
            "note": path.get("note"),
        }
    )
    _print_parents(path.get("made_from", ()), 1)
    if more := len(path.get("parents", ())) - len(path.get("made_from", ())):
        say(f"  and from {more:,} more, whose ids --json lists")
    rows = [
        (stage["stage"], one["rule"], _short(one["value"]), one["limit"], "" if one["passed"] else "FAILED")
        for stage in path["stages"]
        for one in stage["measures"]
        if one["value"] or stage["stage"] != "screened"
    ]
    if rows:
        say()
        print_table(("stage", "rule", "value", "limit", ""), rows, widest=70)
    if seen := path.get("conversation"):
        say(
            f"\nAs the model sees it: {seen['tokens']:,} tokens, of which the {seen['learned']:,} in ⟦ ⟧ are learned.\n"
        )
        say("".join(f"⟦{one['text']}⟧" if one["learned"] else one["text"] for one in seen["pieces"]))
        if seen["rejected"]:
            say(f"\nRejected, and not among the tokens:\n\n{seen['rejected']}")
    say()


def _print_parents(parents: Sequence[Mapping[str, Any]], depth: int) -> None:
    for one in parents:
        how = "made"
        if generated := one["generated"]:
            how = f"{'labelled' if generated['columns'] else 'made'} by {generated['model']}"
        place = f" of {one['lake']}" if one["lake"] else ""
        if "source" in one:
            place = f": {one['source']}, drop {one['drop']}, {one['file']}, record {one['record']}"
        say(f"{'  ' * depth}{how} from {one['id']} in {one['version']}{place}")
        _print_parents(one.get("made_from", ()), depth + 1)


def _short(value: float | str) -> float | str:
    return round(value, 3) if isinstance(value, float) else value
