"""A trace, for the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from lake_app.terminal import note, print_table, say, size
from lake_core.base.words import plural

_MOST_NAMES = 50


def print_trace(answer: Mapping[str, Any]) -> None:
    if namesakes := answer.get("namesakes"):
        say(f"{len(namesakes)} runs logged a model of this name. What follows is of them all; --run picks one.")
        apart = [(one["run"], one["logged"][:16], one["step"], ", ".join(one["versions"])) for one in namesakes]
        print_table(("run", "logged", "step", "versions"), apart[-_MOST_NAMES:])
        say()
    successors = {name: f", replaced by {by}" if by else "" for name, by in answer["withdrawn"].items()}
    marked = [f"{name} (withdrawn{successors[name]})" if name in successors else name for name in answer["versions"]]
    for title, names in {
        "sources": answer["sources"],
        "versions": marked,
        "runs": answer["runs"],
        "models": answer["models"],
    }.items():
        say(f"{title:<9} {_listed(names)}")
    for name in answer.get("outside", ()):
        say(
            f"`{name}` is outside this lake: no run logged it, so what it was trained on is unknown. Is it spelt right?"
        )
    if answer.get("descendants"):
        say(f"fine-tuned into {_listed(answer['descendants'])}")
    if "made_into" in answer:
        _print_relatives("Made from", answer["made_from"])
        _print_relatives("Made into", answer["made_into"])
    elif answer.get("made_from"):
        say(f"Not read itself, but its data was made from: {_listed(answer['made_from'])}")
    for record in answer.get("records", ()):
        _print_record(record)
    if "reads" in answer:
        _print_reads(answer)
    if answer.get("drops"):
        say()
        print_table(
            ("source", "drop", "files", "size"),
            [(d["source"], d["drop"], d["files"], size(d["bytes"])) for d in answer["drops"]],
        )
        say()
        rows = [(f["source"], f["drop"], f["name"], size(f["bytes"]), f["sha256"][:16]) for f in answer["files"]]
        print_table(("source", "drop", "raw file", "size", "sha256 as landed"), rows, widest=80)
        if more := sum(drop["files"] for drop in answer["drops"]) - len(rows):
            note(f"--all-files lists {plural(more, 'more file')}.")


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more (--json has all)" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more if names else "none"


def _print_relatives(title: str, relatives: Sequence[Mapping[str, Any]]) -> None:
    if relatives:
        say(f"\n{title}:")
        rows = [(one["id"], one["generation"], one["through"], ", ".join(one["versions"])) for one in relatives]
        print_table(("document", "generation", "through", "versions"), rows[:_MOST_NAMES])
    if len(relatives) > _MOST_NAMES:
        say(f"and {len(relatives) - _MOST_NAMES:,} more, which --json lists.")


def _print_record(record: Mapping[str, Any]) -> None:
    status = "running, or killed" if record["status"] == "started" else record["status"]
    say(f"\nRun {record['run']}, started {record['started'][:16].replace('T', ' ')} UTC, {status}")
    for launch in record["launches"]:
        if launch["commit"]:
            say(f"  code   {launch['commit'][:12]}{' with uncommitted changes' * launch['dirty']}")
        if launch["params"]:
            say(f"  params {_pairs(launch['params'])}")
    for stream in record["streams"][:_MOST_NAMES]:
        steps = (
            f"steps {stream['start']:,} to {stream['stop'] - 1:,}"
            if stream["stop"] > stream["start"]
            else f"from step {stream['start']:,}"
        )
        steps += "" if stream["closed"] else " and perhaps on"
        rows = "pictures" if stream["options"].get("unit") == "images" else f"x {stream['seq_len']} tokens"
        say(
            f"  read   {stream['version']} ({stream['split']}), {steps}, "
            f"{stream['global_batch']} {rows}, seed {stream['seed']}"
            + (f"; switched from {stream['succeeds']}" if stream["succeeds"] else "")
        )
    for model in record["models"][-_MOST_NAMES:]:
        facts = (
            model["step"] is not None and f"step {model['step']:,}",
            model["parent"] and f"from {model['parent']}",
            _pairs(model["metrics"]),
            model["uri"],
        )
        say(f"  model  {', '.join([model['name'], *(fact for fact in facts if fact)])}")


def _print_reads(answer: Mapping[str, Any]) -> None:
    if not answer["versions"]:
        note("No version holds a document with this id.")
    elif answer["reads"]:
        words = {True: "yes", False: "no", None: "unknown"}
        say()
        rows = [(one["run"], words[one["read"]], ", ".join(map(str, one["steps"][:8]))) for one in answer["reads"]]
        print_table(("run", "read it", "at steps"), rows)
        if answer["model_reads"]:
            say()
            print_table(("model", "read it"), [(one["model"], words[one["read"]]) for one in answer["model_reads"]])
        say(f"\nModels known to have read it: {_listed(answer['models_that_read'])}")


def _pairs(values: Mapping[str, Any]) -> str:
    text = " ".join(
        f"{name}={value:.6g}" if isinstance(value, float) else f"{name}={value}" for name, value in values.items()
    )
    return " ".join(text[:300].split()) + ("…" if len(text) > 300 else "")
