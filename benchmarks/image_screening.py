"""What screening covers in pictures, and what it changes by mistake. Further folders of pictures may be named."""

import argparse
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from PIL import Image, ImageOps
from stdnum import luhn

from benchmarks.data import public_data, sized
from lake_core.settings.images import ImageSettings
from lake_core.settings.privacy import PiiSettings
from lake_core.stages.privacy.pictures import PictureScreening, ScreenedPictures
from lake_core.stages.privacy.redaction import Redactor
from tests.support.pictures import cropped, encoded, screenshot
from tests.support.screening import WITH_PEOPLE, decoded, faces_in, is_blacked_out, written_on

FONTS = [None, *sorted(Path("/usr/share/fonts").rglob("DejaVu[SM][ae][nr][si]*.ttf"))]
COLOURS = [("black", "white"), ("white", "navy"), ("darkred", "khaki"), ("white", None), ("yellow", None)]


def screened(data: bytes) -> ScreenedPictures:
    screening = PictureScreening.of("image", ImageSettings())
    return screening.screen([data], Redactor(PiiSettings(), None).findings)


def versions(picture: Image.Image) -> Iterator[Image.Image]:
    for long_side in sized((400, 640, 1000, 1600), (400,)):
        scaled = ImageOps.contain(picture, (long_side, long_side))
        yield from (scaled, ImageOps.mirror(scaled).rotate(15, Image.Resampling.BICUBIC))


def faces(files: Sequence[Path]) -> None:
    total = gone = 0
    for data in (encoded(one, quality=80) for file in files for one in versions(decoded(file.read_bytes()))):
        left = faces_in(screened(data).files[0], 0.3)
        for x, y, height in (face for face in faces_in(data, 0.5) if face[2] >= 24):
            total += 1
            gone += not any(max(abs(x - other[0]), abs(y - other[1])) < height / 2 for other in left)
    print(f"faces that a second detector no longer finds   {gone} of {total}, from {len(files)} pictures")


def personal_line(generator: random.Random, kind: str) -> tuple[str, str]:
    digits = "".join(generator.choices("0123456789", k=14))
    if kind == "address":
        name = generator.choice(["j.okafor", "m_lindqvist", "sales", "tanaka88", "ana.pereira"])
        value = f"{name}@{generator.choice(['gmail.com', 'northfield.co.uk', 'uni-kiel.de', 'outlook.com'])}"
        return generator.choice(["{}", "Email: {}", "Write to {} today"]).format(value), value
    if kind == "phone":
        forms = ["(415) 682-{}", "+44 20 7183 {}", "+49 30 2639 {}", "212-736-{}", "+1 617 253 {}"]
        value = generator.choice(forms).format(digits[:4])
        return generator.choice(["Tel. {}", "Call {} now", "Phone: {}"]).format(value), value
    number = f"4{digits}{luhn.calc_check_digit(f'4{digits}')}"
    value = generator.choice(" -").join(number[at : at + 4] for at in range(0, 16, 4))
    return generator.choice(["{}", "Card {}"]).format(value), value


def texts(photographs: Sequence[Path]) -> None:
    generator, drawn, covered = random.Random(1), Counter[str](), Counter[str]()
    for number in range(sized(240, 3)):
        kind, is_screenshot = ("address", "phone", "card")[number % 3], number % 4 == 3
        line, value = personal_line(generator, kind)
        font = generator.choice(FONTS)
        if is_screenshot:
            place, size = (170, 570), generator.randint(11, 18)
            picture, mask = written_on(decoded(screenshot(number, 30)), line, value, place, size, font=font)
        else:
            ground = decoded(generator.choice(photographs).read_bytes()).resize((640, 480))
            place, size = (generator.randint(30, 80), generator.randint(120, 340)), generator.randint(14, 22)
            looks = {"colours": generator.choice(COLOURS), "angle": generator.choice([0, 0, 4, -10, 20]), "font": font}
            picture, mask = written_on(ground, line, value, place, size, **looks)
        data = encoded(picture, "PNG" if is_screenshot else "JPEG", 80)
        for name in (kind, "screenshot" if is_screenshot else "photograph"):
            drawn[name] += 1
        if is_blacked_out(screened(data).files[0], mask):
            covered.update((kind, "screenshot" if is_screenshot else "photograph"))
    for name, count in drawn.items():
        print(f"covered: {name:38}{covered[name]} of {count}")


def others(files: Sequence[Path]) -> None:
    generator, results = random.Random(2), []
    for data in map(Path.read_bytes, files):
        crops = (cropped(decoded(data).resize((1000, 800)), generator, 0.2) for _ in range(sized(4, 0)))
        results += [screened(one).is_changed for one in (data, *crops)]
    print(
        f"pictures with neither that were changed        {sum(results)} of {len(results)}, from {len(files)} pictures"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--with-faces", type=Path)
    parser.add_argument("--with-neither", type=Path)
    arguments = parser.parse_args()
    photographs = sorted(public_data("images/photos").iterdir())
    people = [file for file in photographs if file.stem in WITH_PEOPLE][sized(0, -2) :]
    rest = [file for file in photographs if file.stem not in WITH_PEOPLE][: sized(None, 2)]
    faces(sorted(arguments.with_faces.iterdir()) if arguments.with_faces else people)
    others(sorted(arguments.with_neither.iterdir()) if arguments.with_neither else rest)
    texts(rest)


if __name__ == "__main__":
    main()
