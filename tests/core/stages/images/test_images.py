import hashlib
import io
import pickle
import random
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageDraw, ImageOps, PngImagePlugin

from lake_core.settings.images import ImageSettings
from lake_core.stages.images.likeness import BANDS, band_keys, features
from lake_core.stages.images.stage import ImageChecks
from tests.support import public_data
from tests.support.pictures import COPIES, copy_of, has_gps

SECRET = b"taken-by-someone"


def judge(images):
    return ImageChecks(ImageSettings()).judge(pa.record_batch({"image": pa.array(images, pa.binary())}))


def twins(hashes):
    """For each picture, the earlier kept one that shares a band key and reaches the threshold, as dedup decides."""
    values, offsets = features(hashes)
    sets = [set(values[start:end].tolist()) for start, end in pairwise(offsets)]
    buckets, found = {}, []
    for position, keys in enumerate(band_keys(hashes).tolist()):
        own = sets[position]
        candidates = sorted({other for key in keys for other in buckets.get(key, ())})
        found.append(next((n for n in candidates if len(own & sets[n]) / len(own | sets[n]) >= 0.8), None))
        if found[-1] is None:
            for key in keys:
                buckets.setdefault(key, []).append(position)
    return found


def scene(seed=0, size=(120, 80)):
    return Image.frombytes("RGB", (20, 20), random.Random(seed).randbytes(1200)).resize(size)


def saved(image, kind="PNG", **options):
    image.save(out := io.BytesIO(), kind, **options)
    return out.getvalue()


def upright(data):
    return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB"))


def with_metadata(kind, orientation, **options):
    exif = Image.Exif()
    exif[ExifTags.Base.Artist], exif[ExifTags.Base.Orientation] = SECRET.decode(), orientation
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "N"}
    text = PngImagePlugin.PngInfo()
    text.add_text("Author", SECRET.decode())
    return saved(scene(), kind, exif=exif.tobytes(), comment=SECRET, xmp=SECRET, pnginfo=text, **options) + SECRET


def test_each_rule_names_what_it_removes():
    white_on_nothing = Image.new("RGBA", (64, 64), (255, 255, 255, 0))
    ImageDraw.Draw(white_on_nothing).ellipse((10, 10, 50, 50), "white")
    cases = [
        (saved(scene()), None),
        (saved(white_on_nothing), None),
        (saved(Image.fromarray(np.asarray(scene().convert("L")).astype(np.uint16) * 200 + 999)), None),
        (b"not an image", "undecodable"),
        (saved(scene(), "JPEG")[:-400], "undecodable"),
        (saved(scene())[:-400], "undecodable"),
        (saved(Image.new("1", (9000, 9000))), "too_many_pixels"),
        (saved(scene(size=(31, 100))), "too_small"),
        (saved(scene(size=(600, 100))), "aspect_ratio"),
        (saved(Image.new("RGB", (99, 99), "teal"), "JPEG"), "blank"),
    ]
    assert judge([data for data, _ in cases]).rules.to_pylist() == [rule for _, rule in cases]


def test_limits_are_settings_and_are_explained():
    stage = pickle.loads(pickle.dumps(ImageChecks(ImageSettings(min_side=100))))
    measures = stage.measure(pa.record_batch({"image": [saved(scene())]}))
    assert [(m.rule, m.value, m.limit) for m in measures if not m.passed] == [("too_small", 80, "at least 100")]
    assert stage.identity() != ImageChecks(ImageSettings()).identity()


@pytest.mark.parametrize("orientation", [1, 2, 3, 6, 7])
@pytest.mark.parametrize(
    ("kind", "options"),
    [("JPEG", {}), ("JPEG", {"progressive": True}), ("PNG", {}), ("WEBP", {}), ("GIF", {}), ("TIFF", {}), ("AVIF", {})],
)
def test_metadata_goes_and_the_pixels_stay_upright(kind, options, orientation):
    original = with_metadata(kind, orientation, **options)
    (row,) = pa.table(dict(judge([original]).columns)).to_pylist()
    assert SECRET not in row["image"] and not has_gps(row["image"])
    assert set(Image.open(io.BytesIO(row["image"])).getexif()) <= {ExifTags.Base.Orientation}
    assert np.array_equal(upright(row["image"]), upright(original))
    assert upright(original).shape[:2] == (row["height"], row["width"])
    assert judge([row["image"]]).columns["image"].null_count == 1


def test_a_comment_between_a_jpegs_scans_goes_too():
    data = saved(scene(), "JPEG", progressive=True)
    at = data.rindex(b"\xff\xda")
    comment = b"\xff\xfe\0" + bytes([len(SECRET) + 2]) + SECRET
    assert judge([data[:at] + comment + data[at:]]).columns["image"].to_pylist() == [data]


def test_real_files_keep_their_pixels_and_lose_their_gps_tags():
    files = [
        file.read_bytes()
        for name in ("gps", "formats", "orientation")
        for file in public_data(f"images/{name}").iterdir()
    ]
    verdicts = ImageChecks(ImageSettings(min_side=1, min_contrast=0)).judge(pa.record_batch({"image": files}))
    assert verdicts.rules.null_count == len(files) and any(map(has_gps, files))
    for old, new in zip(files, verdicts.columns["image"].to_pylist(), strict=True):
        assert not has_gps(new or old) and np.array_equal(upright(new or old), upright(old))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP"])
@given(edits=st.lists(st.tuples(st.integers(0, 700), st.integers(0, 255)), min_size=1, max_size=3))
def test_a_damaged_image_is_removed_or_published_whole(kind, edits):
    data = bytearray(with_metadata(kind, 6))
    for at, value in edits:
        data[at % len(data)] = value
    verdicts = judge([bytes(data)])
    if verdicts.rules.null_count:
        assert judge([verdicts.columns["image"][0].as_py() or bytes(data)]).rules.null_count == 1


def test_copies_of_photographs_find_their_original_and_no_other():
    originals = [file.read_bytes() for file in sorted(public_data("images/photos").iterdir())]
    copies = [copy_of(data, *COPIES[n % len(COPIES)]) for n, data in enumerate(originals)]
    found = twins(judge(originals + copies).columns["picture_hash"])
    assert found == [None] * len(originals) + list(range(len(originals)))


def test_one_picture_in_four_orientations_is_one_picture():
    files = [file.read_bytes() for file in sorted(public_data("images/orientation").iterdir())]
    assert twins(judge(files).columns["picture_hash"]) == [None, 0, 0, 0]


def test_plain_graphics_are_not_alike_for_being_plain():
    stripes = [Image.frombytes("L", (9, 1), random.Random(n).randbytes(9)).resize((90, 60), 0) for n in range(8)]
    blanks = [Image.new("RGB", (40, 40), colour) for colour in ("red", "blue")]
    batch = pa.record_batch({"image": [saved(image) for image in stripes + blanks]})
    assert twins(ImageChecks(ImageSettings(min_contrast=0)).judge(batch).columns["picture_hash"]) == [None] * 10


def test_unrelated_pictures_share_no_band_key():
    keys = band_keys(judge([saved(scene(seed), "BMP") for seed in range(200)]).columns["picture_hash"])
    assert keys.shape == (200, BANDS) and len(np.unique(keys)) == keys.size


def test_slices_and_empty_batches_work():
    hashes = judge([saved(scene(seed)) for seed in range(3)]).columns["picture_hash"]
    values, offsets = features(hashes)
    assert np.array_equal(features(hashes.slice(1, 1))[0], values[offsets[1] : offsets[2]])
    assert np.array_equal(band_keys(hashes.slice(1)), band_keys(hashes)[1:])
    empty = judge([]).columns["picture_hash"]
    assert band_keys(empty).shape == (0, BANDS) and features(empty)[1].tolist() == [0]


def test_a_change_of_hash_needs_a_new_version():
    hashes = judge([saved(scene(seed)) for seed in range(3)]).columns["picture_hash"]
    digest = hashlib.sha256(b"".join(hashes.to_pylist()) + band_keys(hashes).tobytes()).hexdigest()[:16]
    assert (ImageChecks(ImageSettings()).version, digest) == (1, "a495cb3ba6d5661e")
