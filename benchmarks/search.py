"""The search of `lake erase --containing`, beside that of commit 75ea173, as whole commands."""

import json
import random
import shutil

from benchmarks.corpus import FINEWEB
from benchmarks.data import WORK
from benchmarks.runs import RELEASE, ROOT, lake, megabytes_of, new_lake, pages, released_code


def main() -> None:
    chance = random.Random(0)
    words = sorted(
        {word for word in pages(2)[0].read_text().split() if word.istitle() and word.isalpha() and len(word) > 3}
    )
    names = [" ".join(chance.sample(words, 2)) for _ in range(800)]
    # The first is sure to match, as a real request does.
    names[0] = " ".join(json.loads(pages(2)[0].read_text().partition("\n")[0])["text"].split()[:8])
    values = [*names, *(f"user{n}@example.org" for n in range(100)), *(f"+44 20 7946 0{n:03}" for n in range(100))]
    print(f"MB per CPU-second, start-up apart\n{'selectors':>9} {RELEASE:>9} {'now':>9} {'ratio':>6}")
    for count in (1, 1000):
        (file := WORK / "selectors.txt").write_text("".join(f"containing {value}\n" for value in values[:count]))
        rates = []
        for code, sizes in ((released_code(), (2, 30)), (ROOT, (2, 300))):
            seconds = []
            for size in sizes:
                folder = new_lake("search", FINEWEB)
                lake("--lake", folder, "ingest", "pages", *pages(size), code=code)
                seconds.append(
                    lake(
                        "--lake", folder, "erase", "--from-file", file, "--workers", 1, "--json", code=code
                    ).cpu_seconds
                )
                shutil.rmtree(folder)
            rates.append((megabytes_of(pages(sizes[1])) - megabytes_of(pages(sizes[0]))) / (seconds[1] - seconds[0]))
        print(f"{count:>9,} {rates[0]:>9.1f} {rates[1]:>9.1f} {rates[1] / rates[0]:>6.1f}", flush=True)


if __name__ == "__main__":
    main()
