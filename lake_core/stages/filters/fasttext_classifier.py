"""A supervised fastText model as a classifier."""

import mmap
import struct
from pathlib import Path

import fasttext
import pyarrow as pa

from lake_format.errors import SettingsError

_SUPERVISED = 3


class FastTextClassifier:
    def __init__(self, path: Path, name: str) -> None:
        try:
            _check_size(path)
            self._model = fasttext.load_model(str(path))
            labels = self._model.predict("", k=-1, threshold=-1.0)[0]
        except (ValueError, RuntimeError, MemoryError, OverflowError, struct.error):
            raise SettingsError(
                f"Cannot load the classifier {name}. It must be a whole, supervised fastText model (.bin or .ftz)."
            ) from None
        self.labels = sorted(label.removeprefix("__label__") for label in labels)

    def score(self, texts: pa.Array, label: str) -> list[float]:
        return [self._probability(text, label) for text in texts.to_pylist()]

    def _probability(self, text: str, label: str) -> float:
        # fastText reads one line, and stops at its own end marker.
        found = self._model.predict(text.replace("\n", " ").replace("</s>", " "), k=-1)
        chances = (chance for name, chance in zip(*found, strict=True) if name.removeprefix("__label__") == label)
        return min(next(chances, 0.0), 1.0)


def _check_size(path: Path) -> None:
    """Walk the file's parts, because fastText hangs, crashes or predicts from zeros when a file was cut short."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:

        def read(layout: str) -> tuple[int, ...]:
            return struct.unpack(layout, content.read(struct.calcsize(layout)))

        def skip(size: int) -> None:
            content.seek(size, 1)  # past the end, this raises ValueError

        if read("<14id")[9] != _SUPERVISED:
            raise ValueError("word vectors")
        entries, _, _, _, kept_buckets = read("<3i2q")
        for _ in range(entries):
            content.seek(content.find(b"\0"))
            skip(10)  # the NUL, a count and a type
        skip(8 * max(kept_buckets, 0))
        quantized = True
        for _ in ("input", "output"):
            quantized &= bool(read("?")[0])
            if quantized:
                has_norms, rows, _, codes = read("<?2qi")
                skip(codes)
                skip(4 * 256 * read("<4i")[0])
                if has_norms:
                    skip(rows)
                    skip(4 * 256 * read("<4i")[0])
            else:
                rows, columns = read("<2q")
                skip(4 * rows * columns)
