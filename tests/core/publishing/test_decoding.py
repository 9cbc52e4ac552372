"""What a trainer gets of the pictures that a build published."""

import io
import sys

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from lake_format.errors import MissingExtraError
from lake_reader import open_version
from tests.support import need_module
from tests.support.lakes import Sandbox
from tests.support.pictures import encoded, photo

pytestmark = pytest.mark.filterwarnings("ignore:Pictures of")


def picture(seed, size=(300, 200)):
    return Image.open(io.BytesIO(photo(seed))).resize(size)


def turned(seed, orientation, kind):
    exif, out = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Orientation] = orientation
    picture(seed).save(out, kind, exif=exif)
    return out.getvalue()


def with_alpha(colour, seed):
    return Image.merge("RGBA", [*colour.split(), picture(seed).convert("L").point(lambda level: 255 * (level > 128))])


def stripes(size):
    """Lines of one pixel over a picture, which careless resizing turns into broad bands."""
    pixels = np.asarray(picture(size[0], size)) // 2
    pixels[:, ::2] += 120
    return Image.fromarray(pixels)


def on(ground, image):
    return Image.alpha_composite(Image.new("RGBA", image.size, ground), image).convert("RGB")


GREY = picture(20).convert("L")
CUT_OUT, WHITE_LOGO = with_alpha(picture(21), 22), with_alpha(Image.new("RGB", (300, 200), "white"), 23)
FILES = {
    **{f"turned{n}.jpg": turned(n, n, "JPEG") for n in range(1, 9)},
    "turned.png": turned(9, 6, "PNG"),
    "turned.webp": turned(10, 8, "WEBP"),
    "cmyk.jpg": encoded(picture(11).convert("CMYK")),
    "grey.jpg": encoded(picture(12).convert("L")),
    "palette.gif": encoded(picture(13), "GIF"),
    "bitmap.bmp": encoded(picture(14), "BMP"),
    "large.jpg": encoded(picture(15, (1900, 1300))),
    "small.jpg": encoded(picture(16, (40, 60))),
    **{f"stripes{width}.png": encoded(stripes((width, width)), "PNG") for width in (110, 127, 190, 500)},
    "deep.png": encoded(Image.fromarray(np.asarray(GREY, np.uint16) * 257), "PNG"),
    "cut-out.png": encoded(CUT_OUT, "PNG"),
    "white-logo.png": encoded(WHITE_LOGO, "PNG"),
}
SHOWN = {"deep.png": GREY, "cut-out.png": on("white", CUT_OUT), "white-logo.png": on("black", WHITE_LOGO)}


@pytest.fixture(scope="module")
def version(tmp_path_factory):
    need_module("cv2")
    box = Sandbox(tmp_path_factory.mktemp("decoding") / "lake")
    box.configure({"photos": {"modality": "image"}}, over=["photos"])
    box.land("photos", files=FILES | {f"{name}.txt": f"Called {name}".encode() for name in FILES})
    box.build()
    return open_version("web@1", box.folder)


@pytest.mark.parametrize("size", [64, (48, 80)])
def test_every_kind_of_picture_comes_upright_and_as_pillow_would_resize_it(version, size):
    [batch] = version.images(size, global_batch=len(FILES))
    height, width = (size, size) if isinstance(size, int) else size

    assert (batch["images"].shape, batch["images"].dtype) == ((len(FILES), height, width, 3), np.uint8)
    errors = {}
    for pixels, text in zip(batch["images"], batch["text"], strict=True):
        name = text.split()[1]
        whole = SHOWN.get(name) or ImageOps.exif_transpose(Image.open(io.BytesIO(FILES[name])))
        expected = ImageOps.fit(whole.convert("RGB"), (width, height), Image.Resampling.BILINEAR)
        errors[name] = np.abs(pixels - np.asarray(expected, float)).mean()
    assert {name: error for name, error in errors.items() if error > 6} == {}


def test_crops_and_flips_follow_the_seed_and_not_the_world_size_the_threads_or_a_resume(version):
    def pixels(**options):
        stream = version.images(32, global_batch=6, epochs=2, crop="random", flip=True, **options)
        return np.stack([batch["images"] for batch in stream])

    whole = pixels()

    assert np.array_equal(np.concatenate([pixels(rank=rank, world_size=3, threads=1) for rank in range(3)], 1), whole)
    assert np.array_equal(pixels(start_step=4), whole[4:])
    assert len({one.tobytes() for batch in whole for one in batch}) == 36


def test_about_half_of_the_pictures_are_flipped_and_the_rest_are_as_they_were(version):
    plain, flipped = (
        np.concatenate([batch["images"] for batch in version.images(16, global_batch=20, epochs=10, flip=flip)])
        for flip in (False, True)
    )
    mirrored = (flipped == plain[:, :, ::-1]).all(axis=(1, 2, 3))

    assert 70 < mirrored.sum() < 130 and np.array_equal(flipped[~mirrored], plain[~mirrored])


def test_random_crops_lie_inside_the_picture_and_cover_from_a_twelfth_to_all_of_it():
    need_module("cv2")
    from lake_reader.decoding import DRAWS, decode_into

    across, down = np.meshgrid(np.arange(256), np.arange(256))
    file = np.frombuffer(encoded(Image.fromarray(np.dstack([across, down, down]).astype(np.uint8)), "PNG"), np.uint8)
    out, sides = np.empty((64, 64, 3), np.uint8), []
    for draws in np.random.default_rng(0).random((300, DRAWS)):
        decode_into(out, file, True, False, draws.tolist())
        sides.append(np.ptp(out[..., :2], axis=(0, 1)) / 252)
    areas, shapes = np.prod(sides, axis=1), np.divide(*np.transpose(sides))

    assert 0.07 < areas.min() < 0.1 and 0.9 < areas.max() <= 1.01
    assert 0.73 < shapes.min() < 0.8 and 1.25 < shapes.max() < 1.37


def test_a_missing_decoder_is_named_and_the_files_come_without_it(version, monkeypatch):
    monkeypatch.delitem(sys.modules, "lake_reader.decoding", raising=False)
    monkeypatch.setitem(sys.modules, "cv2", None)

    with pytest.raises(MissingExtraError, match="pip install pillow opencv-python-headless"):
        version.images(global_batch=2)
    assert Image.open(io.BytesIO(next(version.images(global_batch=2, decode=False))["images"][0])).width
