"""Secrets found in a model-labelled set, and false ones in Python's standard library and the installed packages."""

import ast
import re
import sysconfig
import warnings
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from benchmarks.data import run_parts, sized
from lake_core.base.pii import SECRET
from lake_core.settings.privacy import PiiSettings
from lake_core.stages.privacy.accuracy import Labelled, measure
from lake_core.stages.privacy.redaction import Redactor
from tests.support import national_ids

_TESTS = re.compile(r"(?:^|/)(?:tests?|testing|idle_test|site-packages)/|(?:^|/)test_[^/]*$|_tests?\.py$")


def recall() -> None:
    from benchmarks.secret_files import samples

    for name, files in (("source files", samples()), ("configuration files", samples("configs"))):
        result = measure(Redactor(PiiSettings(), None), map(Labelled.model_validate, files))["kinds"][SECRET]
        print(f"Secrets in {len(files)} kinds of {name}: {result}")


def identity_numbers() -> None:
    redactor = Redactor(PiiSettings(), None)
    for scheme in national_ids.FORMS:
        texts, numbers = zip(*national_ids.sentences(scheme, sized(100, 10)), strict=True)
        found = redactor.redact_text(pa.array(texts), prose=True)
        hits = sum(
            row in found and found[row][0].decode() == texts[row].replace(n, "<NATIONAL_ID>")
            for row, n in enumerate(numbers)
        )
        print(f"{scheme:<18} {hits} of {len(numbers)}")


def _sources() -> Iterator[tuple[str, str]]:
    for root in (Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib")):
        for path in sorted(root.glob(sized("**/*.py", "json/*.py"))):
            if not _TESTS.search(name := path.relative_to(root).as_posix()):
                yield name, path.read_text(errors="replace")


def _parses(source: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            return bool(ast.parse(source))
    except (SyntaxError, ValueError):
        return False


def false_ones() -> None:
    """Every finding counts as false, though a few are examples of real ones."""
    files = changed = flagged = broken = 0
    for name, source in _sources():
        files += 1
        for result, counts in (
            Redactor(PiiSettings(), None, code=True).redact_text(pa.array([source]), prose=True).values()
        ):
            is_broken = _parses(source) and not _parses(result.decode())
            changed, flagged, broken = changed + 1, flagged + (SECRET in counts), broken + is_broken
            if is_broken or SECRET in counts:
                lines = (
                    old
                    for old, new in zip(source.split("\n"), result.decode().split("\n"), strict=False)
                    if old != new and ("REDACTED" in new or is_broken)
                )
                print(f"  {'BROKEN ' * is_broken}{name}: {next(lines, '').strip()[:110]}")
    print(
        f"{files:,} files: {flagged} ({flagged / files:.2%}) get a secret, {changed:,} change, {broken} no longer parse"
    )


if __name__ == "__main__":
    run_parts(__doc__, recall, identity_numbers, false_ones)
