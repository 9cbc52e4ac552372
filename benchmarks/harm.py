"""What the defaults do to good text: for each kind, the share that a real build keeps, and the share that it changes.

Junk stands beside it. `--tuning` takes the half that the rules were tuned on, and `--public` needs no package.
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harm_texts import PACKAGED, PUBLIC, half
from tests.support.lakes import Sandbox

GOOD_KEPT, JUNK_KEPT = 0.96, 0.10


@dataclass(frozen=True)
class Harm:
    texts: int
    copies: int  # removed for a twin that stays, which is no loss
    removed: Counter[str]
    changed: int
    genres: Counter[str]
    languages: Counter[str]

    @property
    def kept(self) -> float:
        return 1 - self.removed.total() / self.texts


def measure(kinds: Mapping[str, Sequence[str]], folder: Path) -> dict[str, Harm]:
    """All go into one source with no setting, so nothing tells the lake what they are."""
    box = Sandbox(folder)
    box.land(
        "all",
        [{"id": f"{at}-{n}", "text": text} for at, own in enumerate(kinds.values()) for n, text in enumerate(own)],
    )
    box.build()
    rows = {row["source_id"]: row for row in box.rows(columns=["source_id", "text", "genre", "language"])}
    ledger, found = {entry["source_id"]: entry for entry in box.ledger()}, {}
    for at, (kind, texts) in enumerate(kinds.items()):
        ids = [f"{at}-{n}" for n in range(len(texts))]
        kept = [(rows[id], text) for id, text in zip(ids, texts, strict=True) if id in rows]
        gone = [ledger[id] for id in ids if id not in rows]
        found[kind] = Harm(
            texts=len(texts),
            copies=sum(entry["duplicate_of"] is not None for entry in gone),
            removed=Counter(entry["reason"] for entry in gone if entry["duplicate_of"] is None),
            changed=sum(row["text"] != text for row, text in kept),
            genres=Counter(row["genre"] for row, _ in kept),
            languages=Counter(row["language"] for row, _ in kept),
        )
    return found


def _commonest(counts: Counter[str]) -> str:
    return "".join(f"{name} {count / counts.total():.0%}" for name, count in counts.most_common(1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--public", action="store_true")
    options = parser.parse_args()
    sets = PUBLIC if options.public else PUBLIC | PACKAGED
    with tempfile.TemporaryDirectory() as folder:
        found = measure(
            {kind: half(texts, tuning=options.tuning) for kind, texts in sets.items()}, Path(folder, "lake")
        )
    print(f"{'':44}{'texts':>6}{'kept':>8}{'copies':>8}{'changed':>8}  {'genre':16}{'language':17}removed by")
    for kind, one in found.items():
        shares = f"{one.kept:8.1%}{one.copies / one.texts:8.1%}{one.changed / one.texts:8.1%}"
        rules = ", ".join(f"{reason} {count}" for reason, count in one.removed.most_common(2))
        print(f"{kind:44}{one.texts:6}{shares}  {_commonest(one.genres):16}{_commonest(one.languages):17}{rules}")
    missed = [kind for kind, one in found.items() if not kind.startswith("junk") and one.kept < GOOD_KEPT]
    missed += ["junk"] * (found["junk: menus of pages"].kept > JUNK_KEPT)
    if missed:
        raise SystemExit(f"Off target: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
