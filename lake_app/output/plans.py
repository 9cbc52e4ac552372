"""`lake build --plan`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from lake_app.terminal import note, print_json, print_table, say, size
from lake_core.base.words import plural
from lake_core.lake import Lake
from lake_core.landing.inbox import look
from lake_core.pipeline.forecast import forecast
from lake_core.pipeline.plan import Plan, Status
from lake_core.settings.model import LakeSettings

_COSTS = ("cpu_seconds", "requests", "bytes_written")
_DUE = "would be published, if its rows differ from those of its latest version."
_FOLLOWS = "follows"
_OUTCOMES = {"current": "is up to date.", "stale": _DUE, "failed": "failed last time, and would be tried again."}


def _with_followers(settings: LakeSettings, statuses: Iterable[Status]) -> list[Status]:
    """What is made from a dataset that is due becomes due with it."""
    found = {one.name: one for one in statuses if one.kind != "source"}
    for name in (name for generation in settings.generations() for name in generation):
        asked = (settings.source(source).from_dataset for source in settings.datasets[name].sources)
        parents = [one.name for one in asked if one and not one.lake and one.name in found]
        due = [parent for parent in parents if found[parent].state in ("stale", "failed")]
        if due and found[name].state in ("current", "waiting", "stale"):
            message = f"{_FOLLOWS} {due[0]}, which is due. For its cost, run `lake build {due[0]}` and plan again."
            found[name] = replace(found[name], state="stale", message=message)
    return list(found.values())


def print_plan(lake: Lake, datasets: Sequence[str], as_json: bool) -> None:
    lake.history.check()
    steps = list(forecast(lake, datasets))
    known = {name: [value for step in steps if (value := getattr(step, name)) is not None] for name in _COSTS}
    total = {name: round(sum(own), 3) if own or not steps else None for name, own in known.items()}
    statuses = [one for one in _with_followers(lake.settings, Plan(lake).all()) if one.name in datasets or not datasets]
    waiting = len(look(lake.zones.inbox, lake.settings).arrivals)
    if as_json:
        states = [{"name": one.name, "state": one.state, "message": one.message} for one in statuses]
        print_json({"steps": steps, "total": total, "datasets": states, "drops_in_inbox": waiting})
        return

    def cells(seconds: float | None, requests: float | None, written: float | None) -> list[object]:
        return [None if seconds is None else f"{seconds:,.1f}", requests, None if written is None else size(written)]

    if steps:
        rows = [[s.of, s.stage, s.drops, size(s.bytes), *cells(*(getattr(s, n) for n in _COSTS))] for s in steps]
        rows.append(["total", None, None, None, *cells(*total.values())])
        print_table(("of", "stage", "drops", "landed", "CPU-seconds", "requests", "written"), rows)
    else:
        say("No stage has anything to compute.")
    for step in steps:
        if step.calls is not None:
            calls = plural(step.calls, "call")
            say(f"{step.of}: about {calls} to the model, with {step.prompt_tokens:,} tokens of prompts.")
    for one in statuses:
        outcome = one.message if one.message.startswith(_FOLLOWS) else _OUTCOMES.get(one.state)
        say(f"{one.name}: {outcome or f'cannot be built. {one.message}'}")
    if unknown := sorted({step.stage for step in steps if step.cpu_seconds is None and step.calls is None}):
        note(
            f"The total leaves out {', '.join(unknown)}, for which no version has a rate yet. Build a small drop first."
        )
    if waiting:
        note(f"The plan leaves out {plural(waiting, 'drop')} in the inbox, which a build would land first.")
