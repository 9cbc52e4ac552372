import io
import json
import struct

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

from lake_core.engine.pool import ProcessPool
from lake_core.exports import FORMATS, export_version, tasks
from lake_core.exports.base import Format
from lake_format.errors import DamagedError, UsageError
from lake_format.published import shard_key
from lake_format.storage import LocalStore
from lake_reader import open_version
from tests.support import need_module
from tests.support.engines import Counting
from tests.support.versions import Zone, make_rows


@pytest.fixture(params=[2, 4])
def version(request, tmp_path):
    zone = Zone(LocalStore(tmp_path / "published", durable=False), request.param)
    odd = make_rows([[7, 0]], width=request.param, text=['"é\n\u2028文'], metadata=['{"a": [1]}'])
    zone.publish("web", [zone.rows(700), odd, zone.rows(9, split="validation")])
    return open_version("web@1", tmp_path)


def stored(version):
    rows = pa.Table.from_batches(version.documents()).to_pylist()
    return [(r["id"], r["text"], np.frombuffer(r["tokens"], f"<u{version.tokenizer.width}").tolist()) for r in rows]


def test_jsonl_holds_the_documents_and_says_where_they_came_from(version, tmp_path, monkeypatch):
    monkeypatch.setattr(Format, "file_bytes", 50_000)
    export = export_version(version, tmp_path / "out", "jsonl")
    rows = [json.loads(line) for name in export.files for line in (export.folder / name).read_bytes().splitlines()]
    assert [(row["id"], row["text"]) for row in rows] == [row[:2] for row in stored(version)]
    assert rows[-1]["metadata"] == {"a": [1]} and len(export.files) > 1
    marker = json.loads((export.folder / "lake-export.json").read_text())
    assert (marker["version"], marker["fingerprint"], marker["documents"]) == ("web@1", version.fingerprint, 701)
    assert export_version(version, tmp_path / "held-out", "jsonl", "validation").documents == 9


def read_webdataset(export):
    need_module("webdataset")
    import webdataset

    return list(webdataset.WebDataset([str(export.folder / f) for f in export.files], shardshuffle=False).decode("pil"))


def test_webdataset_reads_its_export(version, tmp_path):
    samples = read_webdataset(export_version(version, tmp_path / "out", "webdataset"))
    assert [(s["json"]["id"], s["txt"], s["npy"].tolist()) for s in samples] == stored(version)


def test_images_keep_their_kind_and_cannot_go_to_megatron(tmp_path):
    zone = Zone(LocalStore(tmp_path / "published"), width=0)
    Image.new("RGB", (3, 2)).save(png := io.BytesIO(), "PNG")
    zone.publish("photos", [make_rows([[1]], width=0, modality="image", image=[png.getvalue()])], modality="image")
    version = open_version("photos", tmp_path)
    assert read_webdataset(export_version(version, tmp_path / "out", "webdataset"))[0]["png"].size == (3, 2)
    with pytest.raises(UsageError, match="no tokens"):
        export_version(version, tmp_path / "tokens", "megatron")


def test_mds_samples_lie_where_the_shards_header_says(version, tmp_path):
    folder = export_version(version, tmp_path / "out", "mds").folder
    (shard,) = json.loads((folder / "index.json").read_text())["shards"]
    data, names, found = (folder / shard["raw_data"]["basename"]).read_bytes(), shard["column_names"], []
    *starts, end = np.frombuffer(data, "<u4", shard["samples"] + 1, 4).tolist()
    for start in starts:
        sample = io.BytesIO(data[start + 4 * len(names) :])
        row = dict(zip(names, map(sample.read, struct.unpack_from(f"<{len(names)}I", data, start)), strict=True))
        tokens = np.frombuffer(row["tokens"], shard["column_encodings"][names.index("tokens")].split(":")[1], offset=5)
        found.append((row["id"].decode(), row["text"].decode(), tokens.tolist()))
    assert found == stored(version) and end == len(data) == shard["raw_data"]["bytes"]


def test_megatron_pointers_lead_to_each_documents_tokens(version, tmp_path):
    folder = export_version(version, tmp_path / "out", "megatron").folder
    index, data = (folder / "tokens.idx").read_bytes(), (folder / "tokens.bin").read_bytes()
    magic, number, code, count, edges = struct.unpack_from("<9sQBQQ", index)
    assert (magic, number, edges) == (b"MMIDIDX\0\0", 1, count + 1)
    sizes, starts = np.frombuffer(index, "<i4", count, 34), np.frombuffer(index, "<i8", count, 34 + 4 * count)
    found = [np.frombuffer(data, {8: "<u2", 4: "<i4"}[code], *at).tolist() for at in zip(sizes, starts, strict=True)]
    assert found == [row[2] for row in stored(version)]
    assert np.frombuffer(index, "<i8", offset=34 + 12 * count).tolist() == list(range(edges))


def test_nothing_is_overwritten_and_a_failure_leaves_nothing(version, tmp_path):
    with pytest.raises(UsageError, match="not an empty folder"):
        export_version(version, tmp_path, "jsonl")
    with pytest.raises(UsageError, match="Did you mean `jsonl`"):
        export_version(version, tmp_path / "out", "json")
    (tmp_path / "published" / shard_key("web", version.manifest.shards[1].sha256)).write_bytes(b"")
    for format in FORMATS:
        with pytest.raises(DamagedError):
            export_version(version, tmp_path / "out", format)
        assert not (tmp_path / "out").exists()


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_tasks_give_every_row_once_and_the_same_files_on_any_engine(tmp_path, monkeypatch):
    zone = Zone(LocalStore(tmp_path / "published", durable=False))
    zone.publish("a", [zone.rows(300), zone.rows(5, split="test"), zone.rows(200), zone.rows(1)])
    zone.publish("b", [zone.rows(250, "blogs"), zone.rows(1, "blogs", "validation")])
    zone.erase("b@1", [row["id"] for row in next(open_version("b", tmp_path).documents(["id"], None)).to_pylist()[-3:]])
    zone.mix("both", {"a@1": 0.5, "b@2": 0.5})
    version, counting = open_version("both", tmp_path), Counting()
    monkeypatch.setattr(tasks, "TASK_BYTES", 10_000)
    monkeypatch.setattr(Format, "file_bytes", 60_000)
    export = export_version(version, tmp_path / "jsonl", "jsonl", None, counting)
    assert 3 < len(counting.tasks["exporting"]) < len(export.files)
    assert export.files == tuple(f"part-{number:05d}.jsonl" for number in range(len(export.files)))
    ids = [json.loads(line)["id"] for name in export.files for line in (export.folder / name).read_bytes().splitlines()]
    assert ids == [id for split in ("train", "test") for b in version.documents(split=split) for id in b["id"].tolist()]
    assert (export.documents, export.tokens) == (754, version.manifest.tokens)
    with ProcessPool(2) as pool:
        for format in FORMATS:
            here = export_version(version, tmp_path / f"{format}-here", format, None).folder
            there = export_version(version, tmp_path / f"{format}-there", format, None, pool).folder
            assert contents(here) == contents(there)
