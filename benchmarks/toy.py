"""`python -m benchmarks.toy [NAME...]`: the benchmarks at a toy size, to show that they work. The numbers mean nothing.

They share one process, in which `lake` commands run too, with no workers and no Dagster runs, since starting those
would take most of the time. Whatever needs a peer or a download is left out.
"""

import os
import runpy
import sys
import tempfile
import traceback
import warnings
from contextlib import ExitStack

from benchmarks.__main__ import ACCURACY, SPEED

# `agreement` is nothing but a comparison with a peer, and the others have small tests of their own.
_LEFT_OUT = ("agreement", "exchange", "harm", "paraphrases", "semantic_dedup")
# A child can crash on the threads that other benchmarks have left, so those that fork go first.
_FORKING = ("fuzz", "faults", "soak", "limits")
NAMES = (*_FORKING, *(name for name in (*SPEED, *ACCURACY) if name not in (*_FORKING, *_LEFT_OUT)))


def finishes(name: str) -> bool:
    from benchmarks.data import LeftOutError  # that module reads LAKE_BENCH_TOY

    sys.argv = [name]
    try:
        runpy.run_module(f"benchmarks.{name}", run_name="__main__", alter_sys=True)
    except LeftOutError as error:
        print(error)
    except SystemExit as error:
        if error.code:
            print(error)
            return False
    except Exception:
        traceback.print_exc(file=sys.stdout)
        return False
    return True


def cpu_seconds() -> float:
    """Of this process, and of the children that have ended."""
    return sum(os.times()[:4])


def main(names: list[str]) -> int:
    warnings.filterwarnings("ignore", ".* found in sys.modules")  # some benchmarks import others
    failed = False
    with ExitStack() as stack:
        os.environ["LAKE_BENCH_TOY"] = stack.enter_context(tempfile.TemporaryDirectory())
        from tests.support.soak.commands import Command, shortcuts  # it loads the whole lake

        stack.enter_context(shortcuts(Command(())))
        for name in names or NAMES:
            print(f"=== {name}", flush=True)
            began = cpu_seconds()
            finished = finishes(name)
            print(f"{'Finished' if finished else 'Failed'} in {cpu_seconds() - began:.1f} CPU-seconds", flush=True)
            failed = failed or not finished
    return failed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
