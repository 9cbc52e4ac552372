from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake, workers_option
from lake_core.base.words import plural

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("reproduce")
@click.argument("ref")
@workers_option
@json_option
@with_lake
def command(lake: "Lake", ref: str, workers: int | None, as_json: bool) -> int:
    """Build a version again from its raw files, and compare.

    Use it to show that the raw files and the recorded settings really give this version. It does not use the cache of
    stage outputs, except where its output says so, and so costs as much as a full build. The exit status is 1 if the
    result differs.
    """
    from lake_app.bars import Bars
    from lake_core.audit.reproduce import reproduce
    from lake_core.engine.choice import make_engine

    name = lake.published.manifest(ref).name
    with make_engine(lake.settings, workers, Bars()) as engine:
        results = reproduce(lake, engine, name)
    same = all(result["same"] for result in results)
    if as_json:
        mix = {"version": name, "same": same, "parts": results}
        terminal.print_json(results[0] if results[0]["version"] == name else mix)
        return int(not same)
    for result in results:
        if result["same"]:
            terminal.say(f"{result['version']} is reproduced: the same rows{' and bytes' * result['same_bytes']}.")
        else:
            terminal.say(f"{result['version']} differs, first at the stage `{result['first_difference']}`.")
            for change in result["changed"]:
                terminal.say("  {name} was {from}, and is {to}".format_map(change))
            if not result["changed"]:
                terminal.say("  No recorded code or library version has changed. That stage may not be repeatable.")
        if stage := result["started_after"]:
            terminal.say(
                f"  It was made by {result['made_by']}. The stage `{stage}` has changed since, so the rebuild "
                "started after it, from the version's stored stage outputs. That is no damage."
            )
        for stage in result["stored_scores"]:
            terminal.say(f"  The stage `{stage}` has a Hugging Face model, so its stored scores were used.")
        if not result["labels_compared"]:
            terminal.say("  Its labels were matched by older rules, so they were not compared. That is no damage.")
        if taken := result["taken_from_ledger"]:
            terminal.say(f"  {plural(taken, 'removal')} came from the ledger, as an erased record had a part.")
        if result["replayed"]:
            terminal.say(f"  After the erasure, what {', '.join(result['replayed'])} did was taken from the ledger.")
    return int(not same)
