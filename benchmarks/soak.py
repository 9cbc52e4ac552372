"""Seeded lives of small lakes under kills, full disks and storage errors, with the promises checked after each step.

A life that fails prints its seed and its steps. `--first SEED --lives 1` runs it again.
"""

import argparse
import os
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

from benchmarks.data import sized
from tests.support import QUIET_ENVIRONMENT
from tests.support.minio import running_minio
from tests.support.postgres import running_postgres
from tests.support.ray_cluster import running_ray
from tests.support.soak.machine import machine_of
from tests.support.soak.model import DATASETS


def services(stack: ExitStack) -> Callable[[], dict[str, str]]:
    """Starts them, and gives a function that makes the settings of a new lake on them."""
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    minio, postgres = stack.enter_context(running_minio(folder)), stack.enter_context(running_postgres())
    os.environ.update(minio.environment | stack.enter_context(running_ray(minio.environment)).environment)
    return lambda: {"storage": minio.new_bucket(), "catalog": postgres.url(postgres.new_database()), "engine": "ray"}


def live(seed: int, steps: int, top: dict[str, str], dagster_share: float, ray_share: float) -> Counter[str]:
    with (
        tempfile.TemporaryDirectory() as folder,
        machine_of(Path(folder), seed, top, dagster_share, ray_share) as machine,
    ):
        try:
            for _ in range(steps):
                machine.step()
        except Exception:
            machine.counts["FAILED"] += 1
            print(f"Seed {seed}:", *machine.log, traceback.format_exc(-6), sep="\n  ", file=sys.stderr, flush=True)
        return machine.counts


def warm_up() -> None:
    """Most commands run in a fork of this process, and would each load the libraries, kernels and models anew."""
    import_module("lake_app.runs")  # but not Ray, which reads its settings for loopback when it is imported
    with tempfile.TemporaryDirectory() as folder, machine_of(Path(folder), 0) as machine:
        search = ("erase", "--containing", machine.model.records()[0].name)
        for command in (("build", *DATASETS), ("repair", "--yes"), ("gc", "--yes"), search, ("verify", "web")):
            machine.output(machine.box, *command)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--lives", type=int, default=sized(400, 1))
    parser.add_argument("--steps", type=int, default=sized(25, 3), help="of each life")
    parser.add_argument("--dagster-share", type=float, default=0.05, help="of commands that record Dagster runs")
    parser.add_argument("--ray-share", type=float, default=0.2, help="of commands that run their tasks on Ray")
    parser.add_argument("--services", action="store_true", help="on MinIO, PostgreSQL and Ray, and not on disk")
    options = parser.parse_args()
    os.environ.update(QUIET_ENVIRONMENT)
    warnings.filterwarnings("ignore", "Tokens of |The record of the run")
    counts = Counter[str]()
    with ExitStack() as stack:
        warm_up()
        new_place = services(stack) if options.services else dict
        try:
            for seed in range(options.first, options.first + options.lives):
                counts += live(seed, options.steps, new_place(), options.dagster_share, options.ray_share)
        finally:
            print(*(f"{times:>7,}  {name}" for name, times in counts.most_common()), sep="\n")
    sys.exit(bool(counts["FAILED"]))


if __name__ == "__main__":
    main()
