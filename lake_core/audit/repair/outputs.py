"""Checking the stage outputs, and erasing again what a backup has brought back into them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from lake_core.audit.repair.chunks import Rebuilder
from lake_core.audit.repair.findings import Scrub
from lake_core.audit.repair.versions import Version, Versions, is_being_rewritten
from lake_core.base.keys import sha256_of
from lake_core.erasure import journal
from lake_core.erasure.rewrite.outputs import erase_from_outputs, holds_any, markers_with_notes
from lake_core.erasure.rewrite.rewriter import Rewriter
from lake_core.runtime.chunks import Records, is_whole
from lake_core.runtime.hashed import in_fair_tasks
from lake_core.runtime.markers import outputs_in, read_marker
from lake_core.stages.dedup.held_out import OUTPUT as HELD_OUT_COPIES
from lake_core.stages.dedup.policy import OUTPUT as DEDUP
from lake_core.stages.select.top import STAGE as TOP
from lake_format.errors import DamagedError
from lake_format.storage import Store

_BACK, _DAMAGED, _MISSING = "has erased records again", "is damaged", "is missing"


def mend_outputs(scrub: Scrub, versions: Versions) -> None:
    store, history = scrub.lake.zones.curated, scrub.lake.history
    states, markers = _survey(scrub)
    if back := {path for path, state in states.items() if state == _BACK}:
        for path in sorted(back):
            scrub.found("erased", f"{store.url(path)} {_BACK}.")
        if scrub.mending:
            records = {folder: history.erased_in(folder) for folder in {path.rpartition("/")[0] for path in back}}
            with scrub.lake.workspace(scrub.engine).scratch() as notes:
                erase_from_outputs(history, scrub.engine, Rewriter(notes), records)
            states, markers = _survey(scrub)
    needed = _needed(versions)
    vouched = {path for paths in markers.values() for path in paths or ()}
    faulty = {path: state for path, state in states.items() if state == _DAMAGED}
    faulty |= dict.fromkeys((needed.keys() | vouched) - states.keys(), _MISSING)
    rebuilder = Rebuilder(scrub, versions, set(faulty), whole=states.keys() - faulty.keys())
    for path, state in sorted(faulty.items()):
        if scrub.mending and state == _DAMAGED and path not in needed:
            store.delete(path)
    reasons = {path: rebuilder.rebuild(path) for path in sorted(faulty)}
    for key, paths in markers.items():
        if paths is None:
            scrub.found("memo", f"{store.url(key)} {_DAMAGED}.", partial(store.delete, key))
        elif scrub.mending and not rebuilder.whole.issuperset(paths):
            store.delete(key)
    if scrub.mending and faulty:
        reasons = rebuilder.finish(reasons)
    for path, state in sorted(faulty.items()):
        if reasons[path] and path in needed:
            advice = (
                f"{reasons[path]} Restore it from a backup. Without it, its versions cannot be verified or explained."
            )
            names, problem = versions.names(needed[path].__contains__), f"{store.url(path)} {state}."
            scrub.beyond_repair("layer", f"curated/{path}", problem, advice, names, partial(store.delete, path))
        else:
            scrub.found("layer", f"{store.url(path)} {state}.")


def _needed(versions: Versions) -> dict[str, list[Version]]:
    """Every ledger, and what explains a live version. The decisions of dedup and `top` are all in its ledger."""
    needed = defaultdict(list)
    for version in versions.all:
        sources, tables = (version.recipe.sources, version.recipe.tables) if version.recipe else ((), ())
        for source in (*sources, *tables):
            for chunk in source.chunks():
                for output in chunk.outputs if version.live or source in tables else [chunk.top]:
                    if output.stage not in (HELD_OUT_COPIES, DEDUP, TOP):
                        needed[chunk.path(output)].append(version)
    return needed


def _survey(scrub: Scrub) -> tuple[dict[str, str], dict[str, list[str] | None]]:
    """What is wrong with each stored output, if anything, and the outputs that each marker vouches for."""
    store, history, tasks = scrub.lake.zones.curated, scrub.lake.history, []
    due = scrub.chain.hashes() | scrub.hashes
    waiting = journal.pending(history)
    unfinished = {
        d["folder"] for _, f in scrub.chain.facts("erase") if f.subject in waiting for d in f.details["drops"]
    }
    back: dict[str, str] = {}
    for drop in (drop for own in history.drops().values() for drop in own):
        erased = {} if drop.folder in unfinished else history.erased_in(drop.folder)
        entries = [entry for entry in store.list(drop.folder) if entry.key.endswith((".parquet", ".json"))]
        for keys in in_fair_tasks(entries):
            hashes = {key: due[f"curated/{key}"] for key in keys if f"curated/{key}" in due}
            tasks.append(_Check(store, drop.folder, keys, erased, hashes))
        back |= {
            key: _BACK for key, marker in (markers_with_notes(store, drop.folder, erased) if erased else ()) if marker
        }
    results = scrub.engine.run("checking stage outputs", tasks)
    states = {key: state for own, _ in results for key, state in own.items()}
    states |= {key: "" for key, state in states.items() if state and is_being_rewritten(scrub, store, key)}
    return states | back, {key: paths for _, own in results for key, paths in own.items()}


@dataclass(frozen=True)
class _Check:
    store: Store
    folder: str
    keys: Sequence[str]
    erased: Records
    ledgers: Mapping[str, str]

    def __str__(self) -> str:
        return f"checking {self.folder}"

    def run(self) -> tuple[dict[str, str], dict[str, list[str] | None]]:
        markers = {key: read_marker(self.store, key) for key in self.keys if key.endswith(".json")}
        states = {key: self._state(key) for key in self.keys if key not in markers}
        return states, {
            key: None if marker is None else list(outputs_in(marker, self.folder)) for key, marker in markers.items()
        }

    def _state(self, key: str) -> str:
        data = self.store.read(key)
        with suppress(DamagedError):
            if is_whole(data):
                if self.erased and holds_any(self.store, key, self.erased):
                    return _BACK
                if key not in self.ledgers or self.ledgers[key] == sha256_of(data):
                    return ""
        return _DAMAGED
