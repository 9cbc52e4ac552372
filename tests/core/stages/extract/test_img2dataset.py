"""The three forms in which img2dataset writes a shard."""

import json

import pytest

from tests.core.stages.extract import samples
from tests.support.erasing import erase, problems
from tests.support.pictures import photo
from tests.support.traces import files_holding

CAPTIONS = ["A teapot by Quillfeather", "A blue jug", "A lost bowl"]
STATISTICS = {"count": 3, "successes": 2, "failed_to_download": 1, "status_dict": {"success": 2, "HTTP Error 404": 1}}


def shard(form):
    images = [photo(0), photo(1), None]
    rows = [
        {"caption": caption, "url": f"https://a.example/{n}.jpg", "key": f"{n:09}"}
        | {"status": "success" if image else "failed_to_download", "error_message": None if image else "HTTP Error 404"}
        for n, (caption, image) in enumerate(zip(CAPTIONS, images, strict=True))
    ]
    members = {
        f"{row['key']}.{suffix}": data
        for row, image in zip(rows[:2], images, strict=False)
        for suffix, data in {"jpg": image, "txt": row["caption"].encode(), "json": json.dumps(row).encode()}.items()
    }
    if form == "parquet":
        rows = [row | {"jpg": image, "txt": image and row["caption"]} for row, image in zip(rows, images, strict=True)]
    files = {"00000.parquet": samples.parquet(rows), "00000_stats.json": json.dumps(STATISTICS, indent=4).encode()}
    own = {"webdataset": {"00000.tar": samples.tar(members)}, "files": {f"00000/{n}": v for n, v in members.items()}}
    return {f"pots/{name}": data for name, data in (files | own.get(form, {})).items()}


@pytest.mark.parametrize("form", ["webdataset", "files", "parquet"])
def test_a_shard_gives_its_images_and_an_image_is_erased_with_its_row(box, form):
    box.configure({"a": {"modality": "image"}}, over=["a"])
    box.land("a", files=shard(form))
    result = box.cli("build", "--workers", 1)
    assert result.status == 0 and "unreadable" not in result.err and "caption" not in result.err
    rows = {row["text"]: row for row in box.rows()}
    assert {text: row["url"] for text, row in rows.items()} == {
        CAPTIONS[n]: f"https://a.example/{n}.jpg" for n in range(2)
    }
    assert {row["reason"] for row in box.ledger()} <= {None, "extracted:skipped", "extracted:caption"}

    erase(box, id=rows[CAPTIONS[0]]["id"])
    assert not files_holding(box.folder, "Quillfeather")
    erase(box, containing="lost bowl")
    assert box.texts() == ["A blue jug"] and not problems(box, "web") and not files_holding(box.folder, "lost bowl")
