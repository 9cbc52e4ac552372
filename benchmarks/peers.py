"""Other tools, each installed from its own package into an environment of its own, as their pins conflict."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.data import ROOT, not_at_toy_size


def peer_python(name: str, requirements: Sequence[str]) -> Path:
    """The interpreter of the environment `name`, which is made on first use."""
    not_at_toy_size(f"the peer {name}")
    folder = ROOT / ".peers" / name
    python, stamp = folder / "bin" / "python", folder / "requirements"
    wanted = "\n".join(requirements)
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"Installing {name} into {folder}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", str(folder)], check=True)
        subprocess.run([str(python), "-m", "pip", "install", "--quiet", "--no-compile", *requirements], check=True)
        stamp.write_text(wanted)
    return python
