"""What `lake erase --image` makes of edited copies of photographs, and of other pictures."""

import random
from collections import Counter, defaultdict
from itertools import permutations

from PIL import Image, ImageEnhance, ImageOps

from benchmarks.data import public_data, sized
from lake_core.stages.images.crops import CopyFinder, Likeness
from lake_core.stages.images.pictures import grey_thumbnail
from tests.support.pictures import cropped, encoded, screenshot


def main() -> None:
    generator, counts = random.Random(1), defaultdict(Counter)
    photos = [
        Image.open(file).convert("RGB") for file in sorted(public_data("images/photos").iterdir())[: sized(None, 3)]
    ]

    def compare(kind: str, given: bytes, stored: bytes) -> None:
        counts[kind][CopyFinder(grey_thumbnail(given)).likeness(grey_thumbnail(stored))] += 1

    files = [encoded(photo) for photo in photos]
    for photo, file in zip(photos, files, strict=True):
        compare("resized and recompressed", file, cropped(photo, generator, 0))
        compare("the lake's is cropped", file, cropped(photo, generator, 0.2))
        compare("the given one is cropped", cropped(photo, generator, 0.2), file)
        compare("mirrored and cropped", file, cropped(ImageOps.mirror(photo), generator, 0.1))
        compare("brighter and cropped", file, cropped(ImageEnhance.Brightness(photo).enhance(1.1), generator, 0.1))
    for pair in permutations(files, 2):
        compare("other photographs", *pair)
    for font_size in (10, 14, 24):
        for seed in range(1, sized(21, 2)):
            compare("screenshots with other words", screenshot(0, font_size), screenshot(seed, font_size))
    print(f"{'':30}erased  held  left")
    for kind, own in counts.items():
        print(f"{kind:30}{own[Likeness.SAME]:6}{own[Likeness.ALIKE]:6}{own[Likeness.OTHER]:6}")


if __name__ == "__main__":
    main()
