import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from huggingface_hub import hf_hub_download

from lake_core.runtime.tokenizers import Encoder
from lake_format.errors import SettingsError
from tests.support.lakes import articles
from tests.support.tokens import decoder

GPT2 = "openai-community/gpt2"
AWKWARD = "A page that spells out <|endoftext|> and </s>, with 中文, emoji 😀 and  spaces.\n\n"


def tokens_of(box, manifest):
    return {row["text"]: np.frombuffer(row["tokens"], f"<u{manifest.tokenizer.width}").tolist() for row in box.rows()}


def test_gpt2_tokens_decode_to_the_text_and_only_the_last_ends_it(box):
    box.configure({"a": {"quality": "none"}}, tokenizer=GPT2).land("a", [AWKWARD, *articles(3)])
    manifest = box.build()
    stored = box.folder / "published/web/tokenizers" / f"{manifest.tokenizer.sha256}.json"
    tokenizer = decoder(stored)
    assert (manifest.tokenizer.width, manifest.tokenizer.bos) == (2, None)
    for text, ids in tokens_of(box, manifest).items():
        assert (ids.index(50256), tokenizer.decode(ids[:-1])) == (len(ids) - 1, text)
    assert manifest.tokens == sum(row["token_count"] for row in box.rows())


def test_a_tokenizer_that_only_the_first_build_fetched_is_no_difference(box):
    box.configure({"a": {"quality": "none"}}, tokenizer=GPT2)
    for seed in (1, 2):
        box.land("a", articles(1, seed=seed))
        box.build()
    assert not box.cli("diff", "web@1", "web@2", "--json").json["settings"]


def test_a_large_vocabulary_gets_32_bits_and_its_own_begin_and_end_tokens(box):
    box.configure({"a": {"quality": "none"}}, tokenizer="FacebookAI/xlm-roberta-base").land("a", [AWKWARD])
    manifest = box.build()
    [ids] = tokens_of(box, manifest).values()
    assert (manifest.tokenizer.width, ids[0], ids[-1]) == (4, 0, 2)
    assert max(ids) > 65535
    assert not {0, 2} & set(ids[1:-1])
    stored = box.folder / "published/web/tokenizers" / f"{manifest.tokenizer.sha256}.json"
    assert "and </s>, with" in decoder(stored).decode(ids)


def test_special_tokens_of_a_local_tokenizer_are_never_guessed(box):
    shutil.copy(hf_hub_download(GPT2, "tokenizer.json"), box.folder / "tokenizer.json")
    box.configure(tokenizer="tokenizer.json").land("a", articles(1))
    with pytest.raises(SettingsError, match=r"line \d+: .*do not say which token ends"):
        box.build()
    (box.folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": {"content": "<|endoftext|>"}}))
    assert box.build().tokenizer.eos == 50256
    manifest = box.configure(tokenizer={"name": "tokenizer.json", "bos": 7, "eos": "!"}).build()
    [ids] = tokens_of(box, manifest).values()
    assert (manifest.number, ids[0], ids[-1]) == (2, 7, 0)
    with pytest.raises(SettingsError, match="has no token '<nope>'"):
        box.configure(tokenizer={"name": "tokenizer.json", "eos": "<nope>"}).build()


def test_with_no_tokenizer_there_are_rows_and_no_tokens(box):
    box.configure(tokenizer="none").land("a", articles(3))
    manifest = box.build()
    assert (manifest.documents, manifest.tokens, manifest.tokenizer) == (3, 0, None)


@pytest.mark.parametrize("shard_size", [20_000, 100_000])
def test_shards_fit_their_size_and_hold_one_source_and_split_in_order_of_id(box, shard_size):
    box.configure(shard_size=shard_size, splits={"test": 0.1})
    box.land("a", articles(200))
    box.land("b", articles(20, seed=1))
    manifest = box.build()
    assert len(manifest.shards) > 500_000 // shard_size
    for shard in manifest.shards:
        table = pq.read_table(box.folder / "published/web/shards" / f"{shard.sha256}.parquet")
        assert shard.bytes < shard_size + 4000  # a footer
        assert (set(table["source"].to_pylist()), set(table["split"].to_pylist())) == ({shard.source}, {shard.split})
        assert table["id"].to_pylist() == sorted(table["id"].to_pylist())


def test_a_closed_segment_is_merged_once_and_never_rewritten(box):
    box.configure(shard_size=10_000)
    versions = []
    for number in range(6):
        box.land("a", articles(32, seed=number), f"d{number}")  # about 31 kB, so every third closes a segment
        versions.append(set(box.build().shards))
    assert versions[0] < versions[1]
    assert not versions[1] <= versions[2]
    assert versions[2] < versions[3] < versions[4]
    assert versions[2] < versions[5]


def test_the_fingerprint_follows_the_rows_and_a_version_also_follows_the_shard_size_and_licence(box):
    box.land("a", articles(30))
    first = box.build()
    resized = box.configure(shard_size=20_000).build()
    assert (resized.number, resized.fingerprint) == (2, first.fingerprint)
    assert box.configure({"a": {"owner": "desk"}}, shard_size=20_000).build().number == 2
    licensed = box.configure({"a": {"license": "MIT"}}, shard_size=20_000).build()
    assert (licensed.number, licensed.counts["license"]) == (3, {"MIT": 30})


def test_the_split_that_a_page_falls_in_never_changes(box):
    records = [{"id": n, "url": f"https://example.com/{n}", "text": text} for n, text in enumerate(articles(20))]
    box.configure(splits={"test": 0.2}).land("a", records)
    box.build()
    assert sorted(int(row["source_id"]) for row in box.rows() if row["split"] == "test") == [3, 9, 11]


def test_a_passing_error_on_a_config_file_pins_no_token(box, monkeypatch):
    def flaky(repository, name, **options):
        if name == "tokenizer_config.json":
            raise OSError("503")
        return hf_hub_download(repository, name, **options)

    box.configure(tokenizer=GPT2).land("a", articles(1))
    with monkeypatch.context() as patch, pytest.raises(SettingsError, match=r"Cannot get tokenizer_config\.json"):
        patch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
        patch.setattr("huggingface_hub.hf_hub_download", flaky)
        box.build()
    assert box.build().tokenizer.eos == 50256


@pytest.mark.parametrize("name", [GPT2, "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_a_long_text_that_is_encoded_in_pieces_gets_the_ids_of_the_whole(name, monkeypatch):
    monkeypatch.setattr("lake_core.runtime.tokenizers._PIECE", 5000)
    encoder = Encoder(Path(hf_hub_download(name, "tokenizer.json")).read_text())
    texts = [
        AWKWARD.join(articles(40)),
        "中文没有空格。" * 3000,
        ("a" * 2000 + " " * 900 + "12345" * 300) * 9,
        "Short.",
    ]
    ids, lengths = encoder.encode_all(texts)
    assert [one.tolist() for one in np.split(ids, np.cumsum(lengths)[:-1])] == list(map(encoder.encode, texts))
