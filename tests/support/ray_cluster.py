"""A Ray cluster of two one-core nodes on loopback."""

import contextlib
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from lake_core.engine.ray_cluster import private_environment
from tests.support import QUIET_ENVIRONMENT, ROOT


@dataclass
class RayCluster:
    process: subprocess.Popen
    environment: dict  # what a driver needs in order to join

    @property
    def address(self):
        return self.environment["RAY_ADDRESS"]

    def add_node(self, gpus=0):
        """Ray only counts GPUs, so they need not be there."""
        self._ask(f"add {gpus}")

    def kill_node(self):
        self._ask("kill")

    def _ask(self, command):
        print(command, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "done\n"


@contextlib.contextmanager
def running_ray(variables):
    """Its nodes have `variables` in their environment, and no other AWS setting of the caller's."""
    # Not under pytest's folder, whose path is too long for a socket.
    with tempfile.TemporaryDirectory(prefix="ray-", ignore_cleanup_errors=True) as home:
        private = private_environment(Path(home))
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "RAY_"))}
        with (
            open(Path(home, "nodes.log"), "w+") as log,
            subprocess.Popen(
                [sys.executable, "-m", "tests.support.ray_nodes"],
                env=inherited | QUIET_ENVIRONMENT | variables | private | {"PYTHONPATH": str(ROOT)},
                cwd=home,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                process_group=0,
            ) as process,
        ):
            if not (address := process.stdout.readline().strip()):
                raise RuntimeError(f"Ray did not start:\n{Path(log.name).read_text()}")
            del private["HOME"]
            yield RayCluster(process, private | {"RAY_ADDRESS": address})
