"""Our own parsers on mutated inputs, under a cap on memory and time. `--first SEED --cases 1` runs one again."""

import argparse
import sys

from benchmarks.data import sized
from tests.support.fuzzing import failures, targets


def main() -> None:
    known, parser = targets(), argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(known)}; by default all")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--cases", type=int, default=sized(2000, 1), help="for each")
    options, failed = parser.parse_args(), 0
    for name in (names := options.names or list(known)):
        for seed, problem in failures(*known[name], range(options.first, options.first + options.cases)):
            print(f"{name}, seed {seed}: {problem}", flush=True)
            failed += 1
    print(f"{failed} failures in {options.cases:,} cases for each of {len(names)} samples")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
