"""Our keep-or-remove decisions under `fineweb` against datatrove's, on the real pages of web-text."""

from collections import Counter

from benchmarks import datatrove_peer
from benchmarks.data import public_data, records
from benchmarks.filters import reasons

AGREEMENT, ALSO_KEPT = 0.99, 0.97


def main() -> None:
    theirs = datatrove_peer.decisions(sorted(public_data("web-text").glob("*.jsonl*")))
    ours = reasons([page["text"] for page in records("web-text")], quality="fineweb", languages=["en"])
    pairs = list(zip(ours, theirs, strict=True))
    differences = Counter(pair for pair in pairs if (pair[0] is None) != (pair[1] is None))
    agreement = 1 - differences.total() / len(pairs)
    also_kept = pairs.count((None, None)) / theirs.count(None)

    print(f"Of {len(pairs)} pages we keep {ours.count(None)} and datatrove keeps {theirs.count(None)}.")
    print(f"{'same decision':28}{agreement:8.2%}   target {AGREEMENT:.0%}")
    print(f"{'its pages that we keep':28}{also_kept:8.2%}   target {ALSO_KEPT:.0%}")
    print(f"\n{'pages':>5}  {'ours':40}datatrove's")
    for (our_reason, their_reason), count in differences.most_common():
        print(f"{count:5}  {our_reason or 'kept':40}{their_reason or 'kept'}")
    if agreement < AGREEMENT or also_kept < ALSO_KEPT:
        raise SystemExit("A share is under its target.")


if __name__ == "__main__":
    main()
