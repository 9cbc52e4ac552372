"""Tiny models that stand in for real ones."""

import struct


def fasttext_model(weights):
    """One dimension, in which a word's weight counts for the label `hq` and against `lq`."""
    names = [(word.encode(), 0) for word in ("</s>", *weights)] + [(b"__label__hq", 1), (b"__label__lq", 1)]
    words = len(weights) + 1
    return b"".join(
        [
            struct.pack("<14id", 793712314, 12, 1, 5, 5, 1, 5, 1, 3, 3, 0, 0, 0, 100, 1e-4),
            struct.pack("<3i2q", words + 2, words, 2, 100, -1),
            *(name + struct.pack("<xqb", 10, kind) for name, kind in names),
            struct.pack(f"<?2q{words}f", False, words, 1, 0, *weights.values()),
            struct.pack("<?2q2f", False, 2, 1, 1, -1),
        ]
    )
