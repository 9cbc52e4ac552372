from pathlib import Path
from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake, workers_option

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("review")
@click.argument("ref", required=False)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The HTML file to write. Default: reports/REF-review.html in the lake's folder.",
)
@workers_option
@json_option
@with_lake
def command(lake: "Lake", ref: str | None, output: Path | None, workers: int | None, as_json: bool) -> None:
    """Show what a version that waits for review would change.

    A dataset with `review: required` is built as a candidate, which trainers cannot read yet. This command compares the
    candidate with the live version, and also writes the comparison as an HTML page. Run it before `lake approve` or
    `lake reject`. With no REF, it lists the candidates that are waiting.
    """
    from lake_app.bars import Bars
    from lake_app.output.reviews import print_candidates, print_review
    from lake_core.engine.choice import make_engine
    from lake_core.publishing.candidates import waiting_candidates
    from lake_core.review.candidate import review_of, review_page
    from lake_core.team.decisions import find_candidate

    lake.history.check()
    if ref is None:
        print_candidates(waiting_candidates(lake.history), as_json)
        return
    candidate = find_candidate(lake, ref)
    with make_engine(lake.settings, workers, Bars()) as engine:
        review = review_of(lake, engine, candidate)
    path = (output or lake.folder / "reports" / f"{candidate.name}-review.html").resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(review_page(review), "utf-8")
    if as_json:
        terminal.print_json(review | {"path": str(path)})
    else:
        print_review(review)
        terminal.say(f"Its page is {path}")
