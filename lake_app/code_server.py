"""The code server behind `lake ui`, at an address that is the same at every start.

Dagster ties a sensor's ticks to that address, and `dagster dev` alone would choose a new one each time.
"""

import hashlib
import os
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from lake_format.errors import LakeError

LOCATION = "lake_app.definitions"


def start_code_server(home: Path) -> Path:
    """Returns its socket once it answers. It ends with this process, or with the program that this one becomes."""
    folder = Path(tempfile.gettempdir(), f"lake-ui-{os.getuid()}")  # a socket's path must be short
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise LakeError(f"{folder} belongs to another user. Set TMPDIR to a folder of your own.")
    address = folder / hashlib.sha256(os.fsencode(home)).hexdigest()[:16]
    if _answers(address):
        raise LakeError("`lake ui` is running for this lake already, or is still stopping. Use that one, or stop it.")
    options = ["--socket", str(address), "-m", LOCATION, "-d", str(home), "--location-name", LOCATION]
    options += ["--use-python-environment-entry-point", "--log-level", "warning"]
    theirs, ours = os.pipe()
    os.set_inheritable(ours, True)
    server = subprocess.Popen([sys.executable, "-P", "-m", __name__, "code-server", "start", *options], stdin=theirs)
    os.close(theirs)
    while not _answers(address):
        if server.poll() is not None:
            raise LakeError("Dagster's code server did not start. Its own message is above.")
        time.sleep(0.1)
    return address


def _answers(address: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(address)) == 0


def _end_with_parent() -> None:
    """Nothing is ever written to standard input, so reading returns when the parent is gone, however it went."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGINT)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    runpy.run_module("dagster", run_name="__main__")
