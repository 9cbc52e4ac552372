"""The promises of docs/architecture.md, as checks of a lake against the model."""

import shutil
from functools import cached_property

from lake_core.audit.status import lake_status
from lake_core.lineage.trace import trace
from lake_core.publishing.candidates import candidate_numbered
from lake_format.errors import DamagedError, LakeError, MissingObjectError, WithdrawnError
from lake_format.storage import LocalStore
from tests.support.lakes import Sandbox
from tests.support.soak.contents import UNSCREENED
from tests.support.soak.model import DATASETS, NAME, SOURCE_OF, files_of


class BrokenPromiseError(AssertionError):
    pass


def hold(number, is_kept, problem):
    if not is_kept:
        raise BrokenPromiseError(f"Promise {number}: {problem}")


class Promises:
    """Of the lake as one step has left it."""

    def __init__(self, box, model, contents):
        self._box, self._model, self._contents, self._lake = box, model, contents, box.lake

    def check(self):
        self._versions_never_change()
        self._nothing_unscreened_is_published()
        self._nothing_reserved_is_published()
        self._nothing_unapproved_is_published()
        self._what_is_erased_is_gone()
        self._nothing_else_is_destroyed()
        if not self._model.needs_repair:
            self._the_record_is_whole()
            self._models_trace()

    @cached_property
    def _files(self):
        stores = dict(self._lake.zones) if self._lake.zones.raw.local_path() is None else {}
        found = self._contents.of(LocalStore(self._box.folder))
        for zone, store in stores.items():
            found |= {f"{zone}/{key}": names for key, names in self._contents.of(store).items()}
        return found

    def _versions_never_change(self):
        model, published = self._model, self._lake.published
        present = [f"{name}@{number}" for name in (*DATASETS, "blend") for number in published.numbers(name)]
        hold(1, model.versions.keys() <= set(present), f"of {list(model.versions)}, only {present} are left")
        for version in present:
            try:
                rows = sorted(tuple(row.values()) for row in self._box.rows(version, ["id", "text", "split"]))
            except WithdrawnError:
                hold(1, self._may_be_withdrawn(version), f"nobody asked to withdraw {version}")
                model.withdrawn.add(version)
                continue
            except (DamagedError, MissingObjectError):
                hold(1, model.needs_repair, f"{version} cannot be read")
                continue
            hold(1, version not in model.withdrawn, f"{version} was withdrawn, and can be read")
            hold(1, model.versions.setdefault(version, rows) == rows, f"the rows of {version} have changed")
            # An erasure publishes its successors first, and rewrites their ledgers after.
            is_settled = not model.needs_repair and model.asked == model.erased
            if is_settled and version not in model.accounted and not version.startswith("blend"):
                self._every_record_is_accounted_for(version)
                model.accounted.add(version)

    def _may_be_withdrawn(self, version):
        model = self._model
        if version in model.retracted or version in model.withdrawn:
            return True
        manifest = self._lake.published.manifest(version)
        if manifest.parts:
            return any(self._may_be_withdrawn(part.version) for part in manifest.parts)
        if manifest.parents and model.retracted:
            return True
        return bool(model.asked & model.names_in(version) if version in model.versions else model.asked)

    def _every_record_is_accounted_for(self, version):
        ledger = self._box.ledger(version)
        places = sorted((row["source"], row["drop"], row["record"]) for row in ledger)
        drops = {place[:2] for place in places}
        if version.startswith(("web", "news")):
            due = sorted((*key, number) for key in drops for number in range(len(self._model.offered[key])))
            hold(3, places == due, f"the ledger of {version} does not list each record of its drops once")
        kept = sorted(row["id"] for row in ledger if row["reason"] is None)
        hold(3, kept == [row[0] for row in self._model.versions[version]], f"{version} differs from its ledger")

    def _nothing_unscreened_is_published(self):
        found = [key for key, names in self._files.items() if UNSCREENED in names and key.startswith("published/")]
        hold(4, not found, f"an address is in {found}")

    def _nothing_reserved_is_published(self):
        reserved = {record.name for record in self._model.records(self._model.offered) if record.reserved_by}
        found = [key for key, names in self._files.items() if names & reserved and key.startswith("published/")]
        hold(11, not found, f"a reserved page is in {found}")

    def staged_names(self):
        return set().union(*(names for key, names in self._files.items() if key.startswith("curated/staging/web/")))

    def _nothing_unapproved_is_published(self):
        model, published = self._model, self._lake.published
        if model.is_reviewed:
            found = [
                key
                for key, names in self._files.items()
                if key.startswith("published/web/") and names - model.approved_names
            ]
            hold(4, not found, f"what nobody approved is in {found}")
            for version in (f"web@{number}" for number in published.numbers("web")):
                hold(
                    4,
                    version in model.approved or published.manifest(version).predecessors,
                    f"nobody approved {version}",
                )

    def _models_trace(self):
        for name, version in list(self._model.models.items())[-2:]:
            answer = trace(self._lake, model=name)
            hold(5, version in answer["versions"] and answer["files"], f"{name} does not lead to {version}")
        sources = {name: SOURCE_OF.get(version.partition("@")[0], "a") for name, version in self._model.models.items()}
        for source in ("a", *SOURCE_OF.values()):
            models = {name for name in sources if sources[name] == source}
            if models:
                reached = set(trace(self._lake, source=source)["models"])
                hold(5, models <= reached, f"{source} leads only to {reached}")

    def _what_is_erased_is_gone(self):
        erased = self._model.with_descendants(self._model.with_labels(self._model.erased))
        found = {key: names & erased for key, names in self._files.items() if names & erased}
        hold(6, not found, f"erased names remain: {found}")
        shards = {key.replace("/shards/", "/passages/").removesuffix(".parquet") for key in self._files}
        alone = [
            key for key in self._files if key.endswith(".passages") and key.removesuffix(".passages") not in shards
        ]
        hold(6, self._model.needs_repair or not alone, f"passage indexes have outlived their shards: {alone}")

    def _the_record_is_whole(self):
        drops = (drop for own in self._lake.history.drops().values() for drop in own)
        landed = {(drop.source, drop.name) for drop in drops if not drop.made_from}
        hold(8, self._model.landed <= landed <= self._model.offered.keys(), f"the lake has the drops {landed}")
        self._model.landed |= landed
        checked = self._box.cli("log", "--check")
        hold(8, checked.status == 0, checked.out + checked.err)

    def _nothing_else_is_destroyed(self):
        in_raw = set().union(*(names for key, names in self._files.items() if key.startswith("raw/")))
        copied = self._model.records(self._model.landed - self._model.in_place)
        lost = {record.name for record in copied} - self._model.with_labels(self._model.asked) - in_raw
        hold(10, not lost, f"raw has lost {lost}")

    def built(self, before):
        """After a build that ran alone and undisturbed. `before` is the shards of `news`, if they must all stay."""
        model, published = self._model, self._lake.published
        for dataset in DATASETS:
            due, latest = model.expected(dataset), published.latest(dataset)
            candidate = candidate_numbered(self._lake.history, dataset)
            if candidate and candidate.state == "waiting":
                rows = self._box.cli("sql", f'SELECT text FROM "{candidate.name}"', "--json").json
                found = set(NAME.findall(str(rows))) - (model.asked - model.erased)
                hold(10, found == due, f"{candidate.name} lacks {due - found}, and has {found - due}")
            if candidate and candidate.state in ("waiting", "rejected"):
                continue
            retracted = [v for v in model.retracted if v.startswith(dataset) and v in model.versions]
            if not any(model.names_in(version) - model.asked == due for version in retracted):
                found = latest and model.names_in(latest.name) - (model.asked - model.erased)
                hold(10, found == due, f"{dataset} lacks {due - (found or set())}, and has {(found or set()) - due}")
        if published.latest("news") and not model.retracted:
            labels = {record.of: record.name for record in model.records() if record.of}
            found = {NAME.search(row["text"])[0]: row["remark"] for row in self._box.rows("news", ["text", "remark"])}
            hold(10, found == {name: labels.get(name) for name in found}, f"news has the labels {found}")
        if before:
            now = {shard.sha256 for shard in published.latest("news").shards}
            hold(7, before <= now, "a small drop made the build rewrite earlier shards")
        said = " ".join(source["message"] for source in lake_status(self._box.lake.follow_record())["sources"])
        has_note = any(record.has_note and record.name not in model.asked for record in model.records())
        hold(9, "`note`" in said or not has_note, "nothing tells of the field that is not used")

    def same_as_a_new_lake(self):
        """One that gets the same drops in the other order, and is built once."""
        twin = Sandbox(self._box.folder.with_name("twin"))
        try:
            self._model.settings.write(twin, {})
            for source, drop in sorted(self._model.landed, reverse=True):
                twin.land(source, drop=drop, files=files_of(source, drop, self._model.offered[source, drop]))
            theirs, ours = twin.build("web"), self._lake.published.latest("web")
            hold(2, theirs.fingerprint == ours.fingerprint, f"a new lake gives other rows than {ours.name}")
            return [shard.sha256 for shard in theirs.shards] == [shard.sha256 for shard in ours.shards]
        except LakeError as error:
            raise BrokenPromiseError(f"Promise 2: a new lake fails: {error}") from None
        finally:
            shutil.rmtree(twin.folder)
            shutil.rmtree(twin.folder.with_name("twin-incoming"), ignore_errors=True)
