"""Checking the stage outputs, and erasing again what a backup has brought back into them."""

from collections import defaultdict
from collections.abc import Mapping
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
from lake_core.runtime.hashed import file_batches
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
    back = {path for path, state in states.items() if state == _BACK}
    if back:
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
    store, history, batches = scrub.lake.zones.curated, scrub.lake.history, []
    due = scrub.chain.hashes() | scrub.hashes
    waiting = journal.pending(history)
    unfinished = {
        d["folder"] for _, f in scrub.chain.facts("erase") if f.subject in waiting for d in f.details["drops"]
    }
    back: dict[str, str] = {}
    for drop in (drop for own in history.drops().values() for drop in own):
        erased = {} if drop.folder in unfinished else history.erased_in(drop.folder)
        entries = [entry for entry in store.list(drop.folder) if entry.key.endswith((".parquet", ".json"))]
        for batch in file_batches(entries, lambda entry: entry.size):
            hashes = {entry.key: due.get(f"curated/{entry.key}") for entry in batch}
            batches.append(_Files(drop.folder, hashes, erased))
        if erased:
            back |= {key: _BACK for key, marker in markers_with_notes(store, drop.folder, erased) if marker}
    results = scrub.engine.map("checking stage outputs", partial(_check_files, store), batches)
    states = {key: state for own, _ in results for key, state in own.items()}
    states |= {key: "" for key, state in states.items() if state and is_being_rewritten(scrub, store, key)}
    return states | back, {key: paths for _, own in results for key, paths in own.items()}


@dataclass(frozen=True)
class _Files:
    """Some stage outputs and completion markers of one drop."""

    where: str  # the drop's folder
    hashes: Mapping[str, str | None]  # by key. The history has only those of ledgers
    erased: Records


def _check_files(store: Store, files: _Files) -> tuple[dict[str, str], dict[str, list[str] | None]]:
    states, markers = {}, {}
    for key, sha256 in files.hashes.items():
        if key.endswith(".json"):
            marker = read_marker(store, key)
            markers[key] = None if marker is None else list(outputs_in(marker, files.where))
        else:
            states[key] = _state_of(store, key, sha256, files.erased)
    return states, markers


def _state_of(store: Store, key: str, sha256: str | None, erased: Records) -> str:
    data = store.read(key)
    with suppress(DamagedError):
        if is_whole(data):
            if erased and holds_any(store, key, erased):
                return _BACK
            if sha256 is None or sha256 == sha256_of(data):
                return ""
    return _DAMAGED
