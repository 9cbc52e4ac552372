"""What screening changes in real mathematics, code and manuals, and in generated sums.

Real files hold real addresses and keys, so a change has to be read to be judged. Each part lists its own in .bench.
"""

import sysconfig
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.data import WORK, records, run_parts, sized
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


TUNED_ON: dict[str, Texts] = {
    **{name: partial(files, *place) for name, place in CODE.items()},
    **{name: partial(_installed, name) for name in ("sympy", "mpmath", "numpy", "scipy", "torch")},
    "PARI's manual": PACKAGED["maths in LaTeX: PARI"],
    "Maxima's manual": PACKAGED["maths in plain text: Maxima"],
    "Python's manual": PACKAGED["manuals: Python"],
    "Linux's manual": PACKAGED["manuals: Linux"],
    "competition problems": lambda: _problems("maths"),
    "GSM8K and HumanEval": lambda: _problems("evals"),
}
# Debian's packages that were first screened after the rules were tuned.
HELD_OUT = {
    "agda-stdlib": "*.agda",
    "libcoq-mathcomp-algebra": "*.v",
    "singular-data": "*.lib",
    "yacas": "*.ys",
    **dict.fromkeys(("octave-signal", "octave-statistics", "octave-symbolic"), "*.m"),
    **dict.fromkeys(("python3-astropy", "python3-networkx", "python3-statsmodels"), "*.py"),
    "libarmadillo-dev": "*.hpp",
    "libcgal-dev": "*.h",
    "libglm-dev": "*.inl",
    "libntl-dev": "*.h",
    **dict.fromkeys(("golang-github-prometheus-client-golang-dev", "golang-google-grpc-dev"), "*.go"),
    **dict.fromkeys(("librust-serde-json-dev", "librust-tokio-dev"), "*.rs"),
    **dict.fromkeys(("php-nesbot-carbon", "php-symfony-console", "php-symfony-http-kernel"), "*.php"),
    **dict.fromkeys(("rubocop", "ruby-sinatra"), "*.rb"),
    **dict.fromkeys(("node-d3", "node-express", "webpack"), "*.js"),
    **dict.fromkeys(("libdatetime-perl", "libmoose-perl"), "*.pm"),
    "guile-3.0-libs": "*.scm",
    "nim": "*.nim",
}


def changes(text: str) -> list[tuple[str, str]]:
    """Each finding's kind, and the finding between « and » in its place."""
    data, found = text.encode(), []
    for start, end, kind in Redactor(PiiSettings(), None).findings(text):
        pieces = data[max(0, start - _AROUND) : start], data[start:end][: 2 * _AROUND], data[end : end + _AROUND]
        found.append((kind, repr("{}«{}»{}".format(*(piece.decode(errors="ignore") for piece in pieces)))))
    return found


def _list_changes(kinds: dict[str, Texts], path: Path) -> None:
    total = changed = 0
    with path.open("w") as listing:
        for name, texts in kinds.items():
            found = [changes(text) for text in dict.fromkeys(texts())]
            for number, own in enumerate(found):
                listing.writelines(f"{name}\t{number}\t{kind}\t{place}\n" for kind, place in own)
            by_kind = Counter(kind for own in found for kind in dict(own))
            total, changed = total + len(found), changed + sum(map(bool, found))
            print(f"{name:44}{len(found):7,} files, {sum(map(bool, found)):4} changed  {dict(by_kind)}")
    print(f"{total:,} files, {changed:,} changed, as listed in {path}")


def held_out() -> None:
    kinds: dict[str, Texts] = {name: partial(files, name, pattern) for name, pattern in HELD_OUT.items()}
    _list_changes(kinds, WORK / "rewriting-held-out.txt")


def tuned_on() -> None:
    _list_changes(TUNED_ON, WORK / "rewriting-tuned-on.txt")


def generated() -> None:
    texts = arithmetic.texts(sized(100_000, 100), seed=100)
    found = [change for text in texts for change in changes(text)[:1]]
    print(f"{len(texts):,} generated sums, {len(found)} changed", *(place for _, place in found[:20]), sep="\n  ")


if __name__ == "__main__":
    run_parts(__doc__, generated, held_out, tuned_on)
