"""Real pictures with resized and recompressed copies."""

import io

from PIL import ExifTags, Image, ImageOps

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


def has_gps(data):
    return bool(Image.open(io.BytesIO(data)).getexif().get_ifd(ExifTags.IFD.GPSInfo))


def pictures_with_copies(folder, copies=COPIES):
    """File contents by name. The files of one picture have the same name up to the `+`."""
    files = {f"landscape+{file.name}": file.read_bytes() for file in sorted(folder.glob("orientation/*"))}
    for file in [*sorted(folder.glob("photos/*")), *sorted(folder.glob("gps/*"))]:
        files[f"{file.stem}+{file.suffix}"] = file.read_bytes()
        image = ImageOps.exif_transpose(Image.open(file)).convert("RGB")
        for number, (scale, kind, quality) in enumerate(copies):
            resized = image.resize((round(image.width * scale), round(image.height * scale)))
            files[f"{file.stem}+{number}.{kind.lower()}"] = encoded(resized, kind, quality)
    return files
