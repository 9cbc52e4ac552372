"""Accidents to a lake that has drops, versions, runs and an erasure: to each kind of file, and to the catalog."""

import json
import random
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import sqlalchemy as sa

from lake_core.audit.repair.scrub import scrub_lake, verify_all
from lake_core.base.keys import sha256_of
from lake_core.base.listing import raw_key
from lake_core.base.tasks import InlineEngine
from lake_core.erasure.journal import read_receipt
from lake_core.landing.aside import set_aside
from lake_core.lineage.run_reports import take_reports
from lake_core.publishing.withdrawal import withdraw
from lake_core.questions import seen, trace
from lake_format.errors import LakeError, WithdrawnError
from lake_reader import open_version
from tests.support.erasing import MARKER, SHAPE, erase, problems, train
from tests.support.lakes import Sandbox, articles, cli_process, jsonl
from tests.support.traces import holds

ZONES = ("raw", "curated", "published")
HOWS = ("delete", "truncate", "alter", "roll back")
ADVICE = re.compile("lake repair|Land the same file again")
_TOKENIZER = {
    "version": "1.0",
    "added_tokens": [],
    "pre_tokenizer": {"type": "Whitespace"},
    "model": {"type": "WordLevel", "unk_token": "?", "vocab": {"?": 0, "end": 1, "the": 2, "a": 3, "of": 4}},
}


def kind_of(path):
    """Such as `curated/drops/ledger.parquet`."""
    path = re.sub(r"drops/[^/]+/[^/]+", "drops", re.sub(r"\b(web|mix|short)/", "", path))
    return re.sub(r"-?\b[0-9a-f][0-9a-f-]+\b/?|snap-|-m0|ratings", "", path)


@dataclass(frozen=True)
class Accident:
    how: str
    target: str  # a file's path, a zone, or `catalog`
    seed: int


class Scene:
    def __init__(self, folder, top=None):
        self.box, self.texts = Sandbox(Path(folder) / "lake"), articles(16)
        self.backups = []  # from before the erasure
        self._read = {}
        self._make(top)
        self.whole, self.answers = self.snapshot(), self.ask()
        self.next = self.go_on().fingerprint
        self.kinds = {}
        for path in self.whole[0]:
            self.kinds.setdefault(kind_of(path), []).append(path)

    def _make(self, top):
        box, texts = self.box, self.texts
        (box.folder / "blocked.txt").write_text("spam.example\n")
        (box.folder / "tokenizer.json").write_text(json.dumps(_TOKENIZER))
        web = {"sources": ["news", "blogs"], "splits": {"test": 0.2}, "labels": [{"source": "ratings", "of": "news"}]}
        short = {
            "max_unknown": 1,
            "sources": ["blogs"],
            "tokenizer": {"name": "tokenizer.json", "eos": "end"},
            "where": "length(text) > 9",
        }
        sources = {"ratings": {"modality": "table"}, "news": {"block_lists": ["blocked.txt"]}}
        box.configure(sources, {"web": web, "short": short}, {"mixes": {"mix": {"web": 1}}} | (top or {}))
        erased = f"{MARKER} wrote this. {texts[0]}"
        records = [{"id": n, "text": text} for n, text in enumerate([*texts[1:6], erased, texts[1], "Junk."])]
        self.drops = {
            ("ratings", "d1"): {"r.jsonl": jsonl([{"id": n, "stars": n} for n in range(6)])},
            ("news", "d1"): {"a.jsonl": jsonl(records), f"{MARKER}.txt": texts[15].encode()},
            ("blogs", "d1"): {"b.jsonl": jsonl([*texts[6:9], texts[2]]), "aside.jsonl": jsonl(texts[9:10])},
            ("news", "d2"): {"c.jsonl": jsonl([*texts[10:12], f"{texts[3]} Thanks."])},
        }
        for (source, drop), files in list(self.drops.items())[:3]:
            box.land(source, drop=drop, files=files)
        set_aside(box.lake, "blogs", "d1", ["aside.jsonl"])
        for name in ("web", "mix", "short"):
            box.build(name)
        train(box, "mix@1", "tiny")
        take_reports(box.lake)
        self.backups.append(self.snapshot())
        box.land("news", drop="d2", files=self.drops["news", "d2"])
        box.build()
        assert box.cli("export", "web", box.folder.with_name("export"), "--format", "jsonl").status == 0
        self.backups.append(self.snapshot())
        assert erase(box, containing=MARKER)["published"] == ["web@3", "web@4", "mix@2"]
        withdraw(box.lake, "web@3", "too old")
        box.land("blogs", texts[12:13], "d2")
        self.drops["blogs", "d2"] = {"data.jsonl": jsonl(texts[12:13])}
        for name in ("web", "mix", "short"):
            box.build(name)
        train(box, "web@4", "second")
        take_reports(box.lake)

    def files(self):
        """An object on S3 is read only if its ETag is new."""
        zones, found = self.box.lake.zones, {}
        for name, store in ((name, getattr(zones, name)) for name in ZONES):
            for entry in store.list():
                etag = getattr(entry, "etag", None)
                self._read[etag] = self._read[etag] if etag and etag in self._read else store.read(entry.key)
                found[f"{name}/{entry.key}"] = self._read[etag]
        return found

    def snapshot(self):
        catalog = self.box.lake.open_catalog(migrate=False)
        if catalog.file:
            return self.files(), catalog.file.read_bytes()
        with catalog.read() as connection:
            (tables := sa.MetaData()).reflect(connection)
            return self.files(), {t: connection.execute(sa.select(t)).mappings().all() for t in tables.sorted_tables}

    def put_files(self, files, within=""):
        zones, present = self.box.lake.zones, self.files()
        for path in (path for path in {*present, *files} if path.startswith(within)):
            store, key = zones.at(path)
            if path not in files:
                store.delete(key)
            elif present.get(path) != files[path]:
                store.write(key, files[path])

    def put_catalog(self, saved):
        catalog = self.box.lake.open_catalog(migrate=False)
        if catalog.file:
            return catalog.file.write_bytes(saved) if saved else catalog.file.unlink()
        with catalog.write() as connection:
            connection.exec_driver_sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
            for table, rows in (saved or {}).items():
                table.create(connection)
                if rows and table.name != "outbox":  # its ids come from a sequence
                    connection.execute(table.insert(), [dict(row) for row in rows])
        return None

    def ask(self):
        box, lake, answers = self.box, self.box.lake, {}
        for ref in ("web@4", "web@5", "mix@3", "short@1"):
            batches = np.stack(list(open_version(ref, box.folder).tokens(**SHAPE))).tobytes()
            answers[ref] = box.rows(ref), batches, box.ledger(ref), problems(box, ref)
        for ref in ("web@1", "web@2", "web@3", "mix@1"):
            with suppress(WithdrawnError):
                answers[ref] = box.rows(ref)
        traced = trace(lake, model="tiny")
        return answers | {
            "trace": {key: traced[key] for key in ("sources", "versions", "runs", "models", "withdrawn", "records")},
            "seen": seen(lake, "tiny", 0)["ids"],
            "receipt": read_receipt(lake.history, "1"),
            "explain": box.cli("explain", "web@4", "--text", self.texts[1][:40], "--json").json[0]["stages"],
        }

    def go_on(self):
        self.box.land("news", self.texts[13:15], "d3")
        return self.box.build()

    def draw(self, count, seed=0):
        """Every kind of file with every way in turn, and then again."""
        chance = random.Random(seed)
        pairs = [(how, kind) for kind in self.kinds for how in HOWS[:3]]
        pairs += [("roll back", kind) for kind, paths in self.kinds.items() if any(map(self._older, paths))]
        pairs += [(how, "catalog") for how in HOWS] * 4 + [("roll back", zone) for zone in ZONES] * 2
        pairs += [("delete", zone) for zone in ZONES[1:]] + [
            ("roll back", "curated+catalog"),
            ("roll back", "raw+curated"),
        ]
        drawn = []
        while len(drawn) < count:
            for how, kind in chance.sample(pairs, len(pairs)):
                paths = [p for p in self.kinds.get(kind, [kind]) if how != "roll back" or p == kind or self._older(p)]
                drawn.append(Accident(how, chance.choice(sorted(paths)), chance.randrange(10**6)))
        return drawn[:count]

    def _older(self, path):
        return [files[path] for files, _ in self.backups if files.get(path, self.whole[0][path]) != self.whole[0][path]]

    def befall(self, accident):
        self.put_files(self.whole[0])
        self.put_catalog(self.whole[1])
        chance, how = random.Random(accident.seed), accident.how
        files, catalog = chance.choice(self.backups)
        for target in accident.target.split("+"):
            if target in ZONES:
                self.put_files({} if how == "delete" else files, f"{target}/")
            elif target != "catalog":
                store, key = self.box.lake.zones.at(target)
                data = (
                    chance.choice(self._older(target)) if how == "roll back" else _spoilt(store.read(key), how, chance)
                )
                store.delete(key) if how == "delete" else store.write(key, data)
            elif how in ("delete", "roll back"):
                self.put_catalog(None if how == "delete" else catalog)
            elif how == "truncate" and isinstance(catalog, bytes):
                self.put_catalog(_spoilt(self.whole[1], how, chance) or b"S")
            else:
                with self.box.lake.catalog.write() as connection:
                    connection.exec_driver_sql(chance.choice(_STATEMENTS))

    def survive(self, accident, through_command=False):
        """Returns what became of the lake before the repair."""
        self.befall(accident)
        outcome = "repaired at once"
        if accident.seed % 2:
            outcome = self._try_to_go_on(through_command)
        lost = self._repair(through_command)
        if accident.target == "raw+curated":  # a file and its copy are gone together
            return self._give_up(lost)
        if lost:  # only a raw file has no other copy
            assert len(lost) == 1 or "raw" in accident.target.split("+"), lost
            assert all(fault["kind"] == "raw" for fault in lost), lost
            assert "/" not in accident.target or accident.target.partition("/")[2] in lost[0]["problem"], lost
            self._land_again(lost)
            assert self._repair(False) == []
        assert [fault.problem for fault in verify_all(self.box.lake, InlineEngine()).faults] == []
        answers = self.ask()
        assert [key for key in {*answers, *self.answers} if answers.get(key) != self.answers.get(key)] == []
        before = self.whole[0]
        assert [path for path, data in self.files().items() if before.get(path) != data and holds(data, MARKER)] == []
        assert (manifest := self.go_on()).fingerprint == self.next and manifest.name == "web@6"
        return outcome + ", with a raw file named as lost" * bool(lost)

    def _give_up(self, lost):
        present, url = self.files(), self.box.lake.zones.url
        gone = [url(path) for path, data in self.whole[0].items() if present.get(path) != data]
        assert lost and [fault for fault in lost if not any(place in fault["problem"] for place in gone)] == []
        faults = scrub_lake(self.box.lake, InlineEngine(), mend=True, accept_losses=True).faults
        assert [fault for fault in faults if fault.state == "lost"] == []
        self.go_on()
        assert [path for path, data in self.files().items() if holds(data, MARKER)] == []
        return "two zones at once: the losses were named, and given up"

    def _try_to_go_on(self, through_command):
        try:
            if through_command:
                self.box.land("news", self.texts[13:15], "d3")
                if (result := cli_process("--lake", self.box.folder, "build", "web", "--workers", 1)).status:
                    assert "Traceback" not in result.err, result.err
                    raise LakeError(result.err)
            else:
                self.go_on()
            outcome = "went on"
        except LakeError as error:
            assert ADVICE.search(str(error)), error
            outcome = "refused with advice"
        published = self.box.lake.published
        for number in (number for number in published.numbers("web") if number > 5):
            assert (number, published.manifest(f"web@{number}").fingerprint) == (6, self.next)
        return outcome

    def _repair(self, through_command):
        if through_command:
            result = cli_process("--lake", self.box.folder, "repair", "--yes", "--json", "--workers", 1)
            assert result.out, result.err
            faults = json.loads(result.out)["faults"]
            assert result.status == any(fault["state"] == "lost" for fault in faults)
        else:
            told = scrub_lake(self.box.lake, InlineEngine()).faults
            faults = [vars(fault) for fault in scrub_lake(self.box.lake, InlineEngine(), mend=True).faults]
            assert bool(told) == bool(faults), (told, faults)
        return [fault for fault in faults if fault["state"] == "lost"]

    def _land_again(self, lost):
        """The original is put back under its hash, as a backup or a second landing does."""
        for fault in lost:
            number, drop, source = re.match(r"File (\d+) of drop (\w+) of `(\w+)`", fault["problem"]).groups()
            name, data = sorted(self.drops[source, drop].items())[int(number)]
            if self.box.lake.history.drops()[source][int(drop[1]) - 1].revision:
                self.box.lake.zones.raw.write(raw_key(sha256_of(data)), data)
            else:
                assert self.box.land(source, drop=drop, files={name: data}) is None


_STATEMENTS = (
    "DELETE FROM drops WHERE name = 'd2'",
    "UPDATE drops SET set_aside = '[]'",
    "UPDATE drops SET revision = 0",
    "DELETE FROM versions WHERE number = 5",
    "UPDATE versions SET status = 'live'",
    "DELETE FROM models",
    "DELETE FROM exports",
    "DELETE FROM erasures",
    "DELETE FROM erased",
    "DELETE FROM hashes",
    "DELETE FROM history_head",
    "DELETE FROM iceberg_tables",
    "DELETE FROM attempts",
    "DROP TABLE drops",
)


def _spoilt(data, how, chance):
    if not data:
        return b"?"
    at = chance.randrange(len(data))
    return data[:at] if how == "truncate" else data[:at] + bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :]
