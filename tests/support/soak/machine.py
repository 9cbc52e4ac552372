"""One lake's life, a seeded step at a time."""

import os
import random
import re
from collections import Counter
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, replace
from unittest import mock

from lake_core.publishing.candidates import waiting_candidate
from tests.support.faults import FAULTS, Injector, RayInjector
from tests.support.lakes import Sandbox
from tests.support.model_server import serving
from tests.support.pictures import photo
from tests.support.soak.commands import KILLED, Command, run_together
from tests.support.soak.contents import Contents
from tests.support.soak.model import (
    DATASETS,
    ENDPOINT,
    NAME,
    SOURCES,
    Model,
    Record,
    Settings,
    answer_to,
    files_of,
    is_asked_for_by_picture,
)
from tests.support.soak.promises import Promises, hold
from tests.support.soak.researcher import Researcher
from tests.support.soak.writers import Writers

_WEIGHTS = {"land": 24, "build": 18, "change": 5, "mix": 5, "train": 9, "erase": 9, "withdraw": 3, "gc": 9}
_WEIGHTS |= {"repair": 2, "verify": 6, "reproduce": 2, "damage": 2, "trace": 6, "like": 2, "sandbox": 10}
_OF_A_TEAM = {"change": 10, "pull": 10, "decide": 14}
_ALONE = ("change", "pull", "damage", "repair")
_FAULT_SHARE, _PAIR_SHARE = 0.62, 0.12
# About how many writes each command makes, among which its fault is placed.
_WRITES = {"ingest": 12, "build": 200, "train": 3, "erase": 150, "withdraw": 14, "gc": 10, "repair": 12}
_WRITES |= {"approve": 40, "reject": 8, "trace": 4}
_SANDBOX_WRITES, _WORKERS_WRITES = 50, 12


@dataclass
class Step:
    arguments: tuple
    done: Callable = lambda: None
    refusal: str = ""  # a pattern for the errors that are right even with no fault
    box: Sandbox | None = None  # if it is not for production


@contextmanager
def machine_of(folder, seed, *arguments):
    with serving(answer_to) as server, mock.patch.dict(os.environ, {ENDPOINT: server.url}):
        yield Machine(server, folder, seed, *arguments)


class Machine:
    def __init__(self, server, folder, seed, top=None, dagster_share=0.05, ray_share=0.2):
        self.box, self.model, self.log, self.counts = Sandbox(folder / "lake"), Model(), [], Counter()
        self._dice, self._top, self._dagster_share = random.Random(seed), top or {}, dagster_share
        self._ray_share = ray_share if self._top.get("engine") == "ray" else 0
        self._contents, self._incoming = Contents(folder / "letters"), folder / "incoming"
        self._server, self._paid_for = server, set()  # the names whose answers a whole build has stored
        self._researcher = Researcher(self.box, self._top)
        self._built = None  # the settings and the drops of the last whole build, while nothing has been taken out
        self.model.settings.write(self.box, self._top)
        self.model.is_reviewed = seed % 2 == 1
        self._writers = Writers(self.box, self._top, self.output) if self.model.is_reviewed else None
        self._weights = _WEIGHTS | _OF_A_TEAM if self._writers else _WEIGHTS
        for source, count in zip(SOURCES, (8, 2, 2, 2, 2, 2), strict=True):
            self._run([self._land(source, count)], faults=False)
        self._lasting = {record.name for record in self.model.records()}  # so that no dataset runs empty

    def step(self):
        names = self._dice.choices([*self._weights], self._weights.values(), k=1 + (self._dice.random() < _PAIR_SHARE))
        if self.model.needs_repair:
            names = ["repair"]
        elif not self.model.live():
            names = [self._dice.choice(["land", "build", *["pull"] * bool(self._writers)])]
        elif any(name in _ALONE for name in names):
            names = names[:1]
        self.counts.update(["steps", *names, *["at once"] * (len(names) > 1)])
        steps = [step for name in names if (step := getattr(self, f"_{name}")())]
        is_undisturbed = self._run(steps)
        if self._writers and not self.model.needs_repair:
            self.model.settings = self._writers.of_record()
        promises = Promises(self.box, self.model, self._contents)
        promises.check()
        self._check_answers(is_whole=names == ["build"] and is_undisturbed)
        self._researcher.check(self.model, self._contents)
        if names == ["build"] and is_undisturbed:
            self._check_build(promises)
        if names == ["sandbox"] and is_undisturbed and steps[0].arguments == ("build",):
            self._researcher.built(self.model, self.box.lake.published.latest("news"))

    def _run(self, steps, faults=True):
        """Whether all went well, with no fault."""
        commands = [self._command(step, faults) for step in steps]
        self.counts["on Ray"] += sum(command.on_ray for command in commands)
        self.counts["through Dagster"] += sum(command.through_dagster for command in commands)
        self.log.append(" & ".join(map(str, commands)))
        outcomes = run_together(self.box, commands, apart=bool(self._top)) if commands else []
        is_disturbed = any(reached for _, reached in outcomes)
        for step, command, (result, reached) in zip(steps, commands, outcomes, strict=True):
            self.log[-1] += f" -> {result.status}"
            self.counts.update(["faults", command.fault.kind] if reached else [])
            self.counts["faults in Ray's workers"] += reached and isinstance(command.fault, RayInjector)
            if result.status == 0:
                step.done()
                continue
            said = result.out + result.err
            self.counts["refused as behind"] += "lake settings pull" in said
            is_clear = result.status == KILLED or (result.status in (1, 2) and "Traceback" not in said)
            is_due = (
                reached or (step.refusal and re.search(step.refusal, said)) or (len(steps) > 1 and "withdraw" in said)
            )
            assert is_clear and is_due, f"`{command}` failed: {said}"
        return not is_disturbed and all(result.status == 0 for result, _ in outcomes)

    def output(self, box, *arguments):
        [(result, _)] = run_together(box, [Command(arguments)], apart=bool(self._top))
        assert result.status == 0, result.err
        return result.out

    def _command(self, step, may_fail):
        dice, name = self._dice, step.arguments[0]
        command = Command(step.arguments, dice.random() < self._dagster_share, box=step.box)
        if not step.box:
            command.box = dice.choice(self._writers.boxes) if self._writers else None
            command.on_ray = dice.random() < self._ray_share
        if may_fail and name in _WRITES and dice.random() < _FAULT_SHARE:
            kind, place = dice.choice(FAULTS), dice.random() ** 1.5
            if command.on_ray and name in ("build", "erase"):
                tally = self._incoming / f"tally-{dice.getrandbits(32)}"
                command.fault = RayInjector(kind, 1 + int(place * _WORKERS_WRITES), tally)
            else:
                writes = min(_WRITES[name], _SANDBOX_WRITES) if step.box else _WRITES[name]
                command.fault = Injector(kind, 1 + int(place * writes))
        return command

    def _check_answers(self, is_whole):
        names = {NAME.search(prompt)[0] for prompt in self._server.prompts}
        self.counts["answers"] += len(self._server.requests)
        self._server.requests.clear()
        hold(7, not names & self._paid_for, f"the model was asked again about {names & self._paid_for}")
        self._paid_for |= names if is_whole else set()

    def _check_build(self, promises):
        model, before = self.model, None
        if model.asked or model.retracted:
            self._built = None
        if self._built and self._built[0] == model.settings and sum(s == "a" for s, _ in model.landed) < 8:
            before = self._built[1]
        promises.built(before)
        latest = self.box.lake.published.latest("news")
        self._built = latest and (model.settings, {shard.sha256 for shard in latest.shards})
        if not (model.asked or model.retracted or model.is_reviewed) and self._dice.random() < 0.3:
            hold(2, promises.same_as_a_new_lake(), "a new lake gives the same rows in other shards")
            self.counts["built anew"] += 1

    def _land(self, source=None, count=None):
        model, dice = self.model, self._dice
        if waiting := sorted(model.offered.keys() - model.landed) if source is None and dice.random() < 0.5 else ():
            key = waiting[0]
        elif source is None and model.landed and dice.random() < 0.1:
            key = dice.choice(sorted(model.landed))  # again, which must change nothing
        else:
            key = source or dice.choice([*"ab", *SOURCES]), f"d{len(model.offered)}"
            model.offered[key] = self._draw(key[0], count or dice.randint(2, 4))
            self._contents.expect(*key, model.offered[key])
            model.in_place.update([key] * (dice.random() < 0.25))
        if key not in model.landed and any({one.name, one.of} & model.asked for one in model.offered[key]):
            return None  # it would lie in raw until the next build, as the manual says
        if not (folder := self._incoming / "-".join(key)).exists():
            folder.mkdir(parents=True)
            for name, data in files_of(*key, model.offered[key]).items():
                (folder / name).write_bytes(data)
        arguments = ("ingest", key[0], folder, "--drop", key[1], *["--in-place"] * (key in model.in_place))
        return Step(arguments, lambda: model.landed.add(key))

    def _draw(self, source, count):
        model, dice = self.model, self._dice

        def earlier(*sources):
            records = model.records(key for key in model.landed if key[0] in sources)
            return [record for record in records if record.name not in model.asked]

        if source == "ratings":
            return [record.label for record in dice.sample(earlier("a"), count)]
        records = [Record.draw(dice, source) for _ in range(count)]
        if source == "crawl":
            return [replace(Record.draw(dice, source), reserved_by="itself"), *records]
        copied = earlier("a", "b") if source in ("a", "b") else []
        return records + dice.sample(copied, bool(copied) and dice.random() < 0.3)

    def _build(self):
        lacks_parent = "|Its source `\\w+` reads .* was withdrawn" if self.model.retracted else ""
        return Step(("build", *DATASETS), refusal="The settings remove all" + lacks_parent + self._behind())

    def _behind(self):
        return "|lacks changes of the settings of record" if self._writers else ""

    def _change(self):
        settings = Settings.draw(self._dice)
        if self._writers:
            box = self._dice.choice(self._writers.boxes)
            self._writers.edit(box, settings)
            self.log.append(f"{box.folder.name}: {settings}")
            return
        self.model.settings = settings
        settings.write(self.box, self._top)
        self.log.append(str(settings))

    def _pull(self):
        self._writers.pull(box := self._dice.choice(self._writers.boxes))
        self.log.append(f"{box.folder.name} pulls")

    def _decide(self):
        if not (candidate := waiting_candidate(self.box.lake.history, "web")):
            return None
        refusal = "was (discarded|approved|rejected)" + self._or_unfinished()
        if self._dice.random() < 0.2:
            return Step(("reject", candidate.name, "--reason", "no"), refusal=refusal)
        self.model.approved.add(candidate.name)
        self.model.approved_names |= Promises(self.box, self.model, self._contents).staged_names()
        return Step(("approve", candidate.name, "--reason", "yes"), lambda: self.counts.update(["approved"]), refusal)

    def _mix(self):
        refusal = "no live version|holds out|held out|withdrawn|cannot be built yet"
        return Step(("build", "blend"), refusal=refusal + self._behind())

    def _train(self):
        if not (versions := list(self.model.live())):
            return None
        version, name = self._dice.choice(versions), f"model-{self.counts['train']}"
        return Step(("train", version, name), lambda: self.model.models.update({name: version}))

    def _erase(self):
        model = self.model
        unlanded = {record.of or record.name for record in model.records(model.offered.keys() - model.landed)}
        fresh = {record.name for record in model.records() if not record.of} - self._lasting - model.asked - unlanded
        if not (names := sorted(model.asked - model.erased) or sorted(fresh)):
            return None
        search = ("erase", "--containing", name := self._dice.choice(names))
        pictures = {one.name for key in model.landed if key[0] == "photos" for one in model.offered[key]}
        if name in pictures and is_asked_for_by_picture(name):
            (file := self._incoming / "asked.jpg").write_bytes(photo(name, quality=60))
            search = ("erase", "--image", file)
        [(preview, _)] = run_together(self.box, [Command((*search, "--json"))], apart=bool(self._top))
        count = () if preview.status else ("--expect", preview.json["documents"])
        model.asked.add(name)
        return Step((*search, *count, "--reason", "asked", "--yes"), lambda: model.erased.add(name), "--expect")

    def _withdraw(self):
        self.model.retracted.add(version := self._dice.choice(self.model.live()))
        arguments = ("withdraw", version, "--reason", "a mistake", *["--roll-back"] * (self._dice.random() < 0.3))
        return Step(arguments, lambda: self.model.withdrawn.add(version), "roll")

    def _gc(self):
        return Step(("gc", "--yes"), refusal=self._unfinished())

    def _repair(self):
        self.model.needs_repair = True
        return Step(("repair", "--yes"), lambda: setattr(self.model, "needs_repair", False))

    def _verify(self):
        return Step(("verify", self._dice.choice(self.model.live())), refusal="Iceberg|Erasure \\d+ is not finished")

    def _reproduce(self):
        return Step(("reproduce", self._dice.choice(self.model.live())), refusal=self._unfinished())

    def _trace(self):
        """It makes the passage indexes, which erasure, `gc` and `repair` then have to deal with."""
        records = sorted((one for one in self.model.records() if len(one.text.split()) > 30), key=lambda one: one.name)
        if not records:
            return None
        self._incoming.mkdir(parents=True, exist_ok=True)
        (file := self._incoming / "output.txt").write_text(self._dice.choice(records).text)
        return Step(("trace", "--text", file))

    def _like(self):
        return Step(
            ("find", "--like", "said so", "rewrites"), refusal="[Nn]o (live )?version|withdrawn" + self._or_unfinished()
        )

    def _sandbox(self):
        researcher, erased = self._researcher, set(self.model.erased)
        arguments = self._dice.choice([("build",), ("build",), ("gc", "--yes"), ("status",)])
        refusal = "[Nn]o (live )?version|withdrawn"
        return Step(arguments, lambda: researcher.told.update(erased), refusal, researcher.box)

    def _or_unfinished(self):
        return "|(?i:erasure)" if self._unfinished() else ""

    def _unfinished(self):
        return "(?i)erasure" if self.model.asked - self.model.erased else ""

    def _damage(self):
        """What is derived can be lost."""
        lake = self.box.lake
        if lake.catalog.file and self._dice.random() < 0.3:
            lake.catalog.file.unlink()
            self.log.append("the catalog is lost")
        else:
            store = self._dice.choice([lake.zones.published, lake.zones.curated])
            derived = re.compile(
                r"/shards/.*parquet$|\.passages$|/(language|heuristics|screened|signatures)-\w+\.parquet$"
            )
            if not (keys := sorted(entry.key for entry in store.list() if derived.search(entry.key))):
                return
            store.delete(key := self._dice.choice(keys))
            self.log.append(f"{key} is lost")
        self.model.needs_repair = True
