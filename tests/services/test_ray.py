"""What only Ray has. A process joins a cluster once, so these stand apart from the tests that share an engine."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from lake_core.base.tasks import Needs
from lake_core.engine.ray_engine import RayEngine
from tests.support import ROOT, need_module
from tests.support.ray_cluster import running_ray
from tests.support.ray_tasks import Held, Square
from tests.support.tasks import run

_PRIVATE = """
import psutil
from lake_core.engine.ray_engine import RayEngine
from tests.support.ray_tasks import Square, Variable
from tests.support.tasks import run
with RayEngine(None) as engine:
    print(*engine.map("alone", run, [Square(3), Variable("HOME")]))
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    hosts = {c.laddr.ip for p in family if p.is_running() for c in p.net_connections() if c.status == "LISTEN"}
    print(*{host.removeprefix("::ffff:") for host in hosts})
"""


def test_without_a_cluster_ray_runs_on_loopback_alone(tmp_path):
    need_module("ray")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    environment["RAY_TMPDIR"] = str(tmp_path)  # where no cluster has left its address
    done = subprocess.run([sys.executable, "-c", _PRIVATE], env=environment, cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.splitlines() == [f"9 {os.environ['HOME']}", "127.0.0.1"], done.stderr
    assert "this machine alone" in done.stderr


def test_a_private_cluster_has_nowhere_to_report_to(ray_nodes):
    """Ray's head tries to send one report even when reports are off."""
    log = Path(ray_nodes.environment["RAY_TMPDIR"], "ray", "session_latest", "logs", "dashboard.log").read_text()
    assert "Usage reporting is disabled" in log
    environment = psutil.Process(ray_nodes.process.pid).environ()
    assert "://" not in environment["RAY_USAGE_STATS_REPORT_URL"]
    assert Path(environment["HOME"], "ray_bootstrap_config.yaml").exists()


def test_a_node_that_runs_out_of_memory_is_named_as_the_cause(tmp_path):
    need_module("ray")
    script = (
        "import sys, pathlib\nfrom lake_core.engine.ray_engine import RayEngine\n"
        "from tests.support.ray_tasks import Held\nfrom tests.support.tasks import run\n"
        "with RayEngine(None) as engine: engine.map('filling', run, [Held(pathlib.Path(sys.argv[1]), None)] * 2)"
    )
    with running_ray({"RAY_memory_usage_threshold": "0.001", "RAY_min_memory_free_bytes": "-1"}) as cluster:
        options = {"env": os.environ | cluster.environment, "cwd": ROOT, "timeout": 200}
        done = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True, **options)
    assert "ran out of memory during" in done.stderr and "set-aside" not in done.stderr


def test_ray_is_joined_from_a_job_that_sets_the_same_variables(cluster):
    job = {"runtime_env": {"env_vars": {"AWS_REGION": "eu-north-1"}}, "metadata": {}}
    script = (
        "from lake_core.engine.ray_engine import RayEngine; from tests.support.ray_tasks import Variable\n"
        "from tests.support.tasks import run\n"
        "with RayEngine(None) as engine: print(engine.map('asking', run, [Variable('AWS_REGION')]))"
    )
    variables = os.environ | {"RAY_JOB_CONFIG_JSON_ENV_VAR": json.dumps(job), "AWS_REGION": "eu-north-1"}
    assert "eu-north-1" in subprocess.check_output([sys.executable, "-c", script], env=variables, cwd=ROOT, text=True)


def test_ray_counts_a_node_that_joins_and_outlasts_the_loss_of_two_under_a_gpu_task(cluster, tmp_path):
    with RayEngine(None) as engine, ThreadPoolExecutor(1) as thread:
        before = engine.workers
        cluster.add_node(gpus=1)
        try:
            running = thread.submit(engine.map, "scoring", run, [Held(tmp_path, Square(3))], needs=Needs(gpus=1))
            for starts in (1, 2):
                while len(list(tmp_path.iterdir())) < starts and not running.done():
                    time.sleep(0.05)
                assert engine.workers > before
                cluster.kill_node()
                cluster.add_node(gpus=1)
            (tmp_path / "go").touch()
            assert running.result() == [9]
        finally:
            (tmp_path / "go").touch()
            cluster.kill_node()
