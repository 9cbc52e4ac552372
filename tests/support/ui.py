"""`lake ui` in a process of its own, and a browser that can reach nothing else."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager

import psutil
import pytest

from tests.support import missing, need_module
from tests.support.lakes import lake_command

PATIENCE = 300
TOKEN = "a-token-for-tests"
AUTHORIZATION = {"Authorization": f"Bearer {TOKEN}"}


class Ui:
    def __init__(self, url, log, process):
        self.url, self.link, self._log, self._process = url, f"{url}/?token={TOKEN}", log, process

    def listeners(self):
        """The ports on which it or a child listens, and their sockets that have a name."""
        found = []
        for process in (self._process, *self._process.children(recursive=True)):
            with contextlib.suppress(psutil.NoSuchProcess):
                found += process.net_connections("all")
        ports = {f"{one.laddr.ip}:{one.laddr.port}" for one in found if one.status == psutil.CONN_LISTEN}
        return ports, {one.laddr for one in found if one.family == socket.AF_UNIX and one.laddr}

    def ask(self, query):
        request = urllib.request.Request(
            f"{self.url}/graphql",
            json.dumps({"query": query}).encode(),
            {"Content-Type": "application/json"} | AUTHORIZATION,
        )
        with urllib.request.urlopen(request, timeout=60) as response:
            return json.load(response)["data"]

    def until(self, condition):
        """The condition's first true value. The server may be starting or reloading meanwhile."""
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            with contextlib.suppress(OSError, KeyError, TypeError):
                if value := condition():
                    return value
            time.sleep(1)
        raise AssertionError(f"It did not happen. The UI's output ends:\n{self._log.read_text()[-4000:]}")

    def graph(self):
        """Each asset, with those directly above it."""
        nodes = self.ask("{assetNodes {assetKey {path} dependencyKeys {path}}}")["assetNodes"]
        return {"/".join(n["assetKey"]["path"]): {"/".join(k["path"]) for k in n["dependencyKeys"]} for n in nodes}

    def runs(self):
        query = "{runsOrError {... on Runs {results {id jobName status}}}}"
        return self.ask(query)["runsOrError"]["results"]

    def unsynced(self):
        """What "Materialize unsynced" lists: stale assets, and those with a partition that is missing or failed."""
        query = (
            "{assetNodes {assetKey {path} isMaterializable staleStatus partitionStats {numPartitions numMaterialized}}}"
        )
        return {
            "/".join(node["assetKey"]["path"])
            for node in self.ask(query)["assetNodes"]
            if node["isMaterializable"]
            and (node["staleStatus"] != "FRESH" or len(set((node["partitionStats"] or {}).values())) > 1)
        }

    def backfill(self, assets):
        """Of all their partitions. Returns how it ended."""
        keys = ", ".join(f"{{path: {json.dumps(asset.split('/'))}}}" for asset in assets)
        launch = f"launchPartitionBackfill(backfillParams: {{assetSelection: [{keys}], allPartitions: true}})"
        launched = self.ask(
            f"mutation {{{launch} {{... on LaunchBackfillSuccess {{backfillId}} ... on Error {{message}}}}}}"
        )
        return self.end_of(launched["launchPartitionBackfill"].get("backfillId") or pytest.fail(str(launched)))

    def end_of(self, backfill):
        query = f'{{partitionBackfillOrError(backfillId: "{backfill}") {{... on PartitionBackfill {{status}}}}}}'
        return self.until(lambda: {self.ask(query)["partitionBackfillOrError"]["status"]} - {"REQUESTED"}).pop()

    def reload(self):
        self.ask('mutation {reloadRepositoryLocation(repositoryLocationName: "lake_app.definitions") {__typename}}')

    def code_versions(self):
        return {node["id"]: node["opVersion"] for node in self.ask("{assetNodes {id opVersion}}")["assetNodes"]}

    def _sensors(self, fields):
        found = self.ask("{repositoriesOrError {... on RepositoryConnection {nodes {sensors {name " + fields + "}}}}}")
        return {sensor["name"]: sensor for node in found["repositoriesOrError"]["nodes"] for sensor in node["sensors"]}

    def first_ticks(self):
        found = self._sensors("sensorState {ticks(limit: 1000) {timestamp}}")
        return {name: [tick["timestamp"] for tick in one["sensorState"]["ticks"][-1:]] for name, one in found.items()}

    def stop_sensors(self, *names):
        known = self._sensors("sensorState {id}")
        for name in names:
            state = known[name]["sensorState"]["id"]
            self.ask(f'mutation {{stopSensor(id: "{state}") {{__typename}}}}')

    def pause_sensors(self):
        """All of them. The daemon may have a tick under way or in its queue, so it waits for a quiet spell."""

        def is_quiet():
            before = self._sensors("sensorState {ticks(limit: 1) {id status}}")
            time.sleep(6)
            return before == self._sensors("sensorState {ticks(limit: 1) {id status}}") and "STARTED" not in str(before)

        self.stop_sensors(*self.until(self.sensors))
        self.until(is_quiet)

    def sensors(self):
        """What each sensor said at its last tick."""
        found = self._sensors("sensorState {ticks(limit: 1) {skipReason}}")
        return {
            name: "".join(tick["skipReason"] or "" for tick in one["sensorState"]["ticks"])
            for name, one in found.items()
        }


@contextlib.contextmanager
def running_ui(folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    log = folder.with_name("ui.log")
    with log.open("wb") as output:
        process = subprocess.Popen(
            lake_command("--lake", folder, "ui", "--port", port),
            stdout=output,
            stderr=output,
            env=os.environ | {"LAKE_TOKEN": TOKEN},
            # A test run in the background ignores SIGINT, and its children would inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    try:
        yield Ui(f"http://127.0.0.1:{port}", log, psutil.Process(process.pid))
    finally:
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
        process.send_signal(signal.SIGINT)
        for left in psutil.wait_procs(family, 20)[1]:
            with contextlib.suppress(psutil.NoSuchProcess):
                left.kill()


@contextlib.contextmanager
def browser_page():
    """It can reach loopback and no other host."""
    need_module("playwright")
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or missing("chromium is not installed")
    flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=flags) as browser:
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        page.set_default_timeout(PATIENCE * 400)
        yield page


@contextmanager
def browsing(box, ref):
    """The link of a running `lake browse`."""
    command = lake_command("--lake", box.folder, "browse", ref, "--port", 0)
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"LAKE_TOKEN": TOKEN}) as run:
        try:
            yield run.stdout.readline().decode().strip()
        finally:
            run.terminate()
