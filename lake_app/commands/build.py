import time
from typing import TYPE_CHECKING, TextIO

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake, workers_option
from lake_core.base.timeline import Timeline

if TYPE_CHECKING:
    from lake_app.builder import Outcome
    from lake_core.lake import Lake


@click.command("build")
@click.argument("datasets", metavar="[DATASET]...", nargs=-1)
@click.option("--plan", is_flag=True, help="Show what would run and estimate its cost, without building.")
@click.option(
    "--timeline",
    type=click.File("w", lazy=False),
    metavar="FILE",
    help="Write to FILE when each task ran and on which worker, for a trace viewer such as Perfetto.",
)
@workers_option
@json_option
@with_lake
def command(
    lake: "Lake", datasets: tuple[str, ...], plan: bool, timeline: TextIO | None, workers: int | None, as_json: bool
) -> int:
    """Process new data and publish the datasets that changed.

    Run it after you add data or edit lake.yaml. It takes in the files that wait in the inbox, runs the stages on
    whatever is new, and publishes a version of each dataset that has changed. Name datasets or mixes to build only
    those. A source that fails holds up only the datasets that use it.

    The build first applies your lake.yaml, as `lake settings apply` does. It is refused if the lake's recorded settings
    have a change that you have not pulled.
    """
    from lake_app.bars import Bars
    from lake_core.engine.choice import make_engine
    from lake_core.pipeline.libraries import import_libraries

    if plan:
        from lake_app.output.plans import print_plan

        print_plan(lake, datasets, as_json)
        return 0
    with make_engine(lake.settings, workers, Bars()) as engine:
        engine.timeline = Timeline() if timeline else None
        if lake.settings.engine == "local":  # a cluster is not asked until there is work
            engine.start(import_libraries)
        from lake_app.builder import build_lake

        outcome = build_lake(lake, engine, datasets)
    if timeline and engine.timeline:
        end = time.time()
        timeline.write(engine.timeline.to_json(end))
        serial, whole = engine.timeline.serial_seconds(end), end - engine.timeline.start
        terminal.note(
            f"Fewer than two tasks ran for {serial:.1f} of {whole:.1f} seconds. {timeline.name} has each task."
        )
    return _report(lake, outcome, as_json)


def _report(lake: "Lake", outcome: "Outcome", as_json: bool) -> int:
    from lake_app.output.versions import file_line, headline, print_funnel
    from lake_core.audit.status import lake_status
    from lake_core.audit.summary import summarize_version
    from lake_core.publishing.candidates import manifest_of, with_candidates

    if as_json:
        versions = [summarize_version(lake, manifest) | {"new": new} for manifest, new in outcome.versions]
        for candidate, new in (pair for pair in outcome.candidates if pair[0].state == "waiting"):
            versions.append(summarize_version(with_candidates(lake), manifest_of(lake, candidate)) | {"new": new})
        terminal.print_json(versions)
    else:
        for candidate, new in outcome.candidates:
            if new and candidate.state == "waiting":
                terminal.say(f"Made the candidate {candidate.name}: {headline(manifest_of(lake, candidate))}.")
                terminal.say(f"Trainers cannot read it until it is approved. See `lake review {candidate.dataset}`.")
            else:
                terminal.say(f"Nothing new for {candidate.dataset}. {candidate.fate}")
        for manifest, new in outcome.versions:
            if new:
                terminal.say(f"Published {manifest.name}: {headline(manifest)}.")
                print_funnel(manifest)
            elif lake.published.notice(manifest.dataset, manifest.number):
                terminal.say(
                    f"{manifest.dataset} has no live version: the rows of {manifest.name} were withdrawn. "
                    "Change its drops or settings."
                )
            else:
                terminal.say(f"Nothing new to publish for {manifest.dataset}: the last version is {manifest.name}.")
    if not lake.settings.datasets:
        terminal.note("warning: lake.yaml has no `datasets`, so there is nothing to publish.")
    for failure in outcome.failures:
        terminal.fail(failure)
    for source in lake_status(lake)["sources"] if outcome.failures else ():
        for file in source["files_named"] if source["state"] == "failed" else ():
            terminal.note(f"{source['name']}: {file_line(file)}")
    return max((failure.exit_status for failure in outcome.failures), default=0)
