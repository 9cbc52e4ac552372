"""Which paths below a folder are left out: by `--include` and `--exclude`, and by a checkout's .gitignore files."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from pathspec import GitIgnoreSpec

from lake_format.errors import UsageError

HIDDEN, IGNORED, EXCLUDED, NOT_INCLUDED = "hidden", "gitignore", "exclude", "include"
GIT, GITIGNORE = ".git", ".gitignore"


@dataclass(frozen=True)
class Patterns:
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    gitignore: bool = True


class Sieve:
    """Paths start from the folder that the user named, and a folder's ends in `/`."""

    def __init__(self, patterns: Patterns, exists: Callable[[str], bool], read: Callable[[str], bytes]) -> None:
        self._include = _given("--include", patterns.include) if patterns.include else None
        self._exclude = _given("--exclude", patterns.exclude)
        self._gitignore, self._exists, self._read = patterns.gitignore, exists, read
        self._rules = cache(self._rules_in)

    def cause(self, path: str) -> str | None:
        """Why it is left out, given that the folders above it are not."""
        folder, name = _parted(path)
        if name == f"{GIT}/":
            return HIDDEN
        if self._exclude.match_file(path):
            return EXCLUDED
        for base, rules in reversed(self._rules(folder) or ()):
            if (ignored := rules.check_file(path.removeprefix(base)).include) is not None:
                if ignored:
                    return IGNORED
                break
        if self._include is not None and not path.endswith("/") and not self._include.match_file(path):
            return NOT_INCLUDED
        return None

    def _rules_in(self, folder: str) -> tuple[tuple[str, GitIgnoreSpec], ...] | None:
        """The .gitignore files that hold in it, outermost first. None outside a checkout."""
        if not self._gitignore:
            return None
        above = self._rules(_parted(folder)[0]) if folder else None
        rules = () if self._exists(folder + GIT) else above
        if rules is None or not self._exists(folder + GITIGNORE):
            return rules
        lines = self._read(folder + GITIGNORE).decode("utf-8-sig", "surrogateescape").splitlines()
        # Git too passes over a line that is no pattern.
        return (*rules, (folder, GitIgnoreSpec.from_lines(filter(_is_pattern, lines))))


def _parted(path: str) -> tuple[str, str]:
    end = path.rfind("/", 0, -1) + 1
    return path[:end], path[end:]


def _is_pattern(line: str) -> bool:
    try:
        return any(one.include is not None for one in GitIgnoreSpec.from_lines([line]).patterns)
    except (ValueError, re.error):
        return False


def _given(option: str, lines: Sequence[str]) -> GitIgnoreSpec:
    for line in lines:
        if line.startswith("./") or not _is_pattern(line):
            raise UsageError(
                f"{option} {line!r} matches no path. Write it as in .gitignore: `*.py`, `/docs/`, `a/**/b`."
            )
    return GitIgnoreSpec.from_lines(lines)
