from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("settings")
@click.argument("action", type=click.Choice(["diff", "pull", "apply"]))
@click.option(
    "--discard", is_flag=True, help="With pull: undo your own edits too. A copy of them is kept in .checkout/saved."
)
@click.option(
    "--force",
    is_flag=True,
    help="With apply: go ahead even if the record has changes that your checkout lacks, and undo those changes.",
)
@click.option("--check", is_flag=True, help="With diff: exit with status 1 if your checkout differs from the record.")
@json_option
@with_lake
def command(lake: "Lake", action: str, discard: bool, force: bool, check: bool, as_json: bool) -> int:
    """Keep your lake.yaml in step with the lake's settings.

    When several people share a lake, each has a folder with a lake.yaml, called a checkout, and the lake keeps the
    settings of record in its history. `diff` shows how your checkout differs from the record. `pull` brings the
    record's changes into your checkout. `apply` makes your checkout's settings the record.
    """
    if (discard and action != "pull") or (force and action != "apply") or (check and action != "diff"):
        raise click.UsageError("--discard goes with pull, --force with apply, and --check with diff.")
    if action == "diff":
        return int(_diff(lake, as_json) and check)
    if action == "pull":
        _pull(lake, discard, as_json)
    else:
        _apply(lake, force, as_json)
    return 0


def _diff(lake: "Lake", as_json: bool) -> bool:
    from lake_core.team.comparison import FILES, Comparison, shown

    lake.history.check()
    comparison = Comparison.of(lake)
    record, differences = comparison.record, comparison.differences()
    if as_json:
        facts = record and {"number": record.number, "by": record.by, "time": record.time}
        terminal.print_json({"record": facts, "behind": comparison.is_behind, "differences": differences})
    elif record is None:
        terminal.say("This lake has no settings of record yet. `lake settings apply` or `lake build` makes the first.")
    elif not differences:
        terminal.say(f"This checkout has the settings of record, {record}.")
    else:
        terminal.say(f"The settings of record are {record}.")
        rows = []
        for one in differences:
            values = (
                shown(one[side], is_file=one["setting"].startswith(f"{FILES}.")) for side in ("record", "checkout")
            )
            rows.append((one["setting"], *values, one["changed_in"]))
        terminal.print_table(("setting", "record", "checkout", "changed in"), rows)
        if comparison.is_behind:
            terminal.say("This checkout is behind. `lake settings pull` brings it up to date.")
        else:
            terminal.say("`lake settings apply` or `lake build` makes these edits the record.")
    return bool(differences)


def _pull(lake: "Lake", discard: bool, as_json: bool) -> None:
    from lake_core.team.pulling import pull_settings

    pulled = pull_settings(lake, discard=discard)
    if as_json:
        terminal.print_json(
            {"number": pulled.record.number} | {key: getattr(pulled, key) for key in ("changed", "overruled", "saved")}
        )
        return
    terminal.say(f"This checkout is up to date with the settings of record, {pulled.record}.")
    for name in pulled.changed:
        terminal.say(f"  {name}")
    if pulled.overruled:
        terminal.note(f"warning: your edits gave way to the record in: {', '.join(pulled.overruled)}.")
    if pulled.lost_comments:
        terminal.note(
            "warning: the change splits values that shared an anchor, so lake.yaml was written anew, with no comments."
        )
    for path in pulled.saved:
        terminal.note(f"Your {path.name} is kept as {path}.")


def _apply(lake: "Lake", force: bool, as_json: bool) -> None:
    from lake_core.team.applying import apply_settings

    applied = apply_settings(lake, force=force)
    if as_json:
        is_new = applied.changed is not None
        terminal.print_json({"number": applied.record.number, "new": is_new, "changed": applied.changed or []})
    else:
        terminal.say(str(applied))
