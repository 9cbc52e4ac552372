"""An erasure in words: its preview and its receipt."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from lake_app.terminal import print_table, say
from lake_core.base.drop_names import drop_folder
from lake_core.base.listing import RawFile
from lake_core.base.words import plural
from lake_core.lake import Lake

_MOST_FILES = 20
_MOST_RECORDS = 50


def _with_names(lake: Lake, account: Mapping[str, Any]) -> dict[str, Any]:
    """A receipt is stored, so it gives files by number. The person at the terminal needs their present names."""

    @cache
    def listing(source: str, drop: str) -> list[RawFile]:
        return lake.history.listing(drop_folder(source, drop))

    def named(line: str) -> str:
        found = re.fullmatch(r"file ([0-9]+) of drop (.*) of ([\w-]+)", line)
        return f"{line}: {listing(found[3], found[2])[int(found[1])].name}" if found else line

    records = [one | {"file": listing(one["source"], one["drop"])[one["file"]].name} for one in account["records"]]
    lists = {key: list(map(named, account[key])) for key in ("not_searched", "unreadable_bytes_dropped")}
    return {**account, **lists, "records": records}


def print_account(lake: Lake, account: Mapping[str, Any]) -> None:
    """A receipt, or what an erasure would do."""
    account, done = _with_names(lake, account), account["finished"]
    documents = plural(account["documents"], "record")
    if len(causes := account.get("causes", {})) > 1:
        documents += f" ({', '.join(f'{cause}: {count:,}' for cause, count in causes.items())})"
    if done:
        say(f"Receipt of erasure {account['erasure']}")
        say(f"Requested {account['requested']} by {account['requested_by']}, and finished {done}.")
        say(f"Reason: {account['reason']}")
        if account["selectors"]:
            say(f"Selected by: {', '.join(f'--{kind} ({count})' for kind, count in account['selectors'].items())}")
        say(f"Erased {documents}.")
    elif account["documents"] or account["records"]:
        say(f"This would erase {documents}.")
    else:
        searched = " in what could be searched" if account["not_searched"] else ""
        say(f"Nothing matches{' exactly' if account.get('near_matches') else ''}{searched}.")
    _print_records("Matches", account.get("matches", ()))
    _print_records("Copies, which --no-copies leaves", account.get("copies", ()))
    _print_records(
        "Near matches, which would be held until you decide with `lake held`", account.get("near_matches", ())
    )
    if done and account.get("held"):
        say(f"Held as near matches: {plural(len(account['held']), 'record')}. Live versions that have them keep them.")
        say("Decide with `lake held`. Until then, builds leave them out.")
    if len(tickets := account.get("tickets", ())) > 1:
        rows = [(one["ticket"] or "(none)", one["documents"], one["held"]) for one in tickets]
        print_table(("ticket", "records", "held"), rows[:_MOST_RECORDS])
        if len(rows) > _MOST_RECORDS:
            say(f"and {len(rows) - _MOST_RECORDS:,} more, which --json lists.")
    if account["documents"] or account["records"] or account["held_by"]:
        _print_reach(account)
    if account.get("suppressed") and not account.get("lifted"):
        say(f"Later records that hold the same words {'are' if done else 'would be'} held back.")
    if lifted := account.get("lifted"):
        say(f"Its tombstones were lifted {lifted['lifted']}: {lifted['reason']}")
        say("What they held before stays held until `lake held --release`.")
    if pictures := account.get("pictures_not_read"):
        say(f"No writing was looked for in {plural(pictures, 'picture')}.")
    _print_list("Could not be searched in full", account["not_searched"])
    _print_list("Rewritten without bytes that could not be read", account["unreadable_bytes_dropped"])
    _print_list("Registered in place, so their owner has to erase from them", account.get("not_owned", ()))
    _print_list("What was searched for is still in", account["still_in"])
    if done:
        _print_list("The lake cannot reach", account["out_of_reach"])
    else:
        expect = f", and --expect {account['documents']}, as it is over `erasure.max_share`"
        aim = "erase" if account["documents"] else "put the request on record, and keep out what lands later"
        say(f"Nothing was changed. To {aim}, add --reason TEXT and --yes{expect if account['needs_expect'] else ''}.")


def _print_records(title: str, records: Sequence[Mapping[str, Any]]) -> None:
    if records:
        say(f"{title}:")
        header = ("source", "drop", "file", "record", "cause", "excerpt")
        print_table(header, [[one[name] for name in header] for one in records[:_MOST_RECORDS]], widest=130)
    if len(records) > _MOST_RECORDS:
        say(f"and {len(records) - _MOST_RECORDS:,} more, which --json lists.")


def _print_reach(account: Mapping[str, Any]) -> None:
    def fate(version: str) -> str:
        if version not in account["withdrawn"]:
            return "was withdrawn before"
        if not account["finished"]:
            return "would be withdrawn" + (", with a successor" if version in account["due_a_successor"] else "")
        successor = account["replaced_by"].get(version)
        return f"withdrawn, and succeeded by {successor}" if successor else "withdrawn"

    files = [] if account.get("matches") and not account["sources"] else account["records"]
    if files:
        rows = [(f["source"], f["drop"], f["file"], _numbers(f["records"])) for f in files[:_MOST_FILES]]
        print_table(("source", "drop", "file", "record numbers"), rows, widest=60)
    if len(files) > _MOST_FILES:
        say(f"and {plural(len(files) - _MOST_FILES, 'more file')}, which --json lists.")
    if account["not_landed"]:
        say(f"Not landed yet: {plural(account['not_landed'], 'document')}.")
    _print_list("Versions", [f"{version}: {fate(version)}" for version in account["held_by"]], "none")
    discarded = "Candidates that were discarded" if account["finished"] else "Candidates that would be discarded"
    _print_list(f"{discarded}, for `lake build` to make anew", account.get("candidates", ()))
    _print_list("Models trained on it", account["models"], "none")
    if account["models"] and account["ids"]:
        more = " --json has the other ids." if len(account["ids"]) > 1 else ""
        say(f"To see whether their training reached it, run `lake trace --id {account['ids'][0]}`.{more}")
    _print_list("Runs that read it, and have no model yet", account.get("runs_without_model", ()))
    for key, way in (
        ("through_twins", "a like document that stays"),
        ("through_classifiers", "a classifier that may have seen it"),
    ):
        reach = account.get(key, {})
        names = [
            f"{kind[:-1]} {name}"
            for kind in ("classifiers", "versions", "runs", "models")
            for name in reach.get(kind, ())
        ]
        _print_list(f"Reached through {way}, and not withdrawn", names)
    _print_list("Lakes that read it, and erase what they made from it at their next command", account.get("lakes", ()))
    exports = [f"{one['location']} ({one['version']} as {one['format']})" for one in account["exports"]]
    _print_list("Exports to delete", exports, "none")


def _numbers(records: Sequence[int] | None) -> str:
    return "all" if records is None else " ".join(map(str, records)) or "none; its name held the words"


def _print_list(title: str, items: Sequence[str], if_empty: str = "") -> None:
    if items or if_empty:
        say(f"{title}:" if items else f"{title}: {if_empty}")
    for item in items:
        say(f"  {item}")
