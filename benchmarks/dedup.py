"""Near dedup judged by exact Jaccard over all pairs, in plain Python, on licences and on planted edits."""

import json
import random
from collections import Counter, defaultdict

from benchmarks.data import WORK, records, sized
from benchmarks.runs import lake, land_and_build, new_lake
from tests.support.similarity import reference_jaccard, reference_shingles


def planted(generator: random.Random) -> list[str]:
    """Real pages, each with a copy in which up to 3% of the words were replaced, inserted or deleted."""
    texts = []
    for record in generator.sample(records("web-text"), sized(1000, 10)):
        words = record["text"].split()[:1500]
        edited = list(words)
        for _ in range(int(len(words) * generator.uniform(0.002, 0.03))):
            at = generator.randrange(len(edited))
            edited[at : at + generator.randint(0, 1)] = generator.choices(words, k=generator.randint(0, 1))
        texts += [" ".join(words), " ".join(edited)]
    return texts


def similar_pairs(sets: list[set[tuple[str, ...]]], least: float) -> list[tuple[int, int]]:
    holders, pairs = defaultdict(list), []
    for number, own in enumerate(sets):
        shared = Counter(other for shingle in own for other in holders[shingle])
        pairs += [(other, number) for other, n in shared.items() if n / (len(own) + len(sets[other]) - n) >= least]
        for shingle in own:
            holders[shingle].append(number)
    return pairs


def judge(name: str, texts: list[str]) -> None:
    folder = new_lake("dedup", {"quality": "none"}, tokenizer="none")
    (file := WORK / "texts.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    land_and_build(folder, [file], 1)
    ledger = [json.loads(line) for line in lake("--lake", folder, "ledger", "web", "--json").output.splitlines()]
    kept = {row["id"]: row["record"] for row in ledger if row["outcome"] == "kept"}
    sets = [reference_shingles(text) for text in texts]
    pairs = similar_pairs(sets, 0.85)
    broken = sum(any(ledger[member]["outcome"] == "dropped" for member in pair) for pair in pairs)
    twins = [(row["record"], kept[row["duplicate_of"]]) for row in ledger if row["duplicate_of"]]
    closeness = [1 if texts[one] == texts[other] else reference_jaccard(sets[one], sets[other]) for one, other in twins]
    print(
        f"{name}: {len(texts):,} texts; {broken:,} of {len(pairs):,} pairs at 0.85 or above lose a member "
        f"({broken / len(pairs):.1%}); {len(twins):,} removed, {sum(value < 0.7 for value in closeness)} with no kept "
        f"twin at 0.7; the least similar twin is at {min(closeness):.3f}"
    )


def main() -> None:
    judge("licences", [record["text"] for record in records("licences")])
    judge("planted edits", planted(random.Random(0)))


if __name__ == "__main__":
    main()
