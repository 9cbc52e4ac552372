from typing import TYPE_CHECKING, Any

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake
from lake_core.base.words import plural

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("status")
@click.option(
    "--check",
    is_flag=True,
    help="Exit with status 1 if something needs a person, such as a failed source or a held record.",
)
@click.option("--metrics", is_flag=True, help="Print metrics in Prometheus's text format.")
@json_option
@with_lake
def command(lake: "Lake", check: bool, metrics: bool, as_json: bool) -> int:
    """Show what is waiting, out of date or failed, and why.

    It covers the inbox, the sources, the datasets and the erasures. Run it to see whether a build is due or why one
    failed, or from a monitoring job with --check or --metrics.
    """
    from lake_core.audit.status import lake_status

    if metrics and as_json:
        raise click.UsageError("Give --metrics or --json, not both.")
    status = lake_status(lake)
    if metrics:
        from lake_core.audit.metrics import lake_metrics

        click.echo(lake_metrics(lake, status), nl=False)
    elif as_json:
        terminal.print_json(status)
    else:
        _print_status(status)
    if check and status["needs_a_person"]:
        terminal.note(f"A person is needed: {'; '.join(status['needs_a_person'])}.")
        return 1
    return 0


def _print_status(status: dict[str, Any]) -> None:
    from lake_app.output.versions import file_line

    size = terminal.size
    tables: dict[tuple[str, ...], list[tuple[object, ...]]] = {
        ("inbox", "drop", "files", "size", "state"): [
            (a["source"], a["drop"], a["files"], size(a["bytes"]), a["state"]) for a in status["inbox"]
        ],
        ("source", "drops", "files", "size", "state"): [
            (s["name"], s["drops"], s["files"], size(s["bytes"]), s["state"]) for s in status["sources"]
        ],
        ("dataset", "latest", "state"): [(d["name"], d["latest"], d["state"]) for d in status["datasets"]],
        ("erasure", "state"): [(e["id"], e["state"]) for e in status["erasures"]],
    }
    for header, rows in tables.items():
        if rows:
            terminal.print_table(header, rows)
            terminal.say()
    for item in (*status["sources"], *status["datasets"]):
        for line in item["message"].splitlines():
            terminal.say(f"{item['name']}: {line}")
        for file in item.get("files_named", ()):
            terminal.say(f"  {file_line(file)}")
    if any(erasure["state"] == "pending" for erasure in status["erasures"]):
        terminal.say("Nothing is published until the pending erasure is finished. `lake build` finishes it.")
    if (settings := status["settings"]) and settings["checkout"] != "same":
        how = "is behind them" if settings["checkout"] == "behind" else "has edits that are not applied"
        terminal.say(f"This is by the settings of record. This checkout {how}: see `lake settings diff`.")
    if status["held"]:
        terminal.say(f"Held on suspicion: {plural(len(status['held']), 'record')}. `lake held` lists them.")
    for problem in status["problems"]:
        terminal.say(problem)
