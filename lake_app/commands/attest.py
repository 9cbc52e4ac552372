from pathlib import Path
from typing import Any

import click

from lake_app import terminal
from lake_app.options import json_option, open_lake, public_key_option
from lake_core.base.words import plural
from lake_format.envelope import PublicKey


@click.command("attest")
@click.argument("model", required=False)
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="The file to write the attestation to."
)
@click.option(
    "--run", metavar="NAME", help="The run that logged the model, if several runs logged a model of this name."
)
@click.option(
    "--weights",
    type=click.Path(exists=True, path_type=Path),
    help="The model's weights, as a file or folder. Their hashes are added, or with --check compared.",
)
@click.option(
    "--check",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Check this attestation file. Needs --public-key, but no lake.",
)
@public_key_option
@click.option("--public-key-only", is_flag=True, help="Print the lake's public key as PEM, to give to an auditor.")
@click.option("--lake", "folder", metavar="DIR", help="The lake's folder. Default: LAKE_HOME, else the current folder.")
@json_option
def command(
    model: str | None,
    output: Path | None,
    run: str | None,
    weights: Path | None,
    check: Path | None,
    key: PublicKey | None,
    public_key_only: bool,
    folder: str | None,
    as_json: bool,
) -> None:
    """Write or check signed evidence of a model's training data.

    `lake attest MODEL -o FILE` writes the evidence, which is called an attestation. An auditor can then check it with
    `lake attest --check FILE --public-key PEM`, without access to the lake.
    """
    from lake_core.audit.attestation import attest, check_weights, read_attestation

    if [bool(model and output), bool(check and key), public_key_only].count(True) != 1:
        raise click.UsageError("Give MODEL -o FILE, or --check FILE --public-key PEM, or --public-key-only.")
    if public_key_only:
        terminal.say(open_lake(folder).for_reading().public_key().pem().rstrip())
    elif check and key:
        statement = read_attestation(check, [key])
        if weights:
            check_weights(statement, weights)
        if as_json:
            terminal.print_json({"ok": True, "key": key.id, "statement": statement})
        else:
            terminal.say(f"{check} is signed by the key {key.id}, and has not changed since.")
            if files := len(statement["subject"]) - 1:
                compared = f"{weights} matches" if weights else "Give --weights to compare"
                terminal.say(f"It has the hashes of {plural(files, 'file')} of weights. {compared} them.")
            _describe(statement["predicate"])
    elif model and output:
        lake = open_lake(folder).for_reading()
        envelope = attest(lake, model, run, weights)
        if not lake.history.can_sign():
            terminal.note(
                "The lake does not vouch for your key, so `--check` needs the one that `lake key --new` prints."
            )
        output.write_bytes(envelope.to_json() + b"\n")
        if as_json:
            terminal.print_json({"model": model, "file": str(output), "key": envelope.signatures[0][0]})
        else:
            terminal.say(f"Wrote {output}, signed by the key {envelope.signatures[0][0]}.")
            _describe(read_attestation(output, None)["predicate"])


def _describe(said: dict[str, Any]) -> None:
    terminal.say(f"It says, as of {said['attested'][:19]} UTC and entry {said['history']['number']} of the history:")
    terminal.say(f"  {said['model']} comes from {', '.join(run['run'] for run in said['runs']) or 'no recorded run'}.")
    for one in said["versions"]:
        sources = ", ".join(f"{source['name']} ({source['license']})" for source in one["sources"])
        name = one["version"] + (" (now withdrawn)" if one["withdrawn"] else "")
        terminal.say(f"  {name}, fingerprint {one['fingerprint']}, from {sources}")
    for stream in (stream for run in said["runs"] for stream in run["streams"]):
        steps = plural(stream["stop"] - stream["start"], "step")
        terminal.say(f"  {steps} of {stream['version']}, from step {stream['start']}")
    for one in said["erasures"]:
        held = f"took records that {', '.join(one['held_by'])} held" if one["held_by"] else "has no receipt"
        terminal.say(f"  Erasure {one['erasure']} {held}.")
    terminal.say("It shows what the key's holder and the runs reported, not that the model saw nothing else.")
