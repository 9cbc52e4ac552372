"""What `lake repair` and `lake verify --all` found."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from lake_app.terminal import say
from lake_core.base.words import plural

if TYPE_CHECKING:
    from lake_core.audit.repair.findings import Scrub

_MOST_LINES = 50


def faults_as_json(scrub: "Scrub") -> dict[str, Any]:
    return {"faults": [asdict(fault) for fault in scrub.faults], "notes": scrub.notes}


def print_faults(scrub: "Scrub") -> None:
    titles = {"mendable": "Can be mended", "mended": "Mended", "given up": "Given up", "lost": "Beyond repair"}
    for state, title in titles.items():
        if faults := [fault for fault in scrub.faults if fault.state == state]:
            say(f"{title}:")
            for fault in faults[:_MOST_LINES]:
                say(f"  {fault.problem}")
                if fault.versions:
                    say(f"    It affects {', '.join(fault.versions)}.")
                if state == "lost":
                    say(f"    {fault.advice}")
            if len(faults) > _MOST_LINES:
                say(f"  and {plural(len(faults) - _MOST_LINES, 'more fault')}, which --json lists.")
    for note in dict.fromkeys(scrub.notes):
        say(note)
    if not scrub.faults:
        say("Nothing is lost or damaged.")
    elif any(fault.state == "mendable" for fault in scrub.faults):
        say("Nothing was changed. To mend it, run `lake repair --yes`.")
