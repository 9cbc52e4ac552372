"""Whether the present identity can do what its role needs, and nothing that the role must not."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from lake_core.base.zones import MARKER, PRIVATE_ZONES, Zones
from lake_core.deployment.access import ACTIONS, allowed, can_change_below
from lake_core.deployment.diagnoses import Diagnosis, check
from lake_core.lake import Lake, impatient
from lake_format.errors import AccessDeniedError, LakeError
from lake_format.published import LAKE_FILE, Published, index_key, shard_key

Access = dict[str, set[str]]  # the allowed actions, by zone

_ALL, _READ = set(ACTIONS), {"list", "read"}
# By zone: what the role needs, and what else does no harm. A policy that is limited to some datasets lists only those.
_ROLES: dict[str, dict[str, tuple[set[str], set[str]]]] = {
    "trainer": {"published": ({"read"}, {"list"}), "runs": ({"write"}, set())},
    "researcher": {"published": ({"read"}, {"list"}), "runs": ({"write"}, set())},
    "auditor": dict.fromkeys((*PRIVATE_ZONES, "published"), (_READ, _READ)) | {"runs": (_READ, _ALL - {"delete"})},
    "producer": {"inbox": ({"write"}, _ALL), "published": (set(), {"list", "read"}), "runs": (set(), {"write"})},
    "pipeline": dict.fromkeys((*PRIVATE_ZONES, "published"), (_ALL, _ALL)) | {"runs": (_ALL - {"write"}, _ALL)},
}


def find_access(zones: Zones, source: str | None = None) -> Access:
    """With `source`, the inbox is tried in that source's folder."""
    access = {name: allowed(impatient(store), LAKE_FILE if name == "published" else MARKER) for name, store in zones}
    if source:
        access["inbox"] |= allowed(impatient(zones.inbox.child(source)), MARKER)
    if (folder := zones.published.local_path()) and can_change_below(folder):
        access["published"].add("write")
    return access


def likely_role(access: Access) -> str:
    if "write" in access["raw"] | access["curated"]:
        return "pipeline"
    if access["raw"] >= _READ and access["curated"] >= _READ:
        return "auditor"
    if "read" in access["published"] and "write" in access["runs"]:
        return "trainer"
    return "producer" if "write" in access["inbox"] else "trainer" if "read" in access["published"] else "pipeline"


def check_zones(zones: Zones, access: Access, role: str) -> Iterator[Diagnosis]:
    for name, store in zones:
        needed, harmless = _ROLES[role].get(name, (set(), set()))
        can, lacking, extra = access[name], needed - access[name], access[name] - needed - harmless
        detail = f"{store.url()}: " + "; ".join(
            f"{verb} {_words(actions)}" for verb, actions in (("can", can), ("cannot", _ALL - can)) if actions
        )
        who = "An auditor" if role == "auditor" else f"A {role}"
        detail += f". {who} must be able to {_words(lacking)}" if lacking else ""
        detail += f". {who} must not be able to {_words(extra)}" if extra else ""
        if lacking or extra:
            detail += ". Check the folder's owner and mode" if store.local_path() else f". See `lake policy {role}`"
        yield Diagnosis(name, not (lacking or extra), f"{detail}.")


def check_datasets(published: Published, named: list[str]) -> Iterator[Diagnosis]:
    """Whether the latest version of each dataset is readable and safe from this identity."""
    try:
        names = named or published.datasets()
    except AccessDeniedError:
        yield Diagnosis("datasets", True, "This identity is limited to some datasets. Name them with --dataset to try.")
        return
    for name in names:
        yield check(f"dataset {name}", partial(_try_dataset, published, name))


def check_settings_closed(folder: Path) -> Diagnosis:
    """Whoever can change the lake's settings or its catalog can have anything published."""
    if writable := [path for path in (folder, *folder.glob("*.*")) if os.access(path, os.W_OK, effective_ids=True)]:
        return Diagnosis("lake folder", False, f"This user can change {writable[0]}. Only the lake's owner should.")
    return Diagnosis("lake folder", True, f"{folder}: cannot change the settings or the catalog.")


def try_reading_catalog(lake: Lake) -> str:
    catalog = lake.open_catalog(migrate=False)
    lake.for_reading().history.check()
    if catalog.may_write():
        raise LakeError(f"An auditor must not be able to change {catalog}. Give them a role that only reads it.")
    return f"{catalog}: can read; cannot write."


def _try_dataset(published: Published, name: str) -> str:
    store = impatient(published.store)
    if not store.local_path():
        for folder in ("manifests", "shards", "withdrawn"):
            if extra := allowed(store.child(f"{name}/{folder}"), MARKER) & {"write", "delete"}:
                raise LakeError(f"A trainer must not be able to {_words(extra)} in {store.url(f'{name}/{folder}')}.")
    if (latest := published.latest(name)) is None:
        return "It has no live version."
    for manifest in [published.manifest(part.version) for part in latest.parts] or [latest]:
        for shard in (*manifest.shards[:1], *manifest.shards[-1:]):
            store.read_range(shard_key(manifest.dataset, shard.sha256), 0, 4)
            store.read_range(index_key(manifest.dataset, shard.index), 0, 4)
    return f"Can read {latest.name}."


def _words(actions: set[str]) -> str:
    return ", ".join(action for action in ACTIONS if action in actions)
