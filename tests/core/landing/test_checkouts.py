"""Patterns, and a checkout's .gitignore files."""

import os
import shutil
import subprocess

import pytest

from lake_core.landing.ingest import find
from lake_core.landing.patterns import Patterns
from tests.support import missing

FILES = {
    ".gitignore": "\ufeff*.log\r\n/build/\r\n!keep.log\r\nnode_modules\r\n# note\r\n!\r\nout/*\r\n!out/in.py\r\n",
    "docs/.gitignore": "!*.log\n/draft.md\n",
} | dict.fromkeys(
    [
        *("a.py", "a.log", "keep.log", "build/x.py", "build/keep.log", "src/build/y.py", "src/node_modules/m/i.js"),
        *("docs/b.log", "docs/draft.md", "docs/old/draft.md", "tests/test_a.py", "out/in.py", "out/no.py"),
    ],
    "words",
)


def git(folder, *arguments):
    if not shutil.which("git"):
        missing("git is not installed")
    alone = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-C", folder, "-c", f"core.excludesFile={os.devnull}", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True, env=alone).stdout


@pytest.fixture
def checkout(folder):
    git(data := folder(FILES), "init", "-q")
    return data


@pytest.fixture(params=["walked", "listed"])
def names(request, box):
    """A `file://` URL is listed as a bucket is."""

    def found(path, **patterns):
        path = f"file://{path}" if request.param == "listed" else str(path)
        return sorted(file.name for file in find(box.lake, "a", [path], patterns=Patterns(**patterns)).files)

    return found


def test_what_git_would_add_lands(checkout, names):
    theirs = git(checkout, "ls-files", "--others", "--exclude-standard").split()
    assert names(checkout) == sorted(name for name in theirs if not name.endswith(".gitignore"))
    assert len(names(checkout, gitignore=False)) == len(FILES) - 2


def test_only_a_checkout_at_or_below_the_path_has_a_say(checkout, folder, names):
    assert names(checkout / "build") == ["keep.log", "x.py"]
    assert names(folder({".gitignore": "*", "a.log": "x"}, "unpacked")) == ["a.log"]
    git(folder({"inner.log": "x"}, "data/vendor"), "init", "-q")
    assert "vendor/inner.log" in names(checkout)


@pytest.mark.parametrize(
    ("patterns", "kept"),
    [
        ({"include": ["*.py"]}, "a.py out/in.py src/build/y.py tests/test_a.py"),
        ({"include": ["*.py"], "exclude": ["tests/", "/a.py"]}, "out/in.py src/build/y.py"),
        ({"include": ["docs/", "/a.py"]}, "a.py docs/b.log docs/old/draft.md"),
        ({"exclude": ["*.py", "docs", "!a.py"]}, "a.py keep.log"),
    ],
)
def test_patterns(checkout, names, patterns, kept):
    assert names(checkout, **patterns) == kept.split()


def test_what_is_left_out_is_counted(box, checkout, listed):
    result = box.cli("ingest", "a", checkout, "--include", "*.py", "--exclude", "tests", "--json")
    assert result.json["left_out"] == {
        "hidden": {"files": 2, "folders": 1},
        "gitignore": {"files": 3, "folders": 2},
        "exclude": {"files": 0, "folders": 1},
        "include": {"files": 3, "folders": 0},
    }
    assert "turns off: 3 files and 2 folders, such as a.log" in result.err
    assert list(listed()) == ["a.py", "out/in.py", "src/build/y.py"]


@pytest.mark.parametrize(
    ("pattern", "problem"), [("*.rs", "matching no --include: 7 files"), ("./src", "as in .gitignore"), ("!", "as in")]
)
def test_a_pattern_that_takes_nothing_is_refused(box, checkout, pattern, problem):
    result = box.cli("ingest", "a", checkout, "--include", pattern)
    assert result.status and problem in result.err
