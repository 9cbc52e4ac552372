"""Pictures for each CPU-second: decoded, against WebDataset with Pillow; undecoded, against `documents()`."""

import io
import tarfile
import time
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from benchmarks.data import WORK, sized
from benchmarks.images import build, photographs
from lake_reader import Version, open_version

SIDE, BATCH, PHOTOGRAPHS = 224, sized(128, 2), sized(10_000, 6)


def rates(**readers: Callable[[], Iterable[int]]) -> dict[str, float]:
    """Each gives the sizes of its batches. They take turns, and the best of three epochs counts."""
    best = dict.fromkeys(readers, 0.0)
    for _ in range(3):
        for name, sizes in readers.items():
            began = time.process_time()
            best[name] = max(best[name], sum(sizes()) / (time.process_time() - began))
    return best


def as_tar(version: Version) -> Path:
    path = WORK / "pictures.tar"
    with tarfile.open(path, "w") as tar:
        for row in (row for batch in version.documents(["id", "image", "text"]) for row in batch.to_pylist()):
            for suffix, data in (("jpg", row["image"]), ("txt", row["text"].encode())):
                member = tarfile.TarInfo(f"{row['id']}.{suffix}")
                member.size = len(data)
                tar.addfile(member, io.BytesIO(data))
    return path


def with_webdataset(tar: Path) -> Iterable[int]:
    """The same job: shuffled, the central square, resized with antialiasing, and stacked."""
    import webdataset

    def pixels(image: Image.Image) -> np.ndarray:
        return np.asarray(ImageOps.fit(image, (SIDE, SIDE), Image.Resampling.BILINEAR))

    samples = webdataset.WebDataset(str(tar), shardshuffle=False).shuffle(1000).decode("pil").to_tuple("jpg", "txt")
    return (len(images) for images, _ in samples.map_tuple(pixels, str).batched(BATCH))


def main() -> None:
    warnings.filterwarnings("ignore", "Pictures of")
    version = open_version("web", build(photographs(PHOTOGRAPHS), faces="keep", text="keep")[0])
    tar, size = as_tar(version), version.manifest.bytes / version.manifest.documents

    def ours(**options: object) -> Iterable[int]:
        return (len(batch["images"]) for batch in version.images(SIDE, global_batch=BATCH, **options))

    found = rates(
        webdataset=lambda: with_webdataset(tar),
        centre=ours,
        random=lambda: ours(crop="random", flip=True),
        documents=lambda: map(len, version.documents(["id", "image", "text"], batch_size=BATCH)),
        shuffled=lambda: map(len, version.documents(["id", "image", "text"], batch_size=BATCH, shuffle=True)),
        files=lambda: ours(decode=False),
    )
    print(f"{version.manifest.documents:,} JPEGs of 500 x 400 and {size / 1e3:.0f} KB, for each CPU-second")
    for label, name, peer in (
        ("WebDataset with Pillow", "webdataset", "webdataset"),
        ("images()", "centre", "webdataset"),
        ("images(), random crops", "random", "webdataset"),
        ("documents()", "documents", "documents"),
        ("documents(), shuffled", "shuffled", "documents"),
        ("images(decode=False)", "files", "documents"),
    ):
        rate = found[name]
        print(f"{label:24}{rate:8,.0f} pictures {rate * size / 1e6:7,.0f} MB {rate / found[peer]:6.2f} times")


if __name__ == "__main__":
    main()
