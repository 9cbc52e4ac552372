"""What screening changes in real mathematics, code and manuals, and in generated sums.

Real files hold real addresses and keys, so a change has to be read to be judged. All are listed in .bench/rewriting.txt.
"""

import hashlib
import sysconfig
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.data import WORK, records, run_parts
from benchmarks.harm_texts import CODE, PACKAGED, Texts, files
from lake_core.settings.privacy import PiiSettings
from lake_core.stages.privacy.redaction import Redactor
from tests.support import arithmetic

_AROUND = 50  # bytes of context in the list


def _installed(package: str) -> Iterator[str]:
    paths = sorted(Path(sysconfig.get_path("purelib"), package).rglob("*.py"))
    return (path.read_text(errors="replace") for path in paths)


def _problems(name: str) -> Iterator[str]:
    return ("\n".join(map(str, one.values())) for one in records(name))


KINDS: dict[str, Texts] = {
    **{name: (lambda place=place: files(*place)) for name, place in CODE.items()},  # type: ignore[misc]
    **{name: (lambda name=name: _installed(name)) for name in ("sympy", "mpmath", "numpy", "scipy", "torch")},  # type: ignore[misc]
    "PARI's manual": PACKAGED["maths in LaTeX: PARI"],
    "Maxima's manual": PACKAGED["maths in plain text: Maxima"],
    "Python's manual": PACKAGED["manuals: Python"],
    "Linux's manual": PACKAGED["manuals: Linux"],
    "competition problems": lambda: _problems("maths"),
    "GSM8K and HumanEval": lambda: _problems("evals"),
}


def half(texts: Texts, *, tuning: bool) -> list[str]:
    """The rules were tuned on one half, and the figures are of the other. A hash decides."""
    by_hash = {hashlib.sha256(text.encode()).digest(): text for text in texts()}
    return [text for key, text in by_hash.items() if key[-1] % 2 == tuning]


def changes(text: str) -> list[tuple[str, str]]:
    """Each finding's kind, and the finding between « and » in its place."""
    data, found = text.encode(), []
    for start, end, kind in Redactor(PiiSettings(), None).findings(text):
        pieces = data[max(0, start - _AROUND) : start], data[start:end][: 2 * _AROUND], data[end : end + _AROUND]
        found.append((kind, repr("{}«{}»{}".format(*(piece.decode(errors="ignore") for piece in pieces)))))
    return found


def real_files() -> None:
    total = changed = 0
    with (WORK / "rewriting.txt").open("w") as listing:
        for name, texts in KINDS.items():
            found = [changes(text) for text in half(texts, tuning=False)]
            for number, own in enumerate(found):
                listing.writelines(f"{name}\t{number}\t{kind}\t{place}\n" for kind, place in own)
            by_kind = Counter(kind for own in found for kind in dict(own))
            total, changed = total + len(found), changed + sum(map(bool, found))
            print(f"{name:22}{len(found):7,} files, {sum(map(bool, found)):4} changed  {dict(by_kind)}")
    print(f"{total:,} files, {changed:,} changed")


def generated() -> None:
    texts = arithmetic.texts(10_000, seed=1)
    found = [change for text in texts for change in changes(text)[:1]]
    print(f"{len(texts):,} generated sums, {len(found)} changed", *(place for _, place in found[:20]), sep="\n  ")


if __name__ == "__main__":
    run_parts(__doc__, generated, real_files)
