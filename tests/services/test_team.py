"""docs/team.md on MinIO and PostgreSQL, where each role has credentials of its own."""

import contextlib
import json
import re
import shlex
import uuid

import pytest

from lake_core.deployment.access import ACTIONS
from lake_core.deployment.roles import find_access
from lake_core.lake import Lake
from lake_format.errors import AccessDeniedError
from lake_reader import training_run
from tests.support import ROOT
from tests.support.erasing import MARKER
from tests.support.lakes import articles, jsonl
from tests.support.manual import blocks, run_commands
from tests.support.minio import everything
from tests.support.soak.commands import Command, shortcuts
from tests.support.team import Checkout

POLICIES = dict.fromkeys(["admin", "engineer1", "engineer2"], "pipeline")
POLICIES |= {role: role for role in ("researcher", "trainer", "auditor")}


class Team:
    def __init__(self, folder, identity, postgres, bucket):
        self.folder, self.bucket, self.database = folder, bucket, postgres.new_database()
        self._identity, self._postgres = identity, postgres
        self.boxes = {name: Checkout(folder / name, configured=False) for name in POLICIES}
        self._auditor = f"auditor_{uuid.uuid4().hex[:8]}"

    def here(self, text):
        """The page's text, with this test's places."""
        places = {
            "s3://bucket": self.bucket,
            "db.internal/lake": f"127.0.0.1:{self._postgres.port}/{self.database}",
            "openai-community/gpt2": "bytes",
        }
        for given, own in places.items():
            text = text.replace(given, own)
        return text

    @contextlib.contextmanager
    def acting_as(self, name):
        role = POLICIES[name]
        policy = json.loads((self.folder / f"admin/{role}.json").read_text())
        with self._identity(policy), pytest.MonkeyPatch.context() as patch:
            patch.chdir(self.folder / name)
            patch.setenv("PGPASSWORD", {"pipeline": self._postgres.password, "auditor": "choose-one"}.get(role, "none"))
            yield self.boxes[name]

    def follow_the_page(self):
        (self.folder / "crawl").mkdir()
        pages = [{"text": text, "url": f"https://site{n}.example/"} for n, text in enumerate(articles(40))]
        pages[0]["text"] += f" {MARKER} is at ann@example.org."
        (self.folder / "crawl/pages.jsonl").write_bytes(jsonl(pages))
        for language, text in blocks(ROOT / "docs/team.md", "yaml", "sql", "sh", "python"):
            text = self.here(text)
            if language == "yaml":
                self._write_settings(text)
            elif language == "sql":
                self._postgres.execute(text.replace("auditor", self._auditor), self.database)
            elif "no credentials" in text:
                with pytest.MonkeyPatch.context() as patch:
                    patch.setenv("AWS_SECRET_ACCESS_KEY", "none")
                    run_commands(self.boxes["admin"], text)
            else:
                with self.acting_as(re.match(r"# (\w+)", text)[1]) as box, shortcuts(Command(())):
                    self._run(box, language, text)

    def _write_settings(self, text):
        (self.folder / "admin/lake.yaml").write_text(text)
        connection = "".join(text.splitlines(keepends=True)[:2])
        users = {"engineer1": "lake", "engineer2": "lake", "auditor": self._auditor, "trainer": "nobody"}
        for name, user in users.items():
            (self.folder / name / "lake.yaml").write_text(connection.replace("//lake@", f"//{user}@"))

    def _run(self, box, language, text):
        if language == "python":
            exec(text, {})
            return
        for line in text.splitlines():
            run_commands(box, line)
            if line.startswith("lake init"):
                box.edit(datasets__prod__tokenizer="bytes")


@pytest.fixture(scope="module")
def team(minio, identity, postgres, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in minio.environment.items():
            patch.setenv(name, value)
        team = Team(tmp_path_factory.mktemp("team"), identity, postgres, minio.new_bucket(versioned=True))
        team.follow_the_page()
        yield team


def test_everyone_has_done_their_job(team):
    with team.acting_as("auditor") as auditor:
        receipt, log = auditor.ok("erase", "--receipt", 1, "--json").json, auditor.log()
    assert (receipt["requested_by"], receipt["models"], receipt["published"]) == ("engineer2", ["tiny"], ["prod@2"])
    assert receipt["lakes"] == [f"{team.bucket}/sandboxes/researcher/published"]
    assert {
        ("admin", "settings", "1"),
        ("engineer1", "candidate", "prod@1"),
        ("engineer2", "publish", "prod@1"),
    } <= set(log)
    with team.acting_as("researcher") as sandbox:
        sandbox.ok("status")
        assert len(sandbox.rows("prod")) == 39


ALL, READ, NONE = set(ACTIONS), {"list", "read"}, set()
ZONES = {
    #              inbox raw   curated published runs
    "admin":      (ALL,  ALL,  ALL,  ALL,      ALL - {"write"}),
    "engineer1":  (ALL,  ALL,  ALL,  ALL,      ALL - {"write"}),
    "researcher": (NONE, NONE, NONE, {"read"}, {"write"}),  # they list only their datasets
    "trainer":    (NONE, NONE, NONE, {"read"}, {"write"}),
    "auditor":    (READ, READ, READ, READ,     READ),
}  # fmt: skip


@pytest.mark.parametrize("name", ZONES)
def test_what_storage_lets_each_role_do_in_each_zone(team, name):
    with team.acting_as(name):
        assert tuple(find_access(Lake(team.folder / "trainer").zones).values()) == ZONES[name]
        found = team.boxes["auditor" if name == "auditor" else "trainer" if ZONES[name][0] == NONE else name]
        assert found.ok("doctor", "--role", POLICIES[name], "--dataset", "prod")


ADMIN = {"admin"}
WRITERS = {*ADMIN, "engineer1"}
AUDITORS = {*WRITERS, "auditor"}
EVERYONE = {*AUDITORS, "researcher", "trainer"}
# Who may run each command on production. Those that change it come last, and the admin is the last to try them.
COMMANDS = {
    "policy trainer": EVERYONE,
    "sql 'SELECT count(*) FROM prod'": EVERYONE,
    **dict.fromkeys(
        [
            *("status --metrics", "log --check", "key", "settings diff", "review", "held", "gc", "repair", "search"),
            *(
                "show prod",
                "diff prod@1 prod",
                "ledger prod",
                "find council",
                "explain prod --url https://site6.example/",
            ),
            *("verify prod", "verify --all", "reproduce prod", "report prod", "overlap prod ../items.jsonl"),
            *("trace --model tiny", "seen tiny --step 0", "disclose tiny --format eu", "attest tiny -o tiny.json"),
            *("log --against tiny.json", "erase --url https://site5.example/", "erase --receipt 1 --letter"),
        ],
        AUDITORS,
    ),
    **dict.fromkeys(
        [
            *("settings apply", "ingest news ../crawl --drop more", "set-aside news more", "build", "preview prod"),
            *("export prod out --format jsonl --workers 1", "erase --url https://site5.example/ --reason asked --yes"),
            *("gc --yes", "repair --yes", "key --rotate"),
        ],
        WRITERS,
    ),
    **dict.fromkeys(["key --enrol new --public-key ../new.pem", "key --revoke new"], ADMIN),
}


@pytest.mark.parametrize("name", ["trainer", "researcher", "auditor", "engineer1", "admin"])
def test_which_commands_each_role_can_run(team, minio, postgres, name):
    (team.folder / "items.jsonl").write_bytes(jsonl(articles(1, seed=5)))
    (team.folder / "new.pem").write_text(team.boxes["trainer"].ok("key", "--new").out)
    team.boxes["auditor"].ok("key", "--new")
    with team.acting_as("trainer"), training_run(f"waiting-{name}", f"{team.bucket}/lake") as run:
        run.open("prod")
        run.log_model(f"for-{name}")

    def state():
        rows = postgres.execute("SELECT (SELECT count(*) FROM runs), (SELECT count(*) FROM history)", team.database)
        return everything(minio, team.boxes["trainer"]), rows

    before = state()
    with team.acting_as(name) as box:
        box = team.boxes["trainer"] if name == "researcher" else box  # a checkout of production
        results = {command: box.run(*shlex.split(command)) for command in COMMANDS}
        traced = box.run("trace", "--model", f"for-{name}")
    wrong = {
        command: done.err or done.out
        for command, done in results.items()
        if (done.status == 0) != (name in COMMANDS[command]) or (done.status and "error: " not in done.err.lower())
    }
    assert wrong == {} and (traced.status == 0) == (name in AUDITORS)
    assert name in WRITERS or state() == before


def test_each_accident_is_refused_with_its_fix(team):
    with team.acting_as("admin") as admin:
        admin.edit(sources__news__block=["site3.example"], sources__closed={"license": "CC-BY-NC-4.0"})
        admin.ok("settings", "apply")
        admin.land("closed", [f"{articles(1, seed=7)[0]} Quillon"])
    with team.acting_as("engineer1") as engineer:
        assert "lake settings pull" in engineer.refused("build")
        for edit, words in [
            ({"datasets__prod__sources": ["news", "closed"]}, "`prod` is protected"),
            ({"sources__open": {"from": "closed", "license": "MIT"}}, "another `license`"),
            ({"sources__mine": {"pii": {"actions": {"email": "keep"}}}}, "`redact` for EMAIL_ADDRESS"),
            ({"retention": {"days": 0}}, "`retention`"),
            ({"policy": None}, "`policy`"),
        ]:
            engineer.ok("settings", "pull", "--discard")
            assert words in engineer.edit(**edit).refused("build")
        assert engineer.edit(retention={"days": 0}).ok("gc", "--yes", "--json").json["withdrawn"] == []
        assert "Ask admin" in engineer.refused("withdraw", "prod", "--reason", "old")
        engineer.ok("settings", "pull", "--discard")
        candidate = engineer.ok("build", "--json").json[0]["version"]
        assert "second person" in engineer.refused("approve", "prod", "--reason", "mine")
    with team.acting_as("auditor") as auditor:
        assert auditor.ok("review", "prod", "--json").json["removed"] == 1
        assert "not enrolled" in auditor.refused("approve", "prod", "--reason", "fine")
    with team.acting_as("trainer") as trainer:
        assert "There is no version" in trainer.run("sql", f'FROM "{candidate}"').err
        with pytest.raises(AccessDeniedError):
            list(trainer.lake.zones.curated.list("staging"))
    with team.acting_as("engineer2") as engineer:
        engineer.ok("approve", candidate, "--reason", "fine")
        engineer.lake.key_path.unlink()
        assert "lake key --new" in engineer.refused("key", "--replace")
    with team.acting_as("admin") as admin:
        assert "allows only CC-BY-4.0, MIT" in admin.edit(datasets__prod__sources=["news", "closed"]).run("build").err
        admin.ok("verify", "--all")
