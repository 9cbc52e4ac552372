"""The history's entries, in words."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from lake_app.terminal import print_table, say, size
from lake_core.base.words import plural
from lake_core.history.entries import Entry, Fact
from lake_format.envelope import PublicKey


def entry_as_json(entry: Entry) -> dict[str, Any]:
    own = {name: getattr(entry, name) for name in ("number", "time", "by", "sha256", "previous")}
    return own | {"key": entry.key.id} | vars(entry.fact)


def print_entries(entries: Sequence[Entry]) -> None:
    if not entries:
        say("The history is empty. It begins at the lake's next write.")
        return
    rows = [(e.number, e.time[:19], e.by, e.fact.action, e.fact.subject, _summary(e.fact)) for e in entries]
    print_table(("entry", "time (UTC)", "by", "action", "subject", "detail"), rows, widest=100)


def _summary(fact: Fact) -> str:
    details = fact.details
    match fact.action:
        case "begin" if details:
            found = Counter(one["action"] for one in details["found"])
            counts = (
                plural(found[a], noun) for a, noun in {"land": "drop", "publish": "version", "erase": "erasure"}.items()
            )
            return f"found in a lake of format 1, not witnessed: {', '.join(counts)}"
        case "land":
            return f"{plural(details['files'], 'file')}, {size(details['bytes'])}"
        case "reuse":
            return "it has the records that its parent's new shard gives"
        case "set-aside":
            return f"{plural(len(details['drops'][0]['set_aside']), 'file')} now aside"
        case "publish" if "approved" in details:
            return f"approved: {details['approved']}"
        case "reject" | "discard":
            return str(details["reason"])
        case "settings":
            return ", ".join(details["changed"])
        case "enrol" | "revoke":
            return f"the key {PublicKey(bytes.fromhex(details['key'])).id}" + (
                ", admin" if details.get("admin") else ""
            )
        case "publish" | "candidate":
            return f"fingerprint {details['fingerprint'][:16]}"
        case "hold" | "release":
            return plural(details["records"], "record")
        case "store":
            return "pages and ledgers, ahead of the version"
        case "withdraw" if details["erasure"]:
            return f"by erasure {details['erasure']}, successor {details['replaced_by'] or 'none'}"
        case "erase":
            return plural(details["documents"], "record")
        case "rewrite":
            return plural(len(details["raw"]), "raw file")
        case "export":
            return f"{details['format']} to {details['location']}"
        case "runs":
            return plural(details["reports"], "report")
        case "repair":
            done = [f"{kind} ({count})" for kind, count in details["mended"].items()]
            return ", ".join([*done, *(f"gave up {path}" for path in details["given_up"])]) or "new hashes"
    return ""
