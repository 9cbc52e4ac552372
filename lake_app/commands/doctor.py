from dataclasses import asdict

import click

from lake_app import terminal
from lake_app.options import chosen_folder, json_option
from lake_core.base.words import plural


@click.command("doctor")
@click.option(
    "--role",
    type=click.Choice(["trainer", "researcher", "auditor", "producer", "pipeline"]),
    help="What this identity is meant to be. Default: what its permissions suggest.",
)
@click.option("--dataset", "datasets", metavar="NAME", multiple=True, help="One that a trainer must be able to read.")
@click.option("--source", metavar="NAME", help="The one that a producer is limited to.")
@click.option("--lake", "folder", metavar="DIR_OR_URL", help="Default: LAKE_HOME, else the current folder.")
@json_option
def command(role: str | None, datasets: tuple[str, ...], source: str | None, folder: str | None, as_json: bool) -> int:
    """Check storage, catalog, key, engine and models; or prove what a role can and cannot reach."""
    from lake_core.deployment.doctor import examine

    role, diagnoses = examine(chosen_folder(folder), role, datasets, source)
    found = []
    if not as_json:
        terminal.say(f"Role: {role}")
    for diagnosis in diagnoses:
        found.append(diagnosis)
        if not as_json:
            terminal.say(f"{'ok' if diagnosis.ok else 'FAILED':<8}{diagnosis.name:<20} {diagnosis.detail}")
    failed = sum(not diagnosis.ok for diagnosis in found)
    if as_json:
        terminal.print_json({"role": role, "ok": not failed, "checks": [asdict(diagnosis) for diagnosis in found]})
    else:
        terminal.say(f"{plural(failed, 'check')} failed." if failed else "All is in order.")
    return 1 if failed else 0
