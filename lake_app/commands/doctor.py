from dataclasses import asdict

import click

from lake_app import terminal
from lake_app.options import chosen_folder, json_option
from lake_core.base.words import plural


@click.command("doctor")
@click.option(
    "--role",
    type=click.Choice(["trainer", "researcher", "auditor", "producer", "pipeline"]),
    help="The role that your credentials are meant to have. Default: the role that their permissions suggest.",
)
@click.option(
    "--dataset",
    "datasets",
    metavar="NAME",
    multiple=True,
    help="A dataset that the trainer must be able to read. May be repeated.",
)
@click.option("--source", metavar="NAME", help="The source that the producer is limited to.")
@click.option(
    "--lake",
    "folder",
    metavar="DIR_OR_URL",
    help="The lake's folder, or its storage URL. Default: LAKE_HOME, else the current folder.",
)
@json_option
def command(role: str | None, datasets: tuple[str, ...], source: str | None, folder: str | None, as_json: bool) -> int:
    """Check the lake's set-up, or the permissions of a role.

    Run it after you deploy a lake or hand out credentials. It tests what your credentials can and cannot do in each
    zone of the storage. For the pipeline role it also checks the catalog, the signing key, the engine and the models.
    The exit status is 1 if a check fails.
    """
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
