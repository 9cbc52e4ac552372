"""Resizing pictures, and keeping eval pictures out."""

import io
import json
import tarfile
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import ExifTags, Image, ImageOps

from lake_format.errors import SettingsError, UsageError
from lake_reader import open_version
from tests.support.erasing import reproduced
from tests.support.lakes import articles, jsonl
from tests.support.pictures import copy_of, encoded, has_gps, photo

QUESTION = "Which marsupial is sitting beside the rusty tractor in this photograph of a farm?"


def picture(seed, size):
    return Image.open(io.BytesIO(photo(seed))).resize(size)


def captioned(files):
    return files | {f"{name}.txt": name.encode() for name in files}


def test_larger_pictures_are_shrunk_upright_and_without_metadata_and_the_others_keep_their_bytes(box):
    exif, turned = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Orientation], exif[ExifTags.IFD.GPSInfo] = 6, {1: "N"}
    picture(0, (900, 600)).save(turned, "JPEG", exif=exif, comment=b"by Ann")
    cut_out = picture(1, (400, 200))
    cut_out.putalpha(picture(2, (400, 200)).convert("L"))
    files = {
        "turned.jpg": turned.getvalue(),
        "cut-out.png": encoded(cut_out, "PNG"),
        "cmyk.jpg": encoded(picture(3, (300, 300)).convert("CMYK")),
        "palette.gif": encoded(picture(4, (200, 300)), "GIF"),
        "small.jpg": encoded(picture(5, (100, 400))),
    }
    box.configure({"photos": {"modality": "image", "images": {"resize": 100}}}, over=["photos"])
    box.land("photos", files=captioned(files))
    box.build()
    rows = {row["text"]: row for row in box.rows()}
    shown = {name: Image.open(io.BytesIO(row["image"])) for name, row in rows.items()}

    assert {name: (one.format, one.mode, one.size) for name, one in shown.items()} == {
        "turned.jpg": ("JPEG", "RGB", (100, 150)),
        "cut-out.png": ("PNG", "RGBA", (200, 100)),
        "cmyk.jpg": ("JPEG", "RGB", (100, 100)),
        "palette.gif": ("PNG", "RGB", (100, 150)),
        "small.jpg": ("JPEG", "RGB", (100, 400)),
    }
    for name, one in shown.items():
        whole = ImageOps.exif_transpose(Image.open(io.BytesIO(files[name]))).convert(one.mode)
        assert np.abs(np.asarray(one, float) - np.asarray(whole.resize(one.size))).mean() < 4, name
        assert (rows[name]["width"], rows[name]["height"]) == one.size and not one.getexif()
    assert rows["small.jpg"]["image"] == files["small.jpg"]
    assert has_gps(files["turned.jpg"]) and b"by Ann" not in rows["turned.jpg"]["image"]
    assert reproduced(box, "web")["same"]


def as_zip(pictures):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for number, data in enumerate(pictures):
            archive.writestr(f"val/{number}.jpg", data)
    return out.getvalue()


def as_tar(pictures):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as archive:
        for number, data in enumerate(pictures):
            for suffix, own in (("jpg", data), ("cls", b"3"), ("txt", f"{number}. {QUESTION}".encode())):
                member = tarfile.TarInfo(f"{number}.{suffix}")
                member.size = len(own)
                archive.addfile(member, io.BytesIO(own))
    return out.getvalue()


def as_parquet(pictures):
    rows = [{"image": {"bytes": data, "path": None}, "question": f"{n}. {QUESTION}"} for n, data in enumerate(pictures)]
    pq.write_table(pa.Table.from_pylist(rows), out := io.BytesIO())
    return out.getvalue()


@pytest.fixture
def album(box):
    box.configure({"photos": {"modality": "image"}}, over=["photos"])
    files = captioned({f"{seed}.jpg": photo(seed) for seed in range(5)}) | {"4.jpg.txt": QUESTION.encode()}
    box.land("photos", files=files)
    return box


def cleared_of(box, name, data, over="photos"):
    (box.folder / name).write_bytes(data)
    return box.configure({"photos": {"modality": "image"}}, over=[over], decontaminate=[name])


@pytest.mark.parametrize("name, pack", [("val.zip", as_zip), ("val.tar", as_tar), ("val.parquet", as_parquet)])
def test_copies_of_eval_pictures_go_and_so_do_captions_that_hold_a_question(album, name, pack):
    album.build()
    cleared_of(album, name, pack([photo(9), copy_of(photo(1), 0.5, "JPEG", 60), photo(3)]))
    found = album.cli("overlap", "web@1", album.folder / name, "--json")
    album.build()
    removed = {row["file"]: row["detail"] for row in album.ledger() if row["reason"] == "decontaminated:val"}

    assert (removed.pop("1.jpg"), removed.pop("3.jpg")) == ("picture 2", "picture 3")
    assert list(removed) == ([] if name == "val.zip" else ["4.jpg"])
    assert (found.status, json.loads(found.out)["documents"]) == (1, 2 + len(removed))
    assert reproduced(album, "web")["same"]


def test_an_eval_picture_that_cannot_be_decoded_stops_the_build(album):
    with pytest.raises(SettingsError, match=r"Picture 2 of the eval set val\.zip cannot be decoded"):
        cleared_of(album, "val.zip", as_zip([photo(1), photo(2)[:900]])).build()


def test_a_set_of_pictures_alone_does_not_pass_for_a_check_of_text(box):
    box.land("news", articles(2))

    with pytest.raises(SettingsError, match="has no item to look for"):
        cleared_of(box, "val.zip", as_zip([photo(1)]), over="news").build()


def test_a_mix_is_refused_if_another_part_has_an_eval_picture(album):
    (album.folder / "val.zip").write_bytes(as_zip([photo(1)]))
    datasets = {"clean": {"sources": ["photos"], "decontaminate": ["val.zip"]}, "all": {"sources": ["photos"]}}
    album.configure({"photos": {"modality": "image"}}, datasets, {"mixes": {"both": {"clean": 1, "all": 1}}})
    album.build("clean")
    album.build("all")

    with pytest.raises(SettingsError, match=r"all@1 trains on 1 document with items of val\.zip"):
        album.build("both")


def test_overlap_says_so_if_an_eval_file_only_names_its_pictures(album):
    album.build()
    (album.folder / "names.jsonl").write_bytes(jsonl([{"image": "1.jpg", "question": QUESTION}]))

    assert "holds no picture" in album.cli("overlap", "web", album.folder / "names.jsonl").err


def test_different_pictures_with_one_file_name_get_no_label_and_a_warning(box):
    sources = {"photos": {"modality": "image"}, "classes": {"modality": "table"}}
    box.configure(sources, over=["photos"], labels=[{"source": "classes", "key": "file"}])
    for month, seed in (("jan", 0), ("feb", 1)):
        box.land(
            "photos",
            files={"IMG_1.jpg": photo(seed), "again.jpg": photo(5), f"{month}.jpg": photo(seed + 2)},
            drop=month,
        )
        table = f"file,label\nIMG_1.jpg,{seed}\nagain.jpg,5\n{month}.jpg,{seed}\n"
        box.land("classes", files={"classes.csv": table.encode()}, drop=month)

    built = box.cli("build")

    assert "name several different pictures, which get no label: 1" in built.out + built.err
    assert sorted((row["source_id"], row["label"]) for row in box.rows() if row["label"] is not None) == [
        ("again.jpg", 5),
        ("feb.jpg", 1),
        ("jan.jpg", 0),
    ]
    assert reproduced(box, "web")["same"]


@pytest.mark.filterwarnings("ignore:Pictures of")
def test_a_mix_counts_epochs_in_pictures_and_its_batches_have_extra_fields_and_labels(box):
    sources = {"hub": {"modality": "image", "extra_fields": ["class"]}, "photos": {"modality": "image"}}
    labelled = {"sources": ["photos"], "labels": [{"source": "classes", "key": "file"}]}
    datasets, mixes = {"one": {"sources": ["hub"]}, "two": labelled}, {"both": {"one": 1, "two": 1}}
    box.configure(sources | {"classes": {"modality": "table"}}, datasets, {"mixes": mixes})
    rows = [{"image": photo(n), "class": n, "caption": f"{n}. {QUESTION}"} for n in range(2)]
    pq.write_table(pa.Table.from_pylist(rows), out := io.BytesIO())
    box.land("hub", files={"train.parquet": out.getvalue()})
    box.land("photos", files={f"{n}.jpg": photo(n) for n in range(2, 8)})
    box.land("classes", files={"classes.csv": b"file,label\n" + b"".join(b"%d.jpg,7\n" % n for n in range(2, 8))})
    for name in ("one", "two", "both"):
        box.build(name)
    version = open_version("both", box.folder)

    with pytest.warns(UserWarning, match="one@1 has no `label`"):
        batch = next(version.images(global_batch=4, decode=False, columns=["label", "metadata.class"]))

    assert sorted(zip(batch["label"], batch["metadata.class"], strict=True), key=str) == sorted(
        [(np.int64(-100), 0), (np.int64(-100), 1), (np.int64(7), None), (np.int64(7), None)], key=str
    )
    assert [part["epochs"] for part in box.cli("show", "both", "--json").json["parts"]] == pytest.approx([2, 2 / 3])
    with pytest.raises(UsageError, match=r"no column 'class'.*`metadata.NAME`"):
        version.images(global_batch=4, decode=False, columns=["class"])
