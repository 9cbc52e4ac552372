"""`lake erase`: recording a request, running its job, and telling what came of it."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from lake_app.terminal import note, plural, print_table, say
from lake_core.base.drop_names import drop_folder
from lake_core.base.listing import RawFile
from lake_core.base.tasks import Engine
from lake_core.erasure.journal import pending
from lake_core.erasure.receipts import preview, read_receipt
from lake_core.erasure.resolution import Resolution, resolve, submit
from lake_core.erasure.selectors import Selector
from lake_core.lake import Lake
from lake_core.pipeline.build import Build

_MOST_FILES = 20


def show_impact(lake: Lake, engine: Engine, selectors: Sequence[Selector], reason: str) -> dict[str, Any]:
    resolution = resolve(lake, engine, selectors, reason)
    _name_unmatched(resolution)
    return preview(lake, engine, resolution.request)


def erase(lake: Lake, engine: Engine, selectors: Sequence[Selector], reason: str) -> dict[str, Any]:
    """The receipt. Repeating a command that was killed finishes that erasure, and gives its receipt."""
    lake.prepare()
    if unfinished := pending(lake.history):
        note(f"Finishing erasure {unfinished[-1]}, which was cut short.")
        _run_job(lake, engine, unfinished[-1])
    resolution = submit(lake, engine, selectors, reason)
    if not resolution.is_empty:
        _name_unmatched(resolution)
        _run_job(lake, engine, resolution.request.id)
        return read_receipt(lake.history, resolution.request.id)
    if unfinished:
        note("Nothing else matches.")
        return read_receipt(lake.history, unfinished[-1])
    _name_unmatched(resolution)
    return preview(lake, engine, resolution.request)


def _run_job(lake: Lake, engine: Engine, request: str) -> None:
    from lake_app.runs import Runs

    with Runs(Build(lake, engine)) as runs:
        runs.erase(request)


def _name_unmatched(resolution: Resolution) -> None:
    for one in resolution.unmatched:
        note(f"warning: nothing matches --{one.kind} {one.value}")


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
    documents = plural(account["documents"], "record") + ", copies included" * (set(account["selectors"]) != {"source"})
    if done:
        say(f"Receipt of erasure {account['erasure']}")
        say(f"Requested {account['requested']} by {account['requested_by']}, and finished {done}.")
        say(f"Reason: {account['reason']}")
        if account["selectors"]:
            say(f"Selected by: {', '.join(f'--{kind} ({count})' for kind, count in account['selectors'].items())}")
        say(f"Erased {documents}.")
    elif account["selectors"]:
        say(f"This would erase {documents}.")
    else:
        searched = " in what could be searched" * bool(account["not_searched"])
        say(f"Nothing matches{searched}, so nothing was changed.")
    if account["selectors"] or done:
        _print_reach(account)
    _print_list("Could not be searched in full", account["not_searched"])
    _print_list("Rewritten without bytes that could not be read", account["unreadable_bytes_dropped"])
    _print_list("Registered in place, so their owner has to erase from them", account.get("not_owned", ()))
    _print_list("What was searched for is still in", account["still_in"])
    if done:
        _print_list("The lake cannot reach", account["out_of_reach"])
    elif account["selectors"]:
        say("Nothing was changed. To erase, add --reason TEXT and --yes.")


def _print_reach(account: Mapping[str, Any]) -> None:
    def fate(version: str) -> str:
        if version not in account["withdrawn"]:
            return "was withdrawn before"
        if not account["finished"]:
            return "would be withdrawn" + ", with a successor" * (version in account["due_a_successor"])
        successor = account["replaced_by"].get(version)
        return f"withdrawn, and succeeded by {successor}" if successor else "withdrawn"

    if files := account["records"]:
        rows = [(f["source"], f["drop"], f["file"], _numbers(f["records"])) for f in files[:_MOST_FILES]]
        print_table(("source", "drop", "file", "record numbers"), rows, widest=60)
    if len(files) > _MOST_FILES:
        say(f"and {plural(len(files) - _MOST_FILES, 'more file')}, which --json lists.")
    if account["not_landed"]:
        say(f"Not landed yet: {plural(account['not_landed'], 'document')}.")
    _print_list("Versions", [f"{version}: {fate(version)}" for version in account["held_by"]], "none")
    _print_list("Models trained on it", account["models"], "none")
    exports = [f"{one['location']} ({one['version']} as {one['format']})" for one in account["exports"]]
    _print_list("Exports to delete", exports, "none")


def _numbers(records: Sequence[int] | None) -> str:
    return "all" if records is None else " ".join(map(str, records))


def _print_list(title: str, items: Sequence[str], if_empty: str = "") -> None:
    if items or if_empty:
        say(f"{title}:" if items else f"{title}: {if_empty}")
    for item in items:
        say(f"  {item}")
