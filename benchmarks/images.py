"""Images: copies found, distinct pictures kept, GPS tags removed, and photographs per CPU-second."""

import io
import time
from collections import Counter
from itertools import pairwise

import pyarrow as pa
from PIL import ExifTags, Image, ImageOps

from benchmarks.data import public_data
from lake_core.images.likeness import band_keys, features
from lake_core.images.settings import ImageSettings
from lake_core.images.stage import image_stage
from lake_core.stages.stage import Verdicts

THRESHOLD = 0.8
# Scale, format and quality.
COPIES = [
    (1, "JPEG", 90),
    (1, "JPEG", 30),
    (0.75, "WEBP", 70),
    (0.5, "JPEG", 60),
    (0.25, "JPEG", 75),
    (1.5, "JPEG", 80),
]


def copy_of(data: bytes, scale: float, kind: str, quality: int) -> bytes:
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB")
    out = io.BytesIO()
    image.resize((round(image.width * scale), round(image.height * scale))).save(out, kind, quality=quality)
    return out.getvalue()


def judge(images: list[bytes]) -> Verdicts:
    return image_stage(ImageSettings()).judge(pa.record_batch({"image": pa.array(images, pa.binary())}))


def twins(hashes: pa.Array) -> list[int | None]:
    """For each picture, the earlier kept one that shares a band key and reaches the threshold, as dedup decides."""
    values, offsets = features(hashes)
    sets = [set(values[start:end].tolist()) for start, end in pairwise(offsets)]
    buckets: dict[int, list[int]] = {}
    found: list[int | None] = []
    for position, keys in enumerate(band_keys(hashes).tolist()):
        own = sets[position]
        candidates = sorted({other for key in keys for other in buckets.get(key, ())})
        found.append(next((n for n in candidates if len(own & sets[n]) / len(own | sets[n]) >= THRESHOLD), None))
        if found[-1] is None:
            for key in keys:
                buckets.setdefault(key, []).append(position)
    return found


def has_gps(data: bytes) -> bool:
    return bool(Image.open(io.BytesIO(data)).getexif().get_ifd(ExifTags.IFD.GPSInfo))


def main() -> None:
    folder = public_data("images")
    files = [*sorted(folder.glob("photos/*")), *sorted(folder.glob("gps/*")), folder / "orientation/Landscape_1.jpg"]
    originals = [file.read_bytes() for file in files]
    turned = [file.read_bytes() for file in sorted(folder.glob("orientation/*")) if file not in files]
    copies = [copy_of(data, *recipe) for recipe in COPIES for data in originals]
    images = originals + copies + turned
    picture_of = [n % len(originals) for n in range(len(originals + copies))] + [len(originals) - 1] * len(turned)

    columns = judge(images).columns
    found = twins(columns["picture_hash"])
    outcome = Counter("kept" if twin is None else picture_of[twin] == picture_of[n] for n, twin in enumerate(found))
    published = [new or old for new, old in zip(columns["image"].to_pylist(), images, strict=True)]

    photographs = []
    for data in originals:
        out = io.BytesIO()
        ImageOps.fit(Image.open(io.BytesIO(data)).convert("RGB"), (500, 400)).save(out, "JPEG", quality=90)
        photographs += [out.getvalue()] * 20
    start = time.process_time()
    band_keys(judge(photographs).columns["picture_hash"])
    rate = len(photographs) / (time.process_time() - start)

    print(f"copies removed               {outcome[True]} of {len(copies + turned)}")
    print(f"taken for another picture    {outcome[False]} of {len(images)} ({len(originals)} distinct pictures)")
    print(f"files with GPS tags          {sum(map(has_gps, images))} before, {sum(map(has_gps, published))} after")
    print(f"500 x 400 JPEG a CPU-second  {rate:.0f} (checked, stripped and hashed)")


if __name__ == "__main__":
    main()
