"""What this machine has for workers."""

import os
import shutil
import subprocess
from itertools import takewhile

from lake_core.base.tasks import Needs
from lake_format.errors import SettingsError

VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def available_gpus() -> list[str]:
    if VISIBLE_GPUS in os.environ:
        return list(
            takewhile(lambda name: name not in ("", "-1"), os.environ[VISIBLE_GPUS].replace(" ", "").split(","))
        )
    if not shutil.which("nvidia-smi"):
        return []
    found = subprocess.run(["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True, text=True)
    return [] if found.returncode else found.stdout.split()


def places_for(label: str, needs: Needs, most: int) -> list[dict[str, str]]:
    """The environment of each worker that can have what it needs at the same time as the others."""
    if needs.memory:
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        if needs.memory > memory:
            raise SettingsError(
                f"The stage `{label}` asks for {needs.memory / 1e9:.1f} GB of memory, and this machine has "
                f"{memory / 1e9:.1f} GB. Lower its `memory`, or use `engine: ray`."
            )
        most = min(most, memory // needs.memory)
    if not needs.gpus:
        return [{} for _ in range(most)]
    gpus = available_gpus()
    if needs.gpus > len(gpus):
        raise SettingsError(
            f"The stage `{label}` asks for {needs.gpus:g} GPU, and this machine has {len(gpus) or 'none'}. "
            "Set its `gpus` to 0 to run it on the CPU, or use `engine: ray` on a cluster that has some."
        )
    if needs.gpus < 1:
        shares = gpus * int(1 / needs.gpus)
    else:
        each = int(needs.gpus)
        shares = [",".join(gpus[first : first + each]) for first in range(0, len(gpus) - each + 1, each)]
    return [{VISIBLE_GPUS: share} for share in shares[:most]]
