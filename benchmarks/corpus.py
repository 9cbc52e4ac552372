"""A seeded corpus of any size, recombined from the real pages of web-text.

Each document copies the layout of a real page, with every passage (a line, or a sentence of a long line) swapped for
one of the same shape from any page that the `fineweb` preset treats alike. What repeats in the page repeats in the
copy. Layouts are mixed so that the preset passes the same share as of the real pages. With `--articles` the pages are
the main texts of the articles in web-html and web-pages, and the preset is the default one, which keeps most of them.

    python -m benchmarks.corpus FOLDER MEGABYTES [--document-bytes 1000] [--articles]
"""

import argparse
import math
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import numpy.typing as npt
import orjson

from benchmarks.data import public_data, records, sized
from benchmarks.filters import reasons

FINEWEB = {"quality": "fineweb", "languages": ["en"]}
# Up to the end of a sentence or a line, or to a space if neither comes soon.
_PASSAGE = re.compile(r"(?:[^\n]{20,400}?[.!?] (?=[A-Z])|[^\n]{0,400}(?:\n+|\Z)|[^\n]{1,400} |[^\n]{1,400})")
_NOT_LETTER = re.compile(r"[^\w\s]|\d")
# With fewer passages, or fewer choices for one, two copies of a layout could come out nearly the same.
_MIN_PASSAGES, _MIN_CHOICES = 6, 8
_MIN_GROUP = 200
_ARTICLES_PASSING = 0.77  # with duplicates gone too, that leaves the 69% that the default recipe keeps of news wires
_PILOT_DOCUMENTS = sized(1500, 20)
_REMEMBERED = 2000  # documents that later ones may duplicate


@dataclass(frozen=True)
class _Layout:
    firsts: npt.NDArray[np.int64]  # for each distinct passage, where its choices begin in the pool
    choices: npt.NDArray[np.int64]
    order: npt.NDArray[np.int64]  # which distinct passage stands at each place


class _Recombiner:
    def __init__(self, document_bytes: int | None, articles: bool) -> None:
        texts = _articles() if articles else [record["text"] for record in records("web-text")]
        verdicts = _passes if articles else partial(_passes, **FINEWEB)
        pass_rate = _ARTICLES_PASSING if articles else float(np.mean(verdicts(texts)))
        pages = [[passage for passage in _PASSAGE.findall(text) if passage] for text in texts]
        if document_bytes:
            pages = list(_cut(pages, document_bytes))
        pages = [page for page in pages if len(set(page)) >= _MIN_PASSAGES]
        passes = verdicts(["".join(page) for page in pages])
        self._pool: list[bytes] = []
        self._layouts = [
            self._lay_out([page for page, passed in zip(pages, passes, strict=True) if passed == kind])
            for kind in (False, True)
        ]
        if not all(self._layouts):
            raise SystemExit(f"No document of {document_bytes} bytes passes the filters. Ask for longer ones.")
        self._passages = np.array(self._pool, object)

        # Swapping passages changes some verdicts, so a pilot shows how to mix the two kinds of layout.
        rng = np.random.default_rng(0)
        pilots = ([self._fill(layouts, rng) for _ in range(_PILOT_DOCUMENTS)] for layouts in self._layouts)
        low, high = (np.mean(verdicts([orjson.loads(b'"%b"' % text) for text in pilot])) for pilot in pilots)
        self._share_of_passing = (pass_rate - low) / (high - low)

    def document(self, rng: np.random.Generator) -> bytes:
        """A new text, escaped for JSON."""
        return self._fill(self._layouts[int(rng.random() < self._share_of_passing)], rng)

    def _fill(self, layouts: list[_Layout], rng: np.random.Generator) -> bytes:
        layout = layouts[int(rng.random() * len(layouts))]
        chosen = layout.firsts + (rng.random(len(layout.firsts)) * layout.choices).astype(np.int64)
        return b"".join(self._passages[chosen[layout.order]].tolist())

    def _lay_out(self, pages: list[list[str]]) -> list[_Layout]:
        by_shape = defaultdict(list)
        for passage in dict.fromkeys(passage for page in pages for passage in page):
            by_shape[_shape(passage)].append(passage)
        # Rare shapes are pooled with their neighbours in this order.
        groups: list[list[str]] = [[]]
        for shape in sorted(by_shape):
            if len(groups[-1]) >= _MIN_GROUP:
                groups.append([])
            groups[-1] += by_shape[shape]
        if len(groups) > 1 and len(groups[-1]) < _MIN_GROUP:
            groups[-2:] = [groups[-2] + groups[-1]]
        places = {}
        for group in groups:
            places.update(dict.fromkeys(group, (len(self._pool), len(group))))
            self._pool += [orjson.dumps(passage)[1:-1] for passage in group]

        layouts = []
        for page in pages:
            distinct = {passage: index for index, passage in enumerate(dict.fromkeys(page))}
            firsts, choices = np.array(list(_share_out([places[passage] for passage in distinct]))).T
            layouts.append(_Layout(firsts, choices, np.array([distinct[passage] for passage in page])))
        return layouts


def _share_out(groups: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """Give each passage of a page its own part of its group, so that two are not swapped for the same one."""
    wanted, served = Counter(groups), Counter[tuple[int, int]]()
    for group in groups:
        first, size = group
        parts = max(min(wanted[group], size // _MIN_CHOICES), 1)
        yield first + served[group] % parts * (size // parts), size // parts
        served[group] += 1


def _articles() -> list[str]:
    news = orjson.loads(public_data("web-html/ground-truth.json").read_bytes()).values()
    others = [page for page in records("web-pages/ground-truth.jsonl.gz") if page["page_type"] == "article"]
    return [page["articleBody"] for page in news] + [page["main_content"] for page in others]


def _passes(texts: list[str], **settings: object) -> list[bool]:
    return [reason is None for reason in reasons(texts, **settings)]


def _shape(passage: str) -> tuple[int, bool, int, int]:
    """How it ends, roughly how long it is, and roughly how much of it is figures and punctuation."""
    words = passage.rstrip()
    other = len(_NOT_LETTER.findall(words)) / len(passage)
    breaks = min(passage.count("\n"), 2)
    return breaks, words.endswith((".", "!", "?")), int(2 * math.log2(len(passage))), min(int(other * 16), 3)


def _cut(pages: list[list[str]], size: int) -> Iterator[list[str]]:
    """Runs of passages of about a size. The short rest of a page is left out, unless it is the whole page."""
    for page in pages:
        run, length = [], 0
        for passage in page:
            run.append(passage)
            length += len(passage.encode())
            if length >= size - 60:  # half of a typical passage
                yield run
                run, length = [], 0
        if len(run) == len(page) and length >= size / 2:
            yield run


_recombiner = cache(_Recombiner)


def generate(
    folder: Path,
    megabytes: float,
    *,
    seed: int = 0,
    document_bytes: int | None = None,
    articles: bool = False,
    duplicate_share: float = 0.1,
    file_megabytes: float = 50,
) -> list[Path]:
    """Write that many megabytes of JSONL with id, text and url. Documents are as long as real pages by default.

    Of the duplicates, half are exact and half have a word added to every 2 KB. Their ids end in -copy and -edit.
    """
    lines = _lines(_recombiner(document_bytes, articles), seed, duplicate_share)
    folder.mkdir(parents=True, exist_ok=True)
    files = [folder / f"part-{number:05}.jsonl" for number in range(math.ceil(megabytes / file_megabytes))]
    written = 0
    for number, path in enumerate(files, 1):
        with path.open("wb") as file:
            while written < min(number * file_megabytes, megabytes) * 1e6:
                written += file.write(next(lines))
    return files


def _lines(recombiner: _Recombiner, seed: int, duplicate_share: float) -> Iterator[bytes]:
    rng, dice = np.random.default_rng(seed), random.Random(seed)
    earlier: list[bytes] = []
    for number in range(1 << 62):
        if earlier and dice.random() < duplicate_share:
            text, mark = dice.choice(earlier), b"-copy"
            if dice.random() < 0.5:
                text, mark = _edited(text, dice), b"-edit"
        else:
            text, mark = recombiner.document(rng), b""
            if len(earlier) < _REMEMBERED:
                earlier.append(text)
            elif dice.random() < 0.1:
                earlier[dice.randrange(_REMEMBERED)] = text
        name = b"%d-%d%b" % (seed, number, mark)
        yield b'{"id":"%b","text":"%b","url":"https://site%d.example/%b"}\n' % (name, text, number % 5000, name)


def _edited(text: bytes, dice: random.Random) -> bytes:
    words = text.split(b" ")
    for _ in range(1 + len(text) // 2000):
        words.insert(dice.randrange(len(words)), dice.choice((b"also", b"often", b"really", b"still")))
    return b" ".join(words)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("megabytes", type=float)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--document-bytes", type=int)
    parser.add_argument("--articles", action="store_true")
    print(*generate(**vars(parser.parse_args())), sep="\n")
