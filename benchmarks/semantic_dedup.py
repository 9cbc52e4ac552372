"""Semantic dedup of 20,000 short texts, against PyTorch's embeddings and a comparison of every pair."""

import csv
import random
import re
import shutil

import numpy as np

from benchmarks.data import WORK, public_data, records
from lake_core.engine.pool import ProcessPool
from lake_core.settings.embeddings import EmbeddingSettings
from tests.support.lakes import Sandbox

COUNT, THRESHOLD = 20_000, 0.9


def texts() -> list[str]:
    """The STS benchmark's pairs, GSM8K with its rephrasings, and sentences of web pages."""
    with public_data("paraphrases/stsb-en-test.csv").open(encoding="utf-8") as file:
        found = [text for row in csv.reader(file) for text in row[:2]]
    found += [one["question"] for one in records("evals/gsm8k.jsonl")]
    found += [
        one["text"].partition("\nAnswer")[0].removeprefix("Question: ") for one in records("paraphrases/gsm8k.jsonl.gz")
    ]
    found += [one for page in records("web-text") for one in re.findall(r"[A-Z][ -~]{40,160}?\.", page["text"])[:20]]
    return random.Random(0).sample(list(dict.fromkeys(found))[:COUNT], COUNT)


def reference(given: list[str]) -> set[int]:
    import torch
    from transformers import AutoModel, AutoTokenizer

    name = EmbeddingSettings().model
    tokenizer, model, vectors = (
        AutoTokenizer.from_pretrained(name),
        AutoModel.from_pretrained(name),
        np.zeros((len(given), 384), "f4"),
    )
    for rows in np.array_split(np.argsort([*map(len, given)]), len(given) // 64):
        inputs = tokenizer([given[row] for row in rows], padding=True, return_tensors="pt")
        with torch.inference_mode():
            sums = (model(**inputs).last_hidden_state * inputs["attention_mask"][..., None]).sum(1)
        vectors[rows] = torch.nn.functional.normalize(sums)
    is_kept = np.ones(len(given), bool)
    for row in range(1, len(given)):
        is_kept[row] = (vectors[:row] @ vectors[row])[is_kept[:row]].max() < THRESHOLD
    return set(np.flatnonzero(~is_kept).tolist())


def main() -> None:
    given, shards = texts(), []
    for workers in (2, 1):
        shutil.rmtree(WORK / "lakes/semantic", ignore_errors=True)
        box = Sandbox(WORK / "lakes/semantic")
        box.configure(
            {"web": {"quality": "none", "near_dedup": False, "min_language_score": 0}},
            semantic_dedup={"threshold": THRESHOLD},
        )
        for start in range(0, COUNT, 5000):
            box.land("web", [{"id": at, "text": given[at]} for at in range(start, start + 5000)], f"d{start:05}")
        with ProcessPool(workers) as engine:
            manifest = box.build(engine=engine)
        shards.append([shard.sha256 for shard in manifest.shards])
    ledger = box.ledger()
    judged = [row for row in ledger if (row["reason"] or "semantic").startswith("semantic")]
    ours, kept = (
        {at for at, row in enumerate(judged) if row["reason"]},
        {row["id"] for row in ledger if not row["reason"]},
    )
    due = reference([given[int(row["source_id"])] for row in judged])
    print(f"{len(judged):,} texts: {len(ours):,} removed, {len(due):,} by the reference, {len(ours & due):,} by both")
    print(f"without a kept twin: {sum(judged[at]['duplicate_of'] not in kept for at in ours)}")
    print(f"the same bytes with 1 and 2 workers: {shards[0] == shards[1]}")
    for stage in (one for one in manifest.stages if one.name == "embedded"):
        print(
            f"embedding: {stage.records_in / stage.cpu_seconds:.0f} texts, "
            f"{stage.bytes_in / stage.cpu_seconds / 1e3:.0f} KB a CPU-second"
        )


if __name__ == "__main__":
    main()
