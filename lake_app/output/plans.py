"""`lake build --plan`."""

from collections.abc import Sequence

from lake_app.terminal import note, plural, print_json, print_table, say, size
from lake_core.lake import Lake
from lake_core.landing.inbox import look
from lake_core.pipeline.forecast import forecast

_COSTS = ("cpu_seconds", "requests", "bytes_written")


def print_plan(lake: Lake, datasets: Sequence[str], as_json: bool) -> None:
    lake.history.check()
    steps = list(forecast(lake, datasets))
    total = {name: round(sum(getattr(step, name) or 0 for step in steps), 3) for name in _COSTS}
    waiting = len(look(lake.zones.inbox, lake.settings).arrivals)
    if as_json:
        print_json({"steps": steps, "total": total, "drops_in_inbox": waiting})
        return

    def cells(seconds: float | None, requests: float | None, written: float | None) -> list[object]:
        return [None if seconds is None else f"{seconds:,.1f}", requests, None if written is None else size(written)]

    if steps:
        rows = [[s.of, s.stage, s.drops, size(s.bytes), *cells(*(getattr(s, n) for n in _COSTS))] for s in steps]
        rows.append(["total", None, None, None, *cells(*total.values())])
        print_table(("of", "stage", "drops", "landed", "CPU-seconds", "requests", "written"), rows)
    else:
        say("No stage has work to do.")
    if unknown := sorted({step.stage for step in steps if step.cpu_seconds is None}):
        note(
            f"The total leaves out {', '.join(unknown)}, for which no version has a rate yet. Build a small drop first."
        )
    if waiting:
        note(f"The plan leaves out {plural(waiting, 'drop')} in the inbox, which a build would land first.")
