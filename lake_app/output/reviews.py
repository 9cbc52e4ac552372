"""Candidates, for the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from lake_app.terminal import print_json, print_table, say
from lake_core.publishing.candidates import Candidate
from lake_core.review.candidate import TABLES


def print_candidates(candidates: Sequence[Candidate], as_json: bool) -> None:
    if as_json:
        print_json([{"candidate": one.name, "created": one.created, "authors": one.authors} for one in candidates])
    elif candidates:
        rows = [(one.name, one.created[:19], " and ".join(one.authors)) for one in candidates]
        print_table(("candidate", "time (UTC)", "by"), rows)
    else:
        say("No candidate waits for review.")


def print_review(review: Mapping[str, Any]) -> None:
    against = f"against {review['live']}" if review["live"] else "the first of its dataset"
    say(f"{review['candidate']}, by {' and '.join(review['authors'])}, {against}:")
    say("{added:,} documents added, {removed:,} removed, {unchanged:,} unchanged.".format_map(review))
    for warning in review["warnings"]:
        say(f"Warning: {warning}")
    tables: dict[tuple[str, ...], list[Sequence[object]]] = {
        ("", "source", "why the other lacks them", "documents"): [
            (change, *row.values()) for change in ("added", "removed") for row in review[f"{change}_by"]
        ],
        ("setting", "live", "candidate"): [
            (one["name"], str(one["from"]), str(one["to"])) for one in review["settings"]
        ],
        **{
            (title, "live", "candidate"): [[*row.values()] for row in review[key]] for key, (title, _) in TABLES.items()
        },
        ("Eval set", "removed from live", "removed from candidate", "left in candidate"): [
            ["not checked" if value is None else value for value in one.values()] for one in review["eval_sets"]
        ],
    }
    for header, rows in tables.items():
        if rows:
            say()
            print_table(header, rows, widest=60)
    say()
    if any(review["not_screened"].values()):
        live, candidate = (words or "nothing" for words in review["not_screened"].values())
        say(f"Exempt from screening: {candidate}. In the live version: {live}.")
