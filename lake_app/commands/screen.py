from pathlib import Path
from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("screen")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--source", metavar="NAME", help="Use this source's `pii` settings. Default: the built-in settings.")
@json_option
@with_lake
def command(lake: "Lake", file: Path, source: str | None, as_json: bool) -> None:
    """Measure how well screening finds personal data.

    FILE holds texts in which you have labelled the personal data. The command prints recall and precision for each
    kind, so that you can test `pii` settings on your own data. Nothing is stored.
    """
    from lake_core.stages.privacy.accuracy import measure, read_labelled
    from lake_core.stages.privacy.redaction import Redactor
    from lake_core.stages.privacy.stage import screening_stage
    from lake_format.names import did_you_mean

    if source and source not in lake.settings.sources and source not in lake.history.drops():
        raise click.UsageError(f"lake.yaml has no source `{source}`.{did_you_mean(source, lake.settings.sources)}")
    stage = screening_stage(lake.settings.source(source or "").pii, lake.artifacts())
    result = measure(Redactor(stage.pii, stage.names, stage.recognizers), read_labelled(file))
    if as_json:
        terminal.print_json(result)
        return

    def share(value: float | None) -> str:
        return "" if value is None else f"{value:.1%}"

    rows = [
        (k, v["labelled"], share(v["recall"]), v["findings"], share(v["precision"])) for k, v in result["kinds"].items()
    ]
    terminal.print_table(("kind", "labelled", "recall", "findings", "precision"), rows)
    for title in ("missed", "wrong"):
        if result[title]:
            terminal.say()
            terminal.print_table(("record", "kind", title), [list(one.values()) for one in result[title]], widest=80)
