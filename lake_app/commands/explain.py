from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("explain")
@click.argument("ref")
@click.option("--id", "id_", metavar="ID", help="Find the document by its id.")
@click.option("--url", metavar="URL", help="Find the document by its URL.")
@click.option(
    "--text", metavar="WORDS", help="Find the document by words in its raw or published text. Case is ignored."
)
@click.option(
    "--limit", type=click.IntRange(min=1), default=5, show_default=True, help="The most matching records to show."
)
@json_option
@with_lake
def command(
    lake: "Lake", ref: str, id_: str | None, url: str | None, text: str | None, limit: int, as_json: bool
) -> None:
    """Show what each stage did to one document.

    It follows the document from its raw file to its shard, or to the rule that removed it. Use it when a document is
    missing from a version or looks wrong. Give one of --id, --url and --text.
    """
    from lake_app.output.paths import print_path
    from lake_core.audit.explain import explain
    from lake_format.errors import LakeError

    given = {by: value for by, value in {"id": id_ and id_.strip().lower(), "url": url, "text": text}.items() if value}
    if len(given) != 1:
        raise click.UsageError("Give one of --id, --url and --text.")
    [(by, value)], manifest = given.items(), lake.published.manifest(ref)
    if not (paths := explain(lake, manifest, by, value, limit)):
        raise LakeError(
            f"No record that went into {manifest.name} has that {by}. "
            "`lake ledger` lists them; of an erased one only its number is left."
        )
    if as_json:
        terminal.print_json(paths)
        return
    for path in paths:
        print_path(path)
    if len(paths) == limit:
        terminal.note(f"The search stopped at {limit} records. --limit takes more.")
