"""An erasure in words: its preview, its receipt, and the letter for the person who asked."""

import re
import textwrap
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
    elif account["selectors"]:
        say(f"This would erase {documents}.")
    else:
        searched = " in what could be searched" * bool(account["not_searched"])
        say(f"Nothing matches{searched}, so nothing was changed.")
    _print_records("Matches", account.get("matches", ()))
    _print_records("Copies, which --no-copies leaves", account.get("copies", ()))
    _print_list("Perhaps copies, which would be held for `lake held`", account.get("held", ()))
    if account["selectors"] or done:
        _print_reach(account)
    if account.get("suppressed") and not account.get("lifted"):
        say("Later records that hold the same words are held back.")
    if lifted := account.get("lifted"):
        say(f"Its tombstones were lifted {lifted['lifted']}: {lifted['reason']}")
        say("What they held before stays held until `lake held --release`.")
    if pictures := account.get("pictures_not_read"):
        say(f"No writing or face was looked for in {plural(pictures, 'picture')}.")
    _print_list("Could not be searched in full", account["not_searched"])
    _print_list("Rewritten without bytes that could not be read", account["unreadable_bytes_dropped"])
    _print_list("Registered in place, so their owner has to erase from them", account.get("not_owned", ()))
    _print_list("What was searched for is still in", account["still_in"])
    if done:
        _print_list("The lake cannot reach", account["out_of_reach"])
    elif account["selectors"]:
        expect = f", and --expect {account['documents']}, as it is over `erasure.max_share`" * account["needs_expect"]
        say(f"Nothing was changed. To erase, add --reason TEXT and --yes{expect}.")


def print_letter(account: Mapping[str, Any]) -> None:
    """It names no file, place, operator or reason."""
    others = [account.get(name, {}) for name in ("through_twins", "through_classifiers")]
    models, indirect = len(account["models"]), len({model for one in others for model in one.get("models", ())})
    them, unfinished = "it" if account["documents"] == 1 else "them", len(account.get("runs_without_model", ()))
    paragraphs = {
        f"Confirmation of erasure, reference {account['erasure']}": True,
        f"Your request was recorded on {account['requested'][:10]}, and carried out on {account['finished'][:10]}. We "
        f"erased {plural(account['documents'], 'record')} from our store of training data, and withdrew "
        f"{plural(len(account['withdrawn']), 'dataset version')} that held {them} and could still be read.": True,
        f"Trained on versions that held {them}: {plural(models, 'model')}"
        + f", and {plural(unfinished, 'training run')} with no model yet" * bool(unfinished)
        + ". Erasing data does not change a model that was trained before.": account["runs"],
        f"We have no record of a model that was trained on a version that held {them}.": not account["runs"],
        f"A similar document that we keep, or a filter that may have learned from your records, went into "
        f"{plural(indirect, 'model')}.": indirect,
        "New data that holds the details you gave will be held back from training. For this we keep them in a "
        "scrambled form, which can only be recognised by someone who has them.": account.get("suppressed")
        and not account["lifted"],
        f"We could not search all of {plural(len(account['not_searched']), 'file')}.": account["not_searched"],
        "We did not look for writing or faces inside pictures.": account.get("pictures_not_read"),
        f"Your details remain in {plural(len(account['still_in']), 'place')} that a person has to edit.": account[
            "still_in"
        ],
        f"Still to be deleted apart from the store: {plural(len(account['exports']), 'export')} and "
        f"{plural(len(account.get('not_owned', ())), 'file')} that the store read in place.": account["exports"]
        or account.get("not_owned"),
        "This erasure does not reach backups, or other copies outside the store.": True,
    }
    say("\n\n".join(textwrap.fill(text, 80) for text, applies in paragraphs.items() if applies))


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
            return "would be withdrawn" + ", with a successor" * (version in account["due_a_successor"])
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
    _print_list("Models trained on it", account["models"], "none")
    if account["models"] and account["ids"]:
        more = " --json has the other ids." * (len(account["ids"]) > 1)
        say(f"A run may have stopped before it. For the steps, run `lake trace --id {account['ids'][0]}`.{more}")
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
    exports = [f"{one['location']} ({one['version']} as {one['format']})" for one in account["exports"]]
    _print_list("Exports to delete", exports, "none")


def _numbers(records: Sequence[int] | None) -> str:
    return "all" if records is None else " ".join(map(str, records)) or "none; its name held the words"


def _print_list(title: str, items: Sequence[str], if_empty: str = "") -> None:
    if items or if_empty:
        say(f"{title}:" if items else f"{title}: {if_empty}")
    for item in items:
        say(f"  {item}")
