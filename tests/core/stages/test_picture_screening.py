"""Faces and personal data in pictures, and the erasure of what is written in them."""

import io
import shutil

import numpy as np
import pytest
from PIL import Image

from lake_core.stages.images import covering, screening_models
from tests.support import public_data
from tests.support.erasing import problems, reproduced
from tests.support.pictures import encoded, photo
from tests.support.screening import decoded, faces_in, is_blacked_out, note, scanned, written_on
from tests.support.traces import files_holding

ADDRESS = "ida.brenner@northfield.co.uk"
SIGN, SIGN_MASK = written_on(decoded(photo(1)).resize((520, 300)), f"Write to {ADDRESS} today", ADDRESS, (20, 120))


@pytest.fixture
def portrait():
    return decoded(public_data("images/photos/5055743.png").read_bytes())


def built(box, files, **source):
    box.configure({"photos": {"modality": "image", "near_dedup": False} | source}, over=["photos"])
    box.land("photos", files=files)
    manifest = box.build()
    return manifest, {row["source_id"]: row for row in box.rows()}


def erase(box, text, *options):
    done = box.cli("erase", "--containing", text, "--reason", "T-1", "--yes", "--json", *options)
    assert done.status == 0, done.err
    return done.json


def test_the_defaults_cover_faces_and_addresses_and_leave_other_pictures_alone(box, portrait):
    turned = Image.Exif()
    turned[274] = 6
    portrait.rotate(90).save(sideways := io.BytesIO(), "JPEG", exif=turned)
    files = {"sign.png": encoded(SIGN, "PNG"), "plain.jpg": photo(2), "words.png": note("Opening hours 9 to 17")}
    files |= {"two.jpg": encoded(portrait), "sideways.jpg": sideways.getvalue()}
    manifest, rows = built(box, files)

    assert len(faces_in(files["two.jpg"], 0.3)) == 2
    assert faces_in(rows["two.jpg"]["image"], 0.3) == faces_in(rows["sideways.jpg"]["image"], 0.3) == []
    assert is_blacked_out(rows["sign.png"]["image"], SIGN_MASK) and not is_blacked_out(files["sign.png"], SIGN_MASK)
    assert np.array_equal(np.asarray(decoded(rows["sign.png"]["image"]))[:, :70], np.asarray(SIGN)[:, :70])
    assert all(rows[name]["image"] == files[name] for name in ("plain.jpg", "words.png"))
    assert next(one.counts for one in manifest.stages if one.name == "screened") == {"EMAIL_ADDRESS": 1, "FACE": 4}
    counted = box.cli("sql", """SELECT redactions FROM "web/ledger" WHERE file = 'two.jpg'""", "--json")
    assert counted.json == [{"redactions": '{"FACE":2}'}]
    assert {path.split("/")[0] for path in files_holding(box.folder, "Opening hours")} == {"curated"}
    assert reproduced(box, "web")["same"]


@pytest.mark.parametrize("angle", [90, 180, 270])
def test_text_is_covered_whichever_way_up_it_is(box, angle):
    _, rows = built(box, {"a.png": encoded(SIGN.rotate(angle, expand=True), "PNG")})
    assert is_blacked_out(rows["a.png"]["image"], np.rot90(SIGN_MASK, angle // 90))


@pytest.mark.parametrize("angle", [90, 180, 270])
def test_faces_are_blurred_in_a_picture_that_is_turned_and_has_no_tag(box, portrait, angle):
    _, rows = built(box, {"a.jpg": encoded(portrait.crop((280, 80, 512, 400)).rotate(angle, expand=True))})
    assert faces_in(encoded(decoded(rows["a.jpg"]["image"]).rotate(-angle, expand=True)), 0.3) == []


def test_a_close_portrait_counts_once_and_is_warned_of(box, portrait):
    box.configure({"photos": {"modality": "image"}}, over=["photos"])
    box.land("photos", files={"a.jpg": encoded(portrait.crop((365, 195, 490, 350)).resize((1000, 1240)))})
    done = box.cli("build", "--workers", 1)
    assert "blurring leaves little of 1 picture" in done.err and "FACE 1," in box.cli("show", "web").out


@pytest.mark.parametrize(
    "parts", [("4532 0151", "1283 0366"), ("ida.brenner@", "northfield.co.uk"), ("ida.brenner@north", "field.co.uk")]
)
def test_a_value_that_wraps_is_covered_on_both_lines(box, parts):
    picture, first = written_on(decoded(photo(1)).resize((400, 200)), f"It is {parts[0]}", parts[0], (20, 60))
    picture, second = written_on(picture, f"{parts[1]} now", parts[1], (20, 90))
    _, rows = built(box, {"a.png": encoded(picture, "PNG")})
    assert is_blacked_out(rows["a.png"]["image"], first | second)


@pytest.mark.parametrize("parts", [("ida.", "brenner@northfield.co.uk"), ("ida.brenner@north", "field.co.uk")])
def test_an_address_that_wraps_is_erased(box, parts):
    picture, _ = written_on(decoded(photo(1)).resize((400, 200)), f"It is {parts[0]}", parts[0], (20, 60))
    picture, _ = written_on(picture, f"{parts[1]} now", parts[1], (20, 90))
    built(box, {"a.png": encoded(picture, "PNG"), "b.jpg": photo(2)})
    erase(box, ADDRESS)
    assert [row["source_id"] for row in box.rows()] == ["b.jpg"]


@pytest.mark.parametrize(
    ("parts", "beside"),
    [
        (("ida.brenner@", "northfield.co.uk"), ("Opening hours", "Monday to Friday")),
        (("ida.bren", "ner@northfield.co.uk"), ()),
        (("ida.bren", "ner@northf", "ield.co.uk"), ("Hours", "Monday", "Friday")),
    ],
)
def test_an_address_that_wraps_anywhere_in_its_column_is_covered_and_erased(box, parts, beside):
    picture, mask = Image.new("RGB", (560, 220), "white"), False
    for row, part in enumerate(parts):
        picture, own = written_on(picture, part, part, (20, 50 + 32 * row))
        mask |= own
    for row, line in enumerate(beside):
        picture, _ = written_on(picture, line, line, (340, 50 + 32 * row))
    _, rows = built(box, {"a.png": encoded(picture, "PNG"), "b.jpg": photo(2)})
    published = np.asarray(decoded(rows["a.png"]["image"]))
    assert is_blacked_out(rows["a.png"]["image"], mask)
    assert np.array_equal(published[:, 330:], np.asarray(picture)[:, 330:])
    erase(box, ADDRESS)
    assert [row["source_id"] for row in box.rows()] == ["b.jpg"]


@pytest.mark.parametrize("above", ["Ida writes from", "www.northfield.co.uk", "northfield.com"])
def test_the_line_above_an_address_is_left_alone(box, above):
    picture, _ = written_on(Image.new("RGB", (560, 220), "white"), above, above, (20, 50))
    picture, mask = written_on(picture, ADDRESS, ADDRESS, (20, 90))
    _, rows = built(box, {"a.png": encoded(picture, "PNG")})
    assert is_blacked_out(rows["a.png"]["image"], mask)
    assert np.array_equal(np.asarray(decoded(rows["a.png"]["image"]))[:76], np.asarray(picture)[:76])


def test_the_published_copy_of_an_erased_picture_is_held_if_it_lands(box):
    _, rows = built(box, {"a.png": note(f"Write to {ADDRESS}"), "b.jpg": photo(2)})
    erase(box, ADDRESS)
    box.land("photos", files={"again.png": rows["a.png"]["image"], "c.jpg": photo(3)})
    box.build()
    assert sorted(row["source_id"] for row in box.rows()) == ["b.jpg", "c.jpg"]


def test_pictures_in_a_source_of_text_get_the_setting_that_publishes_them(box):
    box.land("photos", files={"a.jpg": photo(1), "a.txt": b"A harbour at dusk."})
    assert "set `modality: image`" in box.cli("build", "--workers", 1).err
    box.configure({"photos": {"modality": "image"}})
    done = box.cli("build", "--workers", 1)
    assert "`sources: [photos]`" in done.out + done.err


def test_a_picture_is_erased_by_its_published_copy(box, portrait):
    _, rows = built(box, {"a.jpg": encoded(portrait.crop((330, 150, 512, 380))), "b.jpg": photo(2)})
    (given := box.folder.with_name("given.jpg")).write_bytes(rows["a.jpg"]["image"])
    assert box.cli("erase", "--image", given, "--reason", "T-1", "--yes", "--workers", 1).status == 0
    assert [row["source_id"] for row in box.rows()] == ["b.jpg"]


def test_later_frames_and_transparent_pixels_hide_nothing(box, monkeypatch):
    monkeypatch.setattr(covering, "MOST_FRAMES", 3)
    grounds = [decoded(photo(seed)).resize(SIGN.size) for seed in range(3, 10)]
    hidden, files = SIGN.convert("RGBA"), {}
    hidden.putalpha(Image.fromarray(np.uint8(255 * (np.indices(SIGN_MASK.shape)[0] > 200))))
    for name, frames in {"late": [grounds[0], SIGN], "clean": grounds[1:3], "long": grounds[3:]}.items():
        frames[0].save(out := io.BytesIO(), "PNG", save_all=True, append_images=frames[1:])
        files[f"{name}.png"] = out.getvalue()
    _, rows = built(box, files | {"hidden.png": encoded(hidden, "PNG")})

    frames = {name: Image.open(io.BytesIO(rows[name]["image"])).n_frames for name in files}
    assert frames == {"late.png": 1, "clean.png": 2, "long.png": 1}
    assert is_blacked_out(rows["hidden.png"]["image"], SIGN_MASK)


def test_drop_removes_and_keep_is_recorded(box, portrait):
    files = {"sign.png": encoded(SIGN, "PNG"), "two.jpg": encoded(portrait), "plain.jpg": photo(2)}
    manifest, rows = built(box, files, images={"faces": "drop", "text": "keep"})
    assert {name: row["image"] for name, row in rows.items()} == {one: files[one] for one in ("sign.png", "plain.jpg")}
    assert next(one.removed for one in manifest.stages if one.name == "screened") == {"screened:FACE": 1}
    assert "TEXT_IN_PICTURES in photos" in box.cli("show", "web").out

    box.configure({"photos": {"modality": "image", "images": {"faces": "keep", "text": "drop"}}}, over=["photos"])
    box.build()
    assert {row["image"] for row in box.rows()} == {files["two.jpg"], files["plain.jpg"]}


def test_without_a_model_nothing_is_published(box, monkeypatch, tmp_path):
    box.configure({"photos": {"modality": "image"}}, over=["photos"])
    box.land("photos", files={"a.jpg": photo(1)})
    monkeypatch.setenv("LAKE_IMAGE_MODELS", str(tmp_path))
    monkeypatch.setattr("lake_core.stages.privacy.pictures.loaded", lambda key, load: load())
    with pytest.raises(Exception, match="hf download opencv/face_detection_yunet"):
        box.build()
    monkeypatch.setattr(screening_models, "find_spec", lambda name: None)
    with pytest.raises(Exception, match="the `images` extra"):
        box.build()
    assert box.cli("show", "web").status == 1


def test_a_download_must_have_the_pinned_hash(monkeypatch, tmp_path):
    shutil.copy(screening_models.FACES.path(), file := tmp_path / "model.onnx")
    monkeypatch.delenv("LAKE_IMAGE_MODELS")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *names, revision: str(file))
    assert screening_models.FACES.pinned().path() == file
    file.write_bytes(file.read_bytes() + b"\0")
    with pytest.raises(Exception, match="does not have the SHA-256 8f2383"):
        screening_models.FACES.pinned().path()


def test_an_erasure_finds_a_name_in_pictures_whether_or_not_a_build_read_them(box):
    banner = encoded(decoded(note("Ida Brenner, plumber")).crop((0, 45, 480, 100)), "PNG")
    files = {"card.png": note("Ask for Ida Brenner"), "banner.png": banner, "other.png": note("Ask for Omar Haddad")}
    assert set(built(box, files | {f"{seed}.jpg": photo(seed) for seed in range(3)})[1]) >= {"card.png", "other.png"}
    box.land("photos", drop="unbuilt", files={"new.jpg": note("By IdaBrenner", "JPEG")})
    assert files_holding(box.folder, "Ida Brenner")

    receipt = erase(box, "Ida Brenner")
    assert (len(receipt["records"]), receipt["pictures_not_read"]) == (3, 0)
    assert {row["source_id"] for row in box.rows()} == {"other.png", "0.jpg", "1.jpg", "2.jpg"}
    assert not files_holding(box.folder, "Ida Brenner") and not files_holding(box.folder, files["card.png"])
    assert not problems(box, "web") and reproduced(box, "web")["same"]

    box.land("photos", drop="later", files={"again.png": note("Thanks to Ida Brenner!", ground="pink")})
    box.build()
    assert len(box.rows()) == 4 and "suppressed" in box.cli("held").out


def test_pictures_that_are_kept_unread_are_counted_on_the_receipt(box):
    built(box, {"card.png": note("Ask for Ida Brenner"), "card.txt": b"Ida Brenner's"}, images={"text": "keep"})
    assert erase(box, "Ida Brenner")["pictures_not_read"] == 1


LEFT = [
    "The harbour was rebuilt after the storm,",
    "and the ferry came back in the spring",
    "with a new crew of seven.",
]
RIGHT = [
    "Tickets are sold at the kiosk by Ida Brenner,",
    "who answers questions on the timetable",
    f"at {ADDRESS} daily.",
]


def test_scanned_pages_are_read_by_a_setting_then_screened_and_erased(box):
    box.configure({"web": {"ocr": True, "quality": "none"}})
    box.land("web", files={"a.pdf": scanned([LEFT, RIGHT], [["The end of the report."]]), "b.pdf": scanned([LEFT])})
    box.build()
    whole = "\n".join([*LEFT, *RIGHT]).replace(ADDRESS, "<EMAIL_ADDRESS>") + "\n\nThe end of the report."
    assert sorted(box.texts()) == ["\n".join(LEFT), whole]

    receipt = erase(box, "Ida Brenner")
    assert (len(receipt["records"]), receipt["not_searched"]) == (1, [])
    assert (
        box.texts() == ["\n".join(LEFT)] and not files_holding(box.folder, "Brenner") and reproduced(box, "web")["same"]
    )
