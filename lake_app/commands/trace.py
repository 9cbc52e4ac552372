import json
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("trace")
@click.option("--model", metavar="NAME", help="Trace a model back to its versions, sources, drops and raw files.")
@click.option(
    "--run",
    metavar="NAME",
    help="Trace a training run back in the same way, by its id or name. With --model: the run that logged the model, "
    "if several runs logged that name.",
)
@click.option("--source", metavar="NAME", help="Trace a source forward to versions and models.")
@click.option("--version", metavar="REF", help="Trace a version back to its sources and forward to models.")
@click.option(
    "--id", metavar="ID", help="Trace a document forward to versions and models, and say whether each run read it."
)
@click.option(
    "--text",
    type=click.File("rb"),
    help="Trace the passages of this text file to documents, models and steps. Give - for standard input.",
)
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    default=10,
    show_default=True,
    help="With --text: the most documents to list for each passage.",
)
@click.option("--all-files", is_flag=True, help="List every raw file. Default: up to 10, or 1,000 with --json.")
@json_option
@with_lake
def command(lake: "Lake", text: BinaryIO | None, limit: int, all_files: bool, as_json: bool, **subject: Any) -> None:
    """Follow lineage between sources, versions and models.

    Use it to learn what a model was trained on, or which models a source, a document or a passage of text went into.
    The option that you give says where the trace starts.
    """
    from lake_app.output.traces import print_trace
    from lake_core.lineage.run_reports import announcing_reports
    from lake_core.lineage.trace import trace

    if text and any(subject.values()):
        raise click.UsageError("--text is traced alone. Its answer names every model that read a passage.")
    with announcing_reports(lake):
        if text:
            _trace_text(lake, text, limit, as_json)
        else:
            answer = trace(lake, **subject, most_files=None if all_files else 1000 if as_json else 10)
            (terminal.print_json if as_json else print_trace)(answer)


def _trace_text(lake: "Lake", file: BinaryIO, limit: int, as_json: bool) -> None:
    from lake_app.bars import Bars
    from lake_app.output.passages import print_passages
    from lake_core.engine.choice import make_engine
    from lake_core.lineage.texts import MOST_CHARACTERS, trace_text
    from lake_core.stages.extract.encodings import decode, is_binary, wide_encoding

    data = file.read(4 * MOST_CHARACTERS + 4)
    if is_binary(data) and not wide_encoding(data):
        raise click.UsageError("--text takes a file of plain text. Save the text as one.")
    with make_engine(lake.settings, None, Bars()) as engine:
        answer = trace_text(lake, _without_json(decode(data)), most=limit, engine=engine)
    (terminal.print_json if as_json else print_passages)(answer)


def _without_json(text: str) -> str:
    """Outputs are often logged as JSON or JSON Lines, whose escapes would break up the words."""
    for parts in ([text], text.strip().split("\n")):
        with suppress(ValueError, RecursionError):
            return "\n\n".join(_strings([json.loads(part) for part in parts if part.strip()]))
    return text


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)
