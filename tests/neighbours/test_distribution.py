"""The lake, and the reader as a distribution of its own, installed with pip."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tomllib

import numpy as np
import pytest

from lake_reader import open_version
from tests.support import ROOT, missing, need_module
from tests.support.lakes import articles

FOLDER = ROOT / "distributions" / "reader"
READ = """
import hashlib, sys, lake_reader
version = lake_reader.open_version("web@1", sys.argv[1])
print(hashlib.sha256(b"".join(batch.tobytes() for batch in version.tokens(64, 4))).hexdigest())
print(sum(len(batch) for batch in version.documents(shuffle=True)))
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr[-5000:]
    return done.stdout


def would_install(wheel, *options):
    report = run(sys.executable, "-m", "pip", "install", "--quiet", "--dry-run", "--report", "-", *options, wheel)
    return [one["metadata"]["name"] for one in json.loads(report)["install"]]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built by way of a source archive."""
    if not os.environ.get("LAKE_TESTS_REQUIRE_ALL"):
        missing("it installs packages, which only .ci/run does")
    folder = tmp_path_factory.mktemp("reader")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, FOLDER)
    return next(folder.glob("*.whl"))


def test_it_brings_little_and_changes_nothing_beside_torch_and_transformers(wheel):
    need_module("transformers")
    assert would_install(wheel) == ["training-data-lake-reader"]
    assert len(would_install(wheel, "--ignore-installed")) <= 12


def test_at_its_lower_bounds_it_passes_its_tests_and_reads_what_the_lake_writes(wheel, box, tmp_path):
    needs = tomllib.loads((FOLDER / "pyproject.toml").read_text())["project"]["dependencies"]
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "old")
    python, bounds = tmp_path / "old/bin/python", [need.replace(">=", "==") for need in needs]
    pip = sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-compile"
    run(*pip, wheel, *bounds, "pytest", "hypothesis")

    box.land("news", articles(20))
    box.build()
    batches = np.stack(list(open_version("web@1", box.folder).tokens(64, 4)))
    found = run(python, "-c", READ, box.folder, cwd=tmp_path).split()
    assert found == [hashlib.sha256(batches.tobytes()).hexdigest(), "20"]

    shutil.copytree(ROOT / "tests", tmp_path / "copy/tests", ignore=shutil.ignore_patterns("test_torch.py", "*.pyc"))
    (tmp_path / "copy/.services").symlink_to(ROOT / ".services")
    run(python, "-m", "pytest", "-q", "--import-mode=importlib", "tests/reader", cwd=tmp_path / "copy")


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """Of the files as they are now, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    for package in [*ROOT.glob("lake_*"), ROOT / "distributions"]:
        shutil.copytree(package, folder / package.name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    for step in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit -m All"):
        run("git", *step.split(), cwd=folder)
    return folder


@pytest.mark.parametrize("way", ["wheel", "git"])
@pytest.mark.parametrize("part", ["", "distributions/reader"], ids=["lake", "reader"])
def test_each_installs_whole_and_runs_outside_the_checkout(part, way, wheel, repository, box, tmp_path):
    pip, target = (sys.executable, "-m", "pip"), tmp_path / "installed"
    if way == "git":
        given = f"git+file://{repository}" + f"#subdirectory={part}" * bool(part)
    elif not part:
        run(*pip, "wheel", "--quiet", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, repository)
        given = next(tmp_path.glob("*.whl"))
    else:
        given = wheel
    run(*pip, "install", "--quiet", "--no-deps", "--no-build-isolation", "--no-compile", "--target", target, given)
    listed = run("git", "ls-tree", "-r", "--name-only", "HEAD", cwd=repository).split()
    due = [name for name in listed if name.startswith(("lake_reader/", "lake_format/") if part else "lake_")]
    assert len(due) > 50 and [name for name in due if not (target / name).exists()] == []
    box.land("news", articles(20))
    box.build()
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(target)}}
    answer = run(sys.executable, "-c", f"{READ}print(lake_reader.__file__)", box.folder, **outside).split()
    assert answer[1:] == ["20", str(target / "lake_reader/__init__.py")]
    if not part:
        assert "web@1" in run(target / "bin/lake", "--lake", box.folder, "search", **outside)
