import sys
from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake

if TYPE_CHECKING:
    from lake_core.lake import Lake

_SHOWN_ROWS = 200


@click.command("sql")
@click.argument("query")
@json_option
@with_lake
def command(lake: "Lake", query: str, as_json: bool) -> None:
    """Query versions with DuckDB's SQL.

    Each version is a table, as in `SELECT count(*) FROM "web@3"`. The table `"web@3/ledger"` says what happened to each
    input record of that version, so use it to count removals.
    """
    from itertools import islice

    from lake_core.audit.sql import run_query

    with run_query(lake, query) as (columns, rows):
        if as_json:
            names = [name if name not in columns[:at] else f"{name}_{at}" for at, name in enumerate(columns)]
            opened = False
            for row in rows:
                sys.stdout.buffer.write(b"," if opened else b"[")
                terminal.print_json(dict(zip(names, row, strict=True)), indent=False)
                opened = True
            sys.stdout.buffer.write(b"]\n" if opened else b"[]\n")
            return
        shown, widest = list(islice(rows, _SHOWN_ROWS)), 200 if len(columns) == 1 else 60
        terminal.print_table(columns, shown, widest)
        if any(isinstance(cell, str) and len(cell) > widest for row in shown for cell in row):
            terminal.note("Long values are cut. --json prints them whole.")
        if next(rows, None) is not None:
            terminal.note(f"Only the first {_SHOWN_ROWS} rows are shown. --json prints them all.")
