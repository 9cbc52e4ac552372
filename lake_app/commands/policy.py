from collections.abc import Sequence
from typing import Any

import click

from lake_app import terminal
from lake_app.options import chosen_folder, json_option
from lake_core.base.words import plural


@click.command("policy")
@click.argument("role", type=click.Choice(["trainer", "researcher", "auditor", "producer", "pipeline"]))
@click.option(
    "--dataset",
    "datasets",
    metavar="NAME",
    multiple=True,
    help="Limit a trainer or a researcher to this dataset. May be repeated.",
)
@click.option(
    "--source", "sources", metavar="NAME", multiple=True, help="Limit a producer to this source. May be repeated."
)
@click.option("--sandbox", metavar="URL", help="The URL of the researcher's own lake. Required for that role.")
@click.option(
    "--part",
    type=click.IntRange(min=1),
    help="Print only this part of a policy that is too long for IAM, counting from 1.",
)
@click.option(
    "--cloud",
    type=click.Choice(["s3", "gcs", "azure"]),
    help="The cloud to print permissions for, if the role's zones are on several clouds.",
)
@click.option("--lake", "folder", metavar="DIR", help="The lake's folder. Default: LAKE_HOME, else the current folder.")
@json_option
def command(
    role: str,
    datasets: tuple[str, ...],
    sources: tuple[str, ...],
    sandbox: str | None,
    part: int | None,
    cloud: str | None,
    folder: str | None,
    as_json: bool,
) -> None:
    """Print the cloud permissions that a role needs.

    The permissions give the role what it needs of this lake's storage, and no more. Grant them in your cloud when you
    set up a person or a job, then test them with `lake doctor`. This command is unrelated to `policy` in lake.yaml.
    """
    from lake_core.deployment.policies import aws, azure, google
    from lake_core.deployment.policies.grants import grants_of, sandbox_store, with_parts
    from lake_core.lake import Lake

    if (datasets and role not in ("trainer", "researcher")) or (sources and role != "producer"):
        raise click.UsageError("--dataset is for a trainer or a researcher, and --source for a producer.")
    if bool(sandbox) != (role == "researcher"):
        raise click.UsageError("A researcher, and no other role, needs --sandbox, such as s3://bucket/sandboxes/NAME.")
    # Policies are needed before anyone has credentials.
    lake = Lake(chosen_folder(folder), contact=False)
    readable = with_parts(lake.published, lake.settings, datasets)
    if added := [name for name in readable if name not in datasets]:
        terminal.note(f"A mix is read from its parts, so the policy also covers all of {', '.join(added)}.")
    if role == "auditor":
        terminal.note("An auditor also reads the catalog. In PostgreSQL: GRANT pg_read_all_data TO their_role")
    names = [*readable, *sources]
    own = sandbox_store(sandbox, lake.zones) if sandbox else None
    cloud = grants_of(role, lake.zones, names, cloud, own)[0].store.cloud
    write = {"s3": aws.policy, "gcs": google.policy, "azure": azure.policy}[cloud]

    def make(some: Sequence[str]) -> dict[str, Any]:
        return write(grants_of(role, lake.zones, some, cloud, own))

    pieces = aws.in_pieces(make, names) if cloud == "s3" else [make(names)]
    if part and part > len(pieces):
        raise click.UsageError(f"This policy has {plural(len(pieces), 'part')}.")
    if part is None and len(pieces) > 1:
        terminal.note(
            f"warning: IAM takes {aws.MOST_CHARACTERS:,} characters in a policy, and this is longer. "
            f"Attach it as {len(pieces)} policies, which --part 1 to --part {len(pieces)} print."
        )
    terminal.print_json(pieces[part - 1] if part else make(names))
