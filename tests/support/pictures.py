"""Real pictures with resized and recompressed copies."""

import io
import random

from PIL import ExifTags, Image, ImageDraw, ImageOps

# Scale, format and quality.
COPIES = [
    (1, "JPEG", 90),
    (1, "JPEG", 30),
    (0.75, "WEBP", 70),
    (0.5, "JPEG", 60),
    (0.25, "JPEG", 75),
    (1.5, "JPEG", 80),
]


def encoded(image, kind="JPEG", quality=90):
    out = io.BytesIO()
    image.save(out, kind, quality=quality)
    return out.getvalue()


def photo(seed, quality=90):
    noise = Image.frombytes("RGB", (8, 8), random.Random(seed).randbytes(192))
    return encoded(noise.resize((256, 256), Image.Resampling.BICUBIC), quality=quality)


def copy_of(data, scale, kind, quality):
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB")
    return encoded(image.resize((round(image.width * scale), round(image.height * scale))), kind, quality)


def has_gps(data):
    return bool(Image.open(io.BytesIO(data)).getexif().get_ifd(ExifTags.IFD.GPSInfo))


def pictures_with_copies(folder, copies=COPIES):
    """File contents by name. The files of one picture have the same name up to the `+`."""
    files = {f"landscape+{file.name}": file.read_bytes() for file in sorted(folder.glob("orientation/*"))}
    for file in [*sorted(folder.glob("photos/*")), *sorted(folder.glob("gps/*"))]:
        files[f"{file.stem}+{file.suffix}"] = file.read_bytes()
        for number, (scale, kind, quality) in enumerate(copies):
            files[f"{file.stem}+{number}.{kind.lower()}"] = copy_of(file.read_bytes(), scale, kind, quality)
    return files


def cropped(image, generator, most):
    """A JPEG of any size and quality, with up to the share `most` cut from each side."""
    left, top, right, bottom = (generator.random() * most for _ in range(4))
    part = image.crop((left * image.width, top * image.height, (1 - right) * image.width, (1 - bottom) * image.height))
    return encoded(ImageOps.scale(part, generator.uniform(0.4, 1)), quality=generator.randint(40, 90))


def screenshot(seed, font_size=14):
    """All have the same layout, and each its own words."""
    generator, image = random.Random(seed), Image.new("RGB", (800, 600), "white")
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, 800, 70), "navy")
    draw.rectangle((0, 70, 150, 600), "grey")
    for top in range(100, 560, 2 * font_size):
        words = ("".join(generator.choices("abcdefghilmnoprstu", k=generator.randint(2, 9))) for _ in range(9))
        draw.text((170, top), " ".join(words), "black", font_size=font_size)
    return encoded(image, "PNG")
