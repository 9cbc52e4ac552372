"""Libraries that we did not write load the exports, and give every row as it was published."""

import base64
import json
import struct

import numpy as np
import pytest
from PIL import Image

from lake_core.exports import export_version, parquet
from lake_core.exports.base import Format
from lake_format.storage import LocalStore
from lake_reader import open_version
from tests.core.stages.chat.test_layouts import ANSWER, ASKED, CALL, TOOL
from tests.support import need_module
from tests.support.lakes import Sandbox, articles
from tests.support.pictures import encoded
from tests.support.stages import HEADLINE, titled
from tests.support.versions import Zone, make_rows

ODD = "a: b\n---\n# [c]"  # a column's name


def texts(box):
    (box.folder / "mine.py").write_text(HEADLINE)
    sources = {"news": {"stages": "mine.py:headline", "license": "MIT"}, "ratings": {"modality": "table"}}
    box.configure(sources, labels=[{"source": "ratings", "of": "news"}], splits={"validation": 0.2, "test": 0.2})
    extras = [{"tags": ["a", 1]}, {"tags": {"b": None}, "day": "2024-01-15"}, {}]
    box.land("news", [{"id": n, "text": f'{text} "é\u2028文', **extras[n % 3]} for n, text in enumerate(titled(24))])
    box.land("plain", articles(6, seed=9))
    row = {"stars": 4.1, "good": False, "day": "2024-01-15", ODD: "no"}
    box.land("ratings", [{"id": n, "rank": -(3**n) * 1000, **row} for n in range(20)])


def conversations(box):
    talks = [
        {"messages": [ASKED, ANSWER | {"tool_calls": [CALL]}], "tools": [TOOL]},
        {"prompt": "Which way?", "chosen": "North.", "rejected": "Down."},
        {"prompt": "How deep is it?", "completion": "Blue.", "label": False},
    ]
    box.configure({"talk": {"kind": "chat"}}).land("talk", talks)
    box.land("plain", articles(2))


def images(box):
    noise = np.random.default_rng(0).integers(0, 256, (3, 80, 96, 3), np.uint8)
    files = {f"{n}.png": encoded(Image.fromarray(pixels), "PNG") for n, pixels in enumerate(noise)}
    box.configure({"photos": {"modality": "image"}}, over=["photos"], tokenizer="none")
    box.land("photos", files=files | {"0.txt": b"Grey noise."})


@pytest.fixture(scope="module", params=[texts, conversations, images])
def built(request, tmp_path_factory):
    request.param(box := Sandbox(tmp_path_factory.mktemp("exports") / "lake"))
    assert box.build().documents >= 3
    return box


@pytest.fixture
def load(tmp_path, monkeypatch):
    need_module("datasets")
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    return lambda folder, **options: datasets.load_dataset(str(folder), cache_dir=str(tmp_path / "cache"), **options)


def published(version, parsed=()):
    """The rows of each split, with tokens and masks as numbers."""
    found = {}
    for row in (row for batch in version.documents(split=None) for row in batch.to_pylist()):
        tokens = row.pop("tokens")
        if version.tokenizer:
            row["tokens"] = np.frombuffer(tokens, f"<u{version.tokenizer.width}").tolist()
        if row.get("loss_mask") is not None:
            row["loss_mask"] = list(row["loss_mask"])
        row |= {name: json.loads(row[name]) for name in parsed if row.get(name)}
        found.setdefault(row["split"], []).append(row)
    return found


def test_datasets_loads_parquet_with_every_split(built, load, tmp_path):
    import datasets

    version = open_version("web", built.folder)
    assert built.cli("export", "web", tmp_path / "out", "--format", "parquet", "--json").json["split"] is None
    loaded, due = load(tmp_path / "out"), published(version, ("messages", "tools", "rejected"))
    if version.manifest.modality == "image":
        assert loaded["train"][0]["image"].size == (96, 80)
        loaded = loaded.cast_column("image", datasets.Image(decode=False))
        due = {"train": [row | {"image": {"bytes": row["image"], "path": None}} for row in due["train"]]}
    assert {split: list(rows) for split, rows in loaded.items()} == due
    assert list(loaded) == (["train", "validation", "test"] if version.manifest.labels else ["train"])
    assert version.fingerprint in (tmp_path / "out/README.md").read_text()


@pytest.mark.parametrize("streaming", [False, True])
def test_datasets_loads_jsonl_as_it_is(built, load, tmp_path, streaming):
    version = open_version("web", built.folder)
    loaded = load(export_version(version, tmp_path / "out", "jsonl", None).folder, streaming=streaming)
    due = published(version, ("messages", "metadata", "tools", "rejected"))
    for row in (row for rows in due.values() for row in rows):
        row.pop("tokens", None), row.pop("loss_mask", None)
        row |= {"image": base64.b64encode(row["image"]).decode()} if "image" in row else {}
    assert {split: list(rows) for split, rows in loaded.items()} == due


def read_tfrecord(path):
    """Each example's features, once its checksums have been found right."""
    need_module("tfrecord")
    from tfrecord.reader import tfrecord_loader
    from tfrecord.writer import TFRecordWriter

    data, crc = path.read_bytes(), TFRecordWriter.masked_crc
    while data:
        end = 12 + int.from_bytes(data[:8], "little")
        assert (data[8:12], data[end : end + 4]) == (crc(data[:8]), crc(data[12:end]))
        data = data[end + 4 :]
    examples = tfrecord_loader(str(path), None)
    return [{name: own if isinstance(own, bytes) else own.tolist() for name, own in one.items()} for one in examples]


def as_features(row, schema):
    features = {}
    for name, value in row.items():
        if isinstance(value, float):
            features[name] = [float(np.float32(value))]
            features |= {f"{name}/float64": struct.pack("<d", value)} if schema.field(name).type == "double" else {}
        elif value is not None:
            features[name] = value.encode() if isinstance(value, str) else [value] if isinstance(value, int) else value
    return features


def test_the_tfrecord_package_reads_every_feature(built, tmp_path):
    version = open_version("web", built.folder)
    folder, schema = export_version(version, tmp_path / "out", "tfrecord", None).folder, version.documents().schema
    for split, rows in published(version).items():
        assert read_tfrecord(folder / f"{split}-00000-of-00001.tfrecord") == [as_features(row, schema) for row in rows]


@pytest.fixture
def zone(tmp_path):
    return Zone(LocalStore(tmp_path / "published", durable=False))


@pytest.mark.parametrize("width", [2, 4])
def test_token_ids_of_every_length_survive(tmp_path, load, width):
    ids = [id for bits in (0, 7, 14, 16, 21, 28, 31) for id in (2**bits - 1, 2**bits) if id < min(256**width, 2**31)]
    Zone(LocalStore(tmp_path / "published"), width).publish("web", [make_rows([ids], width=width)])
    version = open_version("web", tmp_path)
    export = export_version(version, tmp_path / "tfrecord", "tfrecord")
    assert read_tfrecord(export.folder / export.files[0])[0]["tokens"] == ids
    assert load(export_version(version, tmp_path / "parquet", "parquet").folder)["train"][0]["tokens"] == ids


@pytest.mark.parametrize("format", ["parquet", "jsonl"])
def test_many_files_and_splits_of_any_name_load(zone, load, tmp_path, monkeypatch, format):
    monkeypatch.setattr(Format, "file_bytes", 100_000)
    monkeypatch.setattr(parquet, "_GROUP_BYTES", 20_000)
    names = {"train": "train", "all": "all_", "held-out": "held_out_", "held_out": "held_out", "2024": "2024"}
    zone.publish("web", [zone.rows(1500 if split == "train" else 2, split=split) for split in names])
    version = open_version("web", tmp_path)
    export = export_version(version, tmp_path / "out", format, None)
    assert len(export.files) > len(names) and len(export.warnings) == 2
    due = {names[split]: [row["id"] for row in rows] for split, rows in published(version).items()}
    assert {split: list(rows["id"]) for split, rows in load(export.folder).items()} == due


def test_dates_stay_text_and_a_column_where_they_may_not_is_named(zone, load, tmp_path):
    days = {"source_id": ["2024-01-15", "2024-01-16T10:00:00Z"], "url": ["2024-01-15", None]}
    zone.publish("web", [make_rows([[1], [2]], **days), make_rows([[3]], split="test", source_id=["soon"], url=["7"])])
    export = export_version(open_version("web", tmp_path), tmp_path / "out", "jsonl", None)
    loaded = load(export.folder)
    assert sorted(loaded["train"]["source_id"]) == days["source_id"]
    assert (loaded["test"][0]["source_id"], loaded["test"][0]["url"]) == ("soon", "7")
    [warning] = export.warnings
    assert "`url` mixes dates" in warning
