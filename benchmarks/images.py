"""Images through the whole build: copies found, distinct pictures kept, GPS tags removed, photographs a CPU-second."""

import json
import random
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from PIL import Image, ImageOps

from benchmarks.data import TOY, WORK, public_data, sized
from benchmarks.runs import Usage, lake, land_and_build, new_lake
from lake_reader import open_version
from tests.support.pictures import COPIES, encoded, has_gps, pictures_with_copies

PHOTOGRAPHS = sized(5000, 5)


def build(files: Iterable[tuple[str, bytes]], **images: str) -> tuple[Path, Usage]:
    shutil.rmtree(incoming := WORK / "images", ignore_errors=True)
    incoming.mkdir(parents=True)
    for name, data in files:
        (incoming / name).write_bytes(data)
    folder = new_lake("images", {"modality": "image", "images": images})
    return folder, land_and_build(folder, [incoming], 1)


def photographs(count: int) -> Iterator[tuple[str, bytes]]:
    """JPEGs of 500 x 400, each a blend of crops of two photographs, so that nearly all differ."""
    generator = random.Random(0)
    originals = [
        Image.open(file).convert("RGB") for file in sorted(public_data("images/photos").iterdir())[: sized(None, 4)]
    ]
    for number in range(count):
        crops = [ImageOps.fit(one, (500, 400), bleed=generator.random() / 4) for one in generator.sample(originals, 2)]
        yield f"{number}.jpg", encoded(Image.blend(*crops, generator.uniform(0.3, 0.7)))


def main() -> None:
    files = pictures_with_copies(public_data("images"), sized(COPIES, []))
    if TOY:
        files = {name: data for name, data in files.items() if name.startswith("landscape") or has_gps(data)}
    folder, _ = build(files.items())
    ledger = [json.loads(line) for line in lake("--lake", folder, "ledger", "web", "--json").output.splitlines()]
    picture_of = {row["id"]: row["file"].split("+")[0] for row in ledger if row["outcome"] == "kept"}
    distinct = len({name.split("+")[0] for name in files})
    right = [picture_of[row["duplicate_of"]] == row["file"].split("+")[0] for row in ledger if row["duplicate_of"]]
    published = [data for batch in open_version("web", folder).documents(["image"]) for data in batch[0].to_pylist()]
    print(f"copies removed               {sum(right)} of {len(files) - distinct}")
    print(f"taken for another picture    {right.count(False)} of {len(files)} ({distinct} distinct pictures)")
    print(
        f"files with GPS tags          {sum(map(has_gps, files.values()))} before, {sum(map(has_gps, published))} after"
    )

    unscreened = {"faces": "keep", "text": "keep"}
    for name, count, images in (("screened", PHOTOGRAPHS // 5, {}), ("unscreened", PHOTOGRAPHS, unscreened)):
        (_, start), (_, whole) = (build(photographs(10 + more), **images) for more in (0, count))
        rate = count / (whole.cpu_seconds - start.cpu_seconds)
        print(
            f"500 x 400 JPEG a CPU-second  {rate:.1f} {name}, landed to published; {whole.version['documents']:,} kept"
        )


if __name__ == "__main__":
    main()
