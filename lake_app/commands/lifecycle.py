from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("lifecycle")
@click.option("--yes", is_flag=True, help="Set the rule on the bucket. The bucket's other rules stay.")
@json_option
@with_lake
def command(lake: "Lake", yes: bool, as_json: bool) -> None:
    """Show or set the S3 rule that makes old raw files cheaper.

    The bucket's lifecycle rule moves raw files to a cheaper storage class, as `s3.cold_raw` in lake.yaml says. Run the
    command with --yes after you change that setting.
    """
    from lake_core.deployment.lifecycle import apply_rules, wanted_rules

    raw, rules = wanted_rules(lake.zones.raw, lake.settings)
    changed = yes and apply_rules(lake.zones.raw, lake.settings)
    if as_json:
        terminal.print_json({"bucket": raw.bucket, "rules": rules, "changed": changed})
        return
    if cold := lake.settings.s3.cold_raw:
        terminal.say(f"Files in {raw.url()} are to move to {cold.storage_class} after {cold.after_days} days.")
    else:
        terminal.say(f"lake.yaml has no `s3.cold_raw`, so files in {raw.url()} are to stay in their class.")
    if yes:
        terminal.say("The bucket's rules now say so." if changed else "The bucket's rules already say so.")
    else:
        terminal.note("Nothing was changed. Add --yes to set the bucket's rules.")
