"""Calling a parser in a child process, under a cap on its memory and its CPU time.

A small file can make a library take any amount of either, in more ways than can be checked for beforehand. The caps
lie far above what real files take. Each process keeps one child, and starts another when that has died.
"""

import atexit
import os
import pickle
import resource
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from lake_format.errors import LakeError

Result = TypeVar("Result")

MAX_MEMORY = 1 << 30
# A library may go on with less than it asked for, and give part of a file. So a call that came near the cap fails too.
_CAP = MAX_MEMORY * 3 // 2
_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)

_lock = threading.Lock()
_children: dict[int, "subprocess.Popen[bytes]"] = {}  # by the parent's process id, since a fork inherits them


class OverLimit(Exception):
    """The call took too much memory or time, or it crashed."""


def confined(function: Callable[..., Result], *arguments: Any, seconds: float) -> Result:
    """The function is found by its name. What it raises is raised here."""
    with _lock:
        child = _children.get(os.getpid()) or _start()
        assert child.stdin and child.stdout
        try:
            pickle.dump((function, arguments, seconds), child.stdin)
            child.stdin.flush()
            result, error = pickle.load(child.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            status = _stop(kill=False)
            if status >= 0 or -status in _FROM_OUTSIDE:  # this says nothing about the file, so it must not be stored
                raise LakeError(f"The process that parses files ended with status {status}. Try again.") from None
            raise OverLimit from None
        except BaseException:
            _stop(kill=True)
            raise
    if error:
        raise error
    return result


def _start() -> "subprocess.Popen[bytes]":
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-m", __name__]
    # What a library prints can quote the file.
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    _children[os.getpid()] = subprocess.Popen(command, env=environment, **streams)  # type: ignore[call-overload]
    return _children[os.getpid()]


@atexit.register
def _stop(*, kill: bool = True) -> int:
    child = _children.pop(os.getpid(), None)
    if child is None:
        return 0
    with suppress(BrokenPipeError), child:
        if kill:
            child.kill()
    return child.wait()


def _serve() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError, OSError):  # a lower one is set already
        resource.setrlimit(resource.RLIMIT_DATA, (_CAP, _CAP))
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    requests = os.fdopen(0, "rb")
    while requests.peek(1):
        function, arguments, seconds = pickle.load(requests)
        signal.setitimer(signal.ITIMER_PROF, seconds)  # its signal ends the process, also within a library's own code
        try:
            answer: tuple[Any, Exception | None] = function(*arguments), None
        except MemoryError:
            os.abort()
        except Exception as error:
            answer = None, error
        signal.setitimer(signal.ITIMER_PROF, 0)
        if _peak_memory() > MAX_MEMORY:
            os.abort()
        pickle.dump(answer, answers)
        answers.flush()
        del arguments, answer


def _peak_memory() -> int:
    """On Linux, `getrusage` would count what the parent held when it started this process."""
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with open("/proc/self/status") as status:
        return next((int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM")), 0)


if __name__ == "__main__":
    _serve()
