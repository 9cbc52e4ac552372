"""Mending the lake's copies of models, lists, eval sets and tokenizers."""

import re
from contextlib import suppress
from functools import partial

from lake_core.audit.repair.findings import Scrub, condition
from lake_core.audit.repair.versions import Version, Versions
from lake_core.base.keys import stored_sha256
from lake_core.pipeline.specs import Specs
from lake_core.runtime.hashed import hash_files
from lake_format.errors import LakeError
from lake_format.published import tokenizer_key
from lake_format.storage import LocalStore


def mend_artifacts(scrub: Scrub, versions: Versions) -> None:
    store = scrub.lake.artifacts().store
    entries = [entry for entry in store.list() if re.fullmatch("[0-9a-f]{64}", entry.key)]
    found = hash_files(scrub.engine, "checking models and lists", store, entries)
    needed = {sha256: name for one in versions.all if one.live for sha256, name in _artifacts(one).items()}
    needed |= {sha256: path for path, sha256 in scrub.lake.files_of_record.items()}
    faulty = [sha256 for sha256 in sorted({*found, *needed}) if found.get(sha256) != sha256]
    if faulty and scrub.mending:
        for sha256 in faulty:
            store.delete(sha256)
        _pin_again(scrub, versions)
    for sha256 in faulty:
        name = needed.get(sha256)
        problem = (
            f"{store.url(sha256)}, the copy of {name or 'a file that lake.yaml named'}, {condition(found.get(sha256))}."
        )
        if name is None or (store.exists(sha256) if scrub.mending else not _has_changed(scrub, name, sha256)):
            scrub.found("artifact", problem)
        else:
            advice = f"Put {name} back as it was, and run this again. Until then its versions cannot be reproduced."
            names = versions.names(partial(_needs, sha256))
            scrub.beyond_repair("artifact", f"curated/artifacts/{sha256}", problem, advice, names, lambda: None)


def _artifacts(version: Version) -> dict[str, str]:
    """Their names, by hash."""
    tokenizer = version.manifest.tokenizer
    own = {sha256: name for name, sha256 in version.manifest.provenance.get("artifacts", {}).items()}
    return own | ({tokenizer.sha256: tokenizer.name} if tokenizer and tokenizer.sha256 else {})


def _needs(sha256: str, version: Version) -> bool:
    return sha256 in _artifacts(version)


def _has_changed(scrub: Scrub, name: str, sha256: str) -> bool:
    path = scrub.lake.own_artifacts().locate(name)
    return path.is_file() and stored_sha256(LocalStore(path.parent), path.name) != sha256


def _pin_again(scrub: Scrub, versions: Versions) -> None:
    """From the published tokenizers, the files under their recorded names, and whatever lake.yaml names now."""
    lake, store = scrub.lake, scrub.lake.artifacts().store
    for version in versions.all:
        for sha256, name in _artifacts(version).items():
            key = tokenizer_key(version.manifest.dataset, sha256)
            if not store.exists(sha256) and stored_sha256(lake.zones.published, key) == sha256:
                store.write(sha256, lake.zones.published.read(key))
            elif not store.exists(sha256):
                with suppress(LakeError):
                    lake.own_artifacts().pin(name, "file")
    for path in (path for path, sha256 in lake.files_of_record.items() if not store.exists(sha256)):
        with suppress(LakeError):
            lake.own_artifacts().pin(path, "file")
    specs = Specs(lake)
    for spec, names in ((specs.source, specs.source_names()), (specs.outline, lake.settings.datasets)):
        for name in names:
            with suppress(LakeError):
                spec(name)
