"""The Dockerfile, the chart's values and the Slurm script, as far as they run with no cluster."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import yaml

from lake_core.engine.ray_cluster import answers, private_environment
from tests.support import ROOT, need_module
from tests.support.lakes import articles
from tests.support.minio import free_port
from tests.support.team import first_checkout

EXAMPLES = ROOT / "examples/deploy"
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def test_the_image_gets_all_that_the_package_needs_and_no_lake():
    project, dockerfile = tomllib.loads((ROOT / "pyproject.toml").read_text()), (ROOT / "Dockerfile").read_text()
    first, *others = (line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#"))
    kept = {path.name for line in others if line[0] == "!" for path in ROOT.glob(line[1:].rstrip("/"))}
    needed = {"pyproject.toml", "constraints.txt", project["project"]["readme"]}
    assert first == "*" and kept == {*needed, *project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]}
    extras = re.search(r"/src\[(.*?)\]", dockerfile)[1].split(",")
    assert set(extras) <= project["project"]["optional-dependencies"].keys()


def test_the_chart_s_code_location_has_the_settings_of_record_and_needs_only_its_mounts(bucket, database, tmp_path):
    reviewed = {"web": {"sources": ["news"], "review": "required"}}
    admin = first_checkout(tmp_path / "admin", datasets=reviewed, storage=bucket, catalog=database)
    admin.land("news", articles(3))
    sensors, pod = admin.enrol("sensors"), tmp_path / "pod"
    [deployment] = yaml.safe_load((EXAMPLES / "helm-values.yaml").read_text())["dagster-user-deployments"][
        "deployments"
    ]
    home = re.search(r"LAKE_HOME=(\S+)", (ROOT / "Dockerfile").read_text())[1]
    places = {mount["name"]: pod / Path(mount["mountPath"]).relative_to(home) for mount in deployment["volumeMounts"]}
    places["key"].mkdir(parents=True)
    shutil.copy(sensors.lake.key_path, places["key"])
    places["settings"].write_text(f"storage: {bucket}\ncatalog: {database}\n")

    command = ["dagster", "asset", "materialize", *deployment["codeServerArgs"], "--select", "web/published"]
    environment = os.environ | {"PATH": PATH, "LAKE_HOME": str(pod), "DAGSTER_HOME": str(tmp_path)}
    (tmp_path / "dagster.yaml").write_text("telemetry: {enabled: false}\n")
    ticks = ["dagster", "sensor", "preview", *deployment["codeServerArgs"], "stale_datasets"]
    for words in (ticks, [*command, "--partition", "news"]):
        done = subprocess.run(words, cwd=pod, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    assert ("sensors", "candidate", "web@1") in admin.log()


def test_the_slurm_script_starts_ray_builds_and_stops_it(bucket, database, tmp_path):
    need_module("ray")
    box = first_checkout(tmp_path / "admin", storage=bucket, catalog=database, engine="ray")
    box.land("news", articles(3))
    stand_ins = {"scontrol": "echo one", "srun": 'while [ "${1#--}" != "$1" ]; do shift; done; exec "$@"'}
    for name, body in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="ray-", ignore_cleanup_errors=True) as home:
        environment = os.environ | private_environment(Path(home)) | {"PATH": f"{tmp_path}{os.pathsep}{PATH}"}
        environment |= {"SLURM_JOB_NODELIST": "all", "LAKE_HEAD_ADDRESS": "127.0.0.1", "LAKE_RAY_PORT": str(port)}
        with (tmp_path / "job.log").open("w") as log:
            command = [EXAMPLES / "build.sbatch", "web"]
            done = subprocess.run(command, cwd=box.folder, env=environment, stdout=log, stderr=log, timeout=300)
    said = (tmp_path / "job.log").read_text()
    assert done.returncode == 0 and "Published web@1" in said and "this machine alone" not in said, said
    assert not answers(f"127.0.0.1:{port}")
