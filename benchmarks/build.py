"""From landed files to published GPT-2 tokens, beside the second release and the peers, per CPU-second.

Ours is `lake ingest` and `lake build` as whole commands, with every process counted. Start-up is the same two commands
on a fresh lake with a few MB. datatrove does the same steps on the first megabytes of the same text, because all of it
would take hours; a smaller input only makes its dedup cheaper. The compiled peers do MinHash alone.
"""

import argparse
import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks import crawl, datatrove_peer, minhash_peers
from benchmarks.corpus import FINEWEB
from benchmarks.data import ROOT, TOY, sized
from benchmarks.runs import (
    SECOND_RELEASE,
    Usage,
    build_afresh,
    head,
    megabytes_of,
    pages,
    released_code,
)

_REPEATS = sized(3, 1)  # the two releases take turns, and the best of each counts


@dataclass(frozen=True)
class Measured:
    megabytes: float
    whole: Usage
    start: Usage

    @property
    def seconds(self) -> float:
        return self.whole.cpu_seconds - self.start.cpu_seconds

    def print_row(self, name: str) -> None:
        kept = self.whole.version["documents"] / self.whole.version["stages"][0]["records_in"]
        row(name, self.megabytes, self.megabytes / self.seconds, f"{kept:.1%}", f"{self.start.cpu_seconds:.1f}")

    def print_stages(self) -> None:
        pairs = zip(self.whole.version["stages"], self.start.version["stages"], strict=True)
        stages = {stage["name"]: max(0, stage["cpu_seconds"] - early["cpu_seconds"]) for stage, early in pairs}
        for stage, seconds in (stages | {"landing and the driver": self.seconds - sum(stages.values())}).items():
            if seconds > 0.05:
                print(f"  {stage:<24} {seconds:>6.1f} s {seconds / self.megabytes * 1000:>6.1f} ns a byte")


def row(name: str, megabytes: float, rate: float, kept: str = "", start_up: str = "") -> None:
    print(f"{name:<30} {megabytes:>6.0f} {kept:>6} {start_up:>9} {rate:>13.2f}", flush=True)


def compare(files: list[Path], small: list[Path], source: dict[str, Any]) -> None:
    print(f"{'':<30} {'MB':>6} {'kept':>6} {'start-up':>9} {'MB per CPU-s':>13}")
    codes = {"ours": ROOT} if TOY else {"ours": ROOT, SECOND_RELEASE: released_code(SECOND_RELEASE)}
    wholes, starts = defaultdict(list), defaultdict(list)
    for _ in range(_REPEATS):
        for name, code in codes.items():
            starts[name].append(build_afresh(source, small, code=code))
            wholes[name].append(build_afresh(source, files, code=code))
    for name in codes:
        whole, start = (min(runs[name], key=lambda usage: usage.cpu_seconds) for runs in (wholes, starts))
        measured = Measured(megabytes_of(files) - megabytes_of(small), whole, start)
        measured.print_row(name)
        if name == "ours":
            measured.print_stages()


def _start_up_sample(file: Path) -> list[Path]:
    """One MB, and a card number, at the first of which a worker imports Presidio."""
    [sample] = head(file, 1)
    with sample.open("a") as lines:
        for line in sample.read_text().splitlines()[:5]:
            record = json.loads(line)
            lines.write(json.dumps(record | {"text": record["text"] + " My card is 4111 1111 1111 1111."}) + "\n")
    return [sample]


def news(megabytes: float, peer_megabytes: float) -> None:
    """The default recipe, on articles of 1 KB."""
    files = pages(megabytes, document_bytes=1000, articles=True)
    compare(files, _start_up_sample(files[0]), {})
    if peer_megabytes:
        for name, rate in minhash_peers.rates(sample := head(files[0], 3 * peer_megabytes)[0]).items():
            row(name, megabytes_of([sample]), rate)


def fineweb(megabytes: float, peer_megabytes: float) -> None:
    """The FineWeb recipe, on all the visible text of web pages."""
    files = pages(megabytes)
    compare(files, _start_up_sample(files[0]), FINEWEB)
    if peer_megabytes:
        peer, size = datatrove_peer.build(sample := head(files[0], peer_megabytes)), megabytes_of(sample)
        row(
            "datatrove",
            size,
            size / peer.cpu_seconds,
            f"{peer.kept / peer.documents:.1%}",
            f"{peer.startup_seconds:.1f}",
        )


def warc(megabytes: float, peer_megabytes: float) -> None:
    """The default recipe, on an uncompressed WARC of HTML pages."""
    compare(crawl.warcs(megabytes), crawl.warcs(sized(megabytes / 5, 1e-6)), {})


def main() -> None:
    parts, parser = {one.__name__: one for one in (news, fineweb, warc)}, argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; by default all")
    parser.add_argument("--megabytes", type=float, default=500)
    parser.add_argument("--peer-megabytes", type=float, default=sized(7, 0), help="0 leaves the peers out")
    options = parser.parse_args()
    for name in options.parts or parts:
        print(f"\n{parts[name].__doc__}")
        parts[name](options.megabytes, options.peer_megabytes)


if __name__ == "__main__":
    main()
