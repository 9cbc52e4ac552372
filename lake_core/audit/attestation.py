"""Attestations: signed in-toto statements of what a model was trained on."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import orjson

from lake_core.audit.rebuilt import add_runs, add_versions, with_own_catalog
from lake_core.audit.signatures import Proof
from lake_core.base import clock
from lake_core.base.keys import sha256_of
from lake_core.catalog.versions import sources_in
from lake_core.erasure import journal
from lake_core.history.chain import Chain
from lake_core.history.keys import MissingKeyError, Signer
from lake_core.lake import Lake
from lake_core.lineage.run_reports import take_reports
from lake_core.lineage.trace import answer_for_model
from lake_core.publishing.signed import check_all_versions
from lake_format.certificates import decode_certificates, encode_certificates, read_certificates, vouched_for
from lake_format.envelope import Envelope, PublicKey, SignatureError
from lake_format.errors import REPAIR, DamagedError, UsageError
from lake_format.manifest import Manifest
from lake_format.published import manifest_key

PAYLOAD_TYPE = "application/vnd.in-toto+json"
STATEMENT = "https://in-toto.io/Statement/v1"
PREDICATE = "urn:training-data-lake:training-data:v1"
_MOST_BYTES = 256 << 20


def attest(lake: Lake, model: str, run: str | None = None, weights: Path | None = None) -> Envelope:
    """Every fact in it comes from the signed history, and none from the catalog."""
    subjects = list(_files(weights)) if weights else []
    if not lake.read_only:
        lake.prepare()
    signer = _signer(lake)
    take_reports(lake)
    with lake.in_use():
        proof = Proof(lake.history)
        if problem := next(proof.of_history(), None):
            raise DamagedError(f"{problem.removesuffix(REPAIR).rstrip()} {REPAIR}")
        check_all_versions(lake.history)
        rebuilt = with_own_catalog(lake, proof.chain)
        add_versions(rebuilt)
        add_runs(rebuilt, proof.chain)
        answer = answer_for_model(rebuilt, model, run, most_files=0)
        if answer["namesakes"]:
            runs = ", ".join(one["run"] for one in answer["namesakes"])
            raise UsageError(f"Several runs logged a model named `{model}`. Choose one with --run: {runs}")
        predicate = _predicate(rebuilt, proof.chain, model, answer)
    logged = [one for record in answer["records"] for one in record["models"] if one["name"] == model]
    own = {"name": model, "digest": {"sha256": sha256_of(orjson.dumps(logged, option=orjson.OPT_SORT_KEYS))}}
    statement = {"_type": STATEMENT, "subject": [own, *subjects], "predicateType": PREDICATE, "predicate": predicate}
    return signer.sign(Envelope(PAYLOAD_TYPE, orjson.dumps(statement)))


def _signer(lake: Lake) -> Signer:
    """An auditor signs with a key of their own, which the lake does not know."""
    if (head := lake.history.head()) and not lake.read_only:
        return lake.history.signer(head)
    if not (present := lake.history.key_file.present()):
        raise MissingKeyError("An attestation is signed. Make a key of your own with `lake key --new > NAME.pem`.")
    return present[0]


def read_attestation(path: Path, keys: Sequence[PublicKey] | None) -> dict[str, Any]:
    """Its statement, if one of the keys has signed it."""
    if path.stat().st_size > _MOST_BYTES:
        raise UsageError(f"{path} is over {_MOST_BYTES >> 20} MiB, so it is not an attestation.")
    try:
        envelope = Envelope.parse(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
        statement = orjson.loads(envelope.payload) if envelope.payload_type == PAYLOAD_TYPE else {}
    except (SignatureError, orjson.JSONDecodeError):
        raise SignatureError(f"{path} is not a whole attestation. Ask for the file that `lake attest` wrote.") from None
    if keys is not None and not any(map(envelope.is_signed_by, vouched_for(keys, _certificates_in(statement)))):
        named = " or ".join(key.id for key in keys[:3]) or "of this lake"
        raise SignatureError(f"{path} is not signed by the key {named}, or has changed since. Do not rely on it.")
    if not isinstance(statement, dict) or statement.get("predicateType") != PREDICATE:
        raise SignatureError(f"{path} is not an attestation of training data.")
    return statement


def _certificates_in(statement: Any) -> list[Envelope]:
    try:
        return decode_certificates(orjson.dumps(statement["predicate"]["certificates"]))
    except (KeyError, TypeError):
        return []


def check_weights(statement: dict[str, Any], weights: Path) -> None:
    signed = {one["name"]: one["digest"] for one in statement["subject"][1:]}
    given = {one["name"]: one["digest"] for one in _files(weights)}
    if not signed:
        raise SignatureError("The attestation names no weights. Ask for one that was made with --weights.")
    if other := sorted(name for name in signed.keys() | given.keys() if signed.get(name) != given.get(name)):
        raise SignatureError(f"{weights} is not what was attested: {other[0]} differs, or only one of the two has it.")


def missing_from(chain: Chain, path: Path, keys: Sequence[PublicKey]) -> str | None:
    """What shows that the history was cut short or rewritten since the attestation was made, if anything does.

    `keys` may have signed it too, as an auditor's has.
    """
    seen = read_attestation(path, None)["predicate"]["history"]
    entry = chain.entries.get(seen["number"])
    if entry is None or entry.sha256 != seen["sha256"]:
        cause = "has another entry in its place" if entry else "has lost it"
        return f"{path} was made at entry {seen['number']}, and the history {cause}: it was cut short or rewritten."
    envelope = Envelope.parse(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    if not any(map(envelope.is_signed_by, [*keys, *chain.people_at(entry.number).keys])):
        return f"{path} has changed, or its key is neither yours nor one that was enrolled at entry {entry.number}."
    return None


def _predicate(lake: Lake, chain: Chain, model: str, answer: dict[str, Any]) -> dict[str, Any]:
    assert chain.head
    names, hashes = answer["versions"], chain.hashes()
    entries = {fact.subject: entry for entry, fact in chain.facts("publish")}
    for record in answer["records"]:
        for use in record["opened"]:
            if (
                use["version"] not in entries
                or lake.published.manifest(use["version"]).fingerprint != use["fingerprint"]
            ):
                raise DamagedError(f"The run {record['run']} read a {use['version']} that this lake's history lacks.")

    def version(manifest: Manifest) -> dict[str, Any]:
        entry = entries[manifest.name]
        return {
            "version": manifest.name,
            "manifest_sha256": hashes[f"published/{manifest_key(manifest.dataset, manifest.number)}"],
            **{name: getattr(manifest, name) for name in ("fingerprint", "created", "documents", "tokens", "parts")},
            "sources": [source.in_full() | {"documents": count} for source, count in sources_in(manifest)],
            "licenses": manifest.counts.get("license", {}),
            "stages": [{"name": s.name, "records_in": s.records_in, "removed": s.removed} for s in manifest.stages],
            "withdrawn": manifest.name in answer["withdrawn"],
            "replaced_by": answer["withdrawn"].get(manifest.name),
            "entry": entry.number,
            "signed_when_published": entry.fact.action == "publish",
        }

    return {
        "model": model,
        "models": answer["models"],
        "attested": clock.now(),
        "attested_by": lake.history.user(),
        "certificates": orjson.loads(encode_certificates(read_certificates(lake.zones.published))),
        "history": {"number": chain.head.number, "sha256": chain.head.sha256, "given_up": sorted(chain.excused())},
        "versions": [version(lake.published.manifest(name)) for name in names],
        "sources": answer["sources"],
        "erasures": list(_erasures(lake, names)),
        "runs": answer["records"],
    }


def _erasures(lake: Lake, versions: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Those whose records these versions held, and any that is not finished or whose receipt is lost."""
    for id, done in journal.erasures(lake.history).items():
        if not done or journal.metadata_path(id, "receipt") in lake.history.given_up():
            yield {"erasure": id, "finished": None, "documents": None, "held_by": None}
            continue
        receipt = journal.read_metadata(lake.history, id, "receipt")
        if held := [name for name in receipt["held_by"] if name in versions]:
            yield {"erasure": id, "finished": receipt["finished"], "documents": receipt["documents"], "held_by": held}


def _files(weights: Path) -> Iterator[dict[str, Any]]:
    paths = sorted(path for path in weights.rglob("*") if path.is_file()) if weights.is_dir() else [weights]
    if not paths:
        raise UsageError(f"{weights} holds no file. Name the model's file or folder.")
    for path in paths:
        with path.open("rb") as file:
            name = path.relative_to(weights if weights.is_dir() else weights.parent).as_posix()
            yield {"name": name, "digest": {"sha256": hashlib.file_digest(file, "sha256").hexdigest()}}
