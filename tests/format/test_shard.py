from dataclasses import replace

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lake_format.errors import DamagedError
from lake_format.fingerprint import fingerprint, mix_fingerprint
from lake_format.index import document_table, read_head
from lake_format.manifest import MixPart
from lake_format.shard import check_shard, encode_shard, without_documents
from tests.support.versions import make_rows

ROWS = make_rows([range(i, i + 5 + i % 90) for i in range(400)], width=2, url=[f"https://a/{i}" for i in range(400)])


def encode(rows=ROWS):
    return encode_shard(rows, 2, group_bytes=4096)


def read(shard):
    return pq.read_table(pa.BufferReader(shard.data))


def erase(shard, ids):
    return without_documents(shard.entry, shard.data, shard.index, ids, 2)


def test_a_shard_is_plain_parquet_and_its_index_lists_its_documents():
    shard = encode()
    assert read(shard).equals(ROWS)
    assert pl.read_parquet(bytes(shard.data))["tokens"].to_list() == ROWS["tokens"].to_pylist()
    assert document_table(shard.entry, shard.index).to_pydict() == ROWS.select(["id", "token_count"]).to_pydict()
    assert (shard.entry.documents, shard.entry.tokens) == (400, sum(ROWS["token_count"].to_pylist()))
    assert check_shard(shard.entry, shard.data, shard.index) == []


def test_bytes_do_not_depend_on_chunking():
    chunked = pa.concat_tables([ROWS.take(np.arange(i, min(400, i + 7))) for i in range(0, 400, 7)])
    assert encode(chunked).entry == encode().entry


def test_the_footer_has_no_text_statistics_and_no_field_ids():
    file = pq.ParquetFile(pa.BufferReader(encode().data))
    group = file.metadata.row_group(0)
    described = {group.column(i).path_in_schema for i in range(group.num_columns) if group.column(i).is_stats_set}
    assert described == {"source", "split", "language_score", "perplexity", "quality_score", "token_count"}
    assert not any(field.metadata for field in file.schema_arrow)


def test_groups_are_cut_by_tokens_or_else_by_bytes():
    shard = encode()
    sizes = read_head(shard.entry, shard.index).groups["tokens"] * 2
    assert sizes.min() > 3800 and sizes.max() < 5000
    images = make_rows([[i] for i in range(40)], width=0, modality="image", image=[bytes(16384)] * 40)
    assert encode_shard(images, 0, group_bytes=4096).entry.groups == 10


def test_a_group_of_very_many_short_documents_is_still_one_page():
    shard = encode_shard(make_rows([[i] for i in range(50_000)], width=2), 2)
    assert shard.entry.groups == 1 and check_shard(shard.entry, shard.data, shard.index) == []


def test_the_fingerprint_follows_the_rows_and_not_their_layout():
    whole = fingerprint([encode().entry])
    assert fingerprint([encode(ROWS[150:]).entry, encode_shard(ROWS[:150], 2).entry]) == whole
    assert fingerprint([encode(ROWS[1:]).entry]) != whole
    variants = [{}, {"url": [""]}, {"url": ["-"]}, {"license": [""]}, {"quality_score": [0.5]}, {"tokens": [b"ab"]}]
    assert len({encode(make_rows([[1]], width=2, **columns)).entry.content for columns in variants}) == len(variants)


def test_a_mix_fingerprint_follows_contents_and_weights():
    a, b = MixPart("a@1", "aa", 0.7), MixPart("b@1", "bb", 0.3)
    assert mix_fingerprint([a, b]) == mix_fingerprint([b, replace(a, version="a@2")])
    assert mix_fingerprint([a, b]) != mix_fingerprint([replace(a, weight=0.3), replace(b, weight=0.7)])


def test_erasing_keeps_the_groups_and_can_be_repeated_until_nothing_is_left():
    shard, ids = encode(), ROWS["id"].to_pylist()
    twice = erase(erase(shard, ids[:70]), ids[100::3])
    assert twice.entry == erase(shard, ids[:70] + ids[100::3]).entry
    assert read(twice)["id"].to_pylist() == sorted(set(ids[70:]) - set(ids[100::3]))
    assert twice.entry.content == encode(read(twice)).entry.content
    empty = erase(twice, ids)
    assert (len(read(empty)), empty.entry.erased_tokens) == (0, shard.entry.tokens)
    for new in (twice, empty):
        assert np.array_equal(read_head(new.entry, new.index).slots(), read_head(shard.entry, shard.index).slots())
        assert check_shard(new.entry, new.data, new.index) == []


def test_damage_is_named():
    shard = encode()
    assert check_shard(shard.entry, shard.data[:-1], shard.index) == ["the file does not match its SHA-256"]
    assert "`content`" in check_shard(replace(shard.entry, content="00"), shard.data, shard.index)[0]
    assert "`source`" in check_shard(replace(shard.entry, source="other"), shard.data, shard.index)[0]
    for place in (3, 100, len(shard.index) - 1):
        index = bytearray(shard.index)
        index[place] ^= 1
        with pytest.raises(DamagedError, match=shard.entry.sha256):
            document_table(shard.entry, index)


def test_tokens_of_the_wrong_width_are_refused():
    with pytest.raises(ValueError, match="4 bytes"):
        encode_shard(ROWS, 4)
