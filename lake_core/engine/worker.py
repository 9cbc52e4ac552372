"""The program that a `ProcessPool` worker runs."""

import gc
import os
import sys
import threading
from multiprocessing.connection import Connection

from lake_core.base.tasks import attempt


def main(descriptor: int) -> None:
    threading.Thread(target=_exit_with_driver, daemon=True).start()
    # Tasks make many short-lived objects and few cycles, and each full collection walks all of numba.
    gc.set_threshold(100_000)
    channel = Connection(descriptor)
    try:
        while True:
            channel.send(attempt(channel.recv()))
    except (EOFError, ConnectionError):
        return


def _exit_with_driver() -> None:
    """Nothing is ever written to standard input, so reading returns when the driver is gone, however it went."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    main(int(sys.argv[1]))
