"""`lake erase --image`."""

import io
import random
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image, ImageDraw, ImageOps

from tests.support.erasing import problems, reproduced
from tests.support.lakes import articles, jsonl
from tests.support.pictures import cropped, encoded, screenshot


def scene(seed):
    generator, image = random.Random(seed), Image.new("RGB", (480, 360), "grey")
    for _ in range(120):
        x, y, radius = generator.randrange(480), generator.randrange(360), generator.randint(10, 50)
        ImageDraw.Draw(image).circle((x, y), radius, tuple(generator.randbytes(3)))
    return image


def with_banner(image):
    ImageDraw.Draw(image := image.copy()).rectangle((0, 0, 480, 50), "white")
    return image


ANN, DICE = scene(0), random.Random(0)
COPIES = {
    "same.jpg": encoded(ANN),
    "small.webp": encoded(ANN.resize((200, 150)), "WEBP"),
    "cropped.jpg": cropped(ANN, DICE, 0.2),
    "mirrored.jpg": cropped(ImageOps.mirror(ANN), DICE, 0.1),
}
OTHERS = {f"other{seed}.jpg": encoded(scene(seed)) for seed in range(1, 5)}


def captioned(files):
    return files | {f"{name}.txt": f"Caption of {name}".encode() for name in files}


@pytest.fixture
def album(box):
    box.configure({"photos": {"modality": "image"}}, over=["photos"])
    box.land("photos", files=captioned(COPIES | OTHERS))
    box.build()
    return box


def given(box, data, name="ann-lee.jpg"):
    (path := box.folder.parent / name).write_bytes(data)
    return path


def erase(box, *selectors):
    done = box.cli("erase", *selectors, "--reason", "T-1", "--yes", "--json")
    assert done.status == 0, done.err
    return done.json


def stored(box):
    return b"".join(path.read_bytes() for path in box.folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("picture", [encoded(ANN, "PNG"), cropped(ANN, DICE, 0.08)], ids=["whole", "cropped"])
def test_a_picture_goes_with_its_copies_and_their_captions_and_nothing_else(album, picture):
    receipt = erase(album, "--image", given(album, picture))

    assert (receipt["documents"], receipt["selectors"]) == (4, {"image": 1})
    assert album.texts() == [f"Caption of {name}" for name in OTHERS]
    left = stored(album)
    assert not any(data[-200:] in left for data in COPIES.values()) and b"ann-lee" not in left
    assert all(data[-200:] in left for data in OTHERS.values())
    assert not problems(album, "web") and reproduced(album, "web")["same"]


def test_a_picture_that_agrees_only_in_part_is_held_and_another_screenshot_stays(box):
    box.configure({"photos": {"modality": "image"}}, over=["photos"])
    files = {"banner.jpg": encoded(with_banner(ANN)), "mine.png": screenshot(0), "theirs.png": screenshot(1)}
    box.land("photos", files=captioned(files))
    selectors = "--image", given(box, encoded(ANN)), "--image", given(box, screenshot(0), "chat.png")

    preview = box.cli("erase", *selectors)
    assert "mine.png" in preview.out and "banner.jpg" in preview.out and "theirs.png" not in preview.out
    assert erase(box, *selectors)["documents"] == 1
    box.build()
    assert box.texts() == ["Caption of theirs.png"] and "banner.jpg" in box.cli("held").out


def test_a_picture_that_is_not_there_yet_is_held_when_it_lands(album):
    done = album.cli("erase", "--image", given(album, encoded(scene(9), "PNG")), "--reason", "T-1", "--yes")
    album.land(
        "photos",
        files=captioned({"late.jpg": encoded(ImageOps.mirror(scene(9))), "new.jpg": encoded(scene(10))}),
        drop="d2",
    )
    album.build()

    assert done.status == 0 and "nothing in the lake matches --image" in done.err
    assert "Caption of new.jpg" in album.texts() and "Caption of late.jpg" not in album.texts()


def test_it_is_found_in_a_source_of_text_and_where_its_raw_file_is_lost(album):
    album.land("news", files={"a.jsonl": jsonl(articles(2)), "attached.png": encoded(ANN, "PNG")})
    next(
        path for path in album.folder.rglob("*") if path.is_file() and path.read_bytes() == COPIES["cropped.jpg"]
    ).unlink()

    erase(album, "--image", given(album, encoded(ANN)))

    assert album.texts() == [f"Caption of {name}" for name in OTHERS]
    assert encoded(ANN, "PNG")[-200:] not in stored(album)


def test_a_table_of_requests_names_pictures_from_its_own_folder(album):
    given(album, encoded(ANN))
    table = given(album, b"ticket,kind,value\nT-7,image,ann-lee.jpg\nT-8,containing,Nobody Here\n", "requests.csv")

    assert erase(album, "--from-file", table)["documents"] == 4
    mine, other = (album.cli("erase", "--receipt", "1", "--letter", "--ticket", one).out for one in ("T-7", "T-8"))
    assert "4 records" in mine and "unless it is cropped" in " ".join(mine.split()) and "cropped" not in other


@pytest.mark.parametrize(
    "data, message",
    [
        (None, "there is none at"),
        (b"", "cannot be read as a picture"),
        (encoded(ANN)[:3000], "cannot be read as a picture"),
        (encoded(Image.new("RGB", (90, 90), "white")), "all but blank"),
    ],
    ids=["missing", "empty", "cut short", "blank"],
)
def test_a_file_that_cannot_be_searched_for_is_refused(box, data, message):
    done = box.cli("erase", "--image", box.folder / "none.jpg" if data is None else given(box, data))

    assert done.status and message in done.err


def test_a_turned_file_is_compared_upright(album):
    exif, out = Image.Exif(), io.BytesIO()
    exif[274] = 6
    ANN.transpose(Image.Transpose.ROTATE_90).save(out, "JPEG", exif=exif)

    assert erase(album, "--image", given(album, out.getvalue()))["documents"] == 4


def test_a_picture_that_cannot_be_decoded_is_named_as_not_searched(album):
    album.land("photos", files={"cut-short.jpg": encoded(ANN)[:9000]}, drop="d2")

    [named] = erase(album, "--image", given(album, encoded(ANN)))["not_searched"]

    assert named == "file 0 of drop d2 of photos"


@pytest.mark.parametrize("kind", ["zip", "parquet"])
def test_the_receipt_names_an_eval_set_that_still_has_the_picture(album, kind):
    if kind == "zip":
        with zipfile.ZipFile(album.folder / "val.zip", "w") as archive:
            archive.writestr("1.jpg", encoded(ANN))
    else:
        pq.write_table(pa.table({"image": [{"bytes": encoded(ANN)}]}), album.folder / "val.parquet")
    album.configure({"photos": {"modality": "image"}}, over=["photos"], decontaminate=[f"val.{kind}"]).build()

    [place] = erase(album, "--image", given(album, encoded(ANN)))["still_in"]

    assert "the copy of a file that lake.yaml names" in place
