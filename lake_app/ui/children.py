"""The code server and the daemon behind `lake ui`. Each ends with the process that started it, however that goes."""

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
_STOPPING_SECONDS = 15


def start_code_server(home: Path) -> tuple["subprocess.Popen[bytes]", Path]:
    """With its socket, once it answers. Dagster ties a sensor's ticks to that address, so it is the same each time."""
    address = _private_folder() / hashlib.sha256(os.fsencode(home)).hexdigest()[:16]
    if _answers(address):
        raise LakeError("`lake ui` is running for this lake already, or is still stopping. Use that one, or stop it.")
    options = ["--socket", str(address), "-m", LOCATION, "-d", str(home), "--location-name", LOCATION]
    server = _start("dagster", "code-server", "start", *options, "--use-python-environment-entry-point")
    while not _answers(address):
        if server.poll() is not None:
            raise LakeError("Dagster's code server did not start. Its own message is above.")
        time.sleep(0.1)
    return server, address


def start_daemon(workspace: Path) -> "subprocess.Popen[bytes]":
    return _start("dagster._daemon", "run", "-w", str(workspace))


def stop(child: "subprocess.Popen[bytes]") -> None:
    assert child.stdin
    child.stdin.close()
    try:
        child.wait(_STOPPING_SECONDS)
    except subprocess.TimeoutExpired:
        child.kill()


def _start(*command: str) -> "subprocess.Popen[bytes]":
    # In a session of its own, Ctrl-C does not reach it before the processes that talk to it have ended.
    arguments = [sys.executable, "-P", "-m", __name__, *command, "--log-level", "warning"]
    return subprocess.Popen(arguments, stdin=subprocess.PIPE, start_new_session=True)


def _private_folder() -> Path:
    """For sockets, whose paths must be short. Whoever can connect to one can start runs."""
    folder = Path(tempfile.gettempdir(), f"lake-ui-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.is_symlink() or folder.stat().st_uid != os.getuid():
        raise LakeError(f"{folder} belongs to another user. Set TMPDIR to a folder of your own.")
    folder.chmod(0o700)
    return folder


def _answers(address: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(address)) == 0


def _end_with_parent() -> None:
    """Nothing is ever written to standard input, so reading returns when the parent is gone, however it went."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGINT)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a script's background job starts with it ignored
    threading.Thread(target=_end_with_parent, daemon=True).start()
    tempfile.tempdir = str(_private_folder())  # the code server opens another socket there, for its own child
    runpy.run_module(sys.argv.pop(1), run_name="__main__")
