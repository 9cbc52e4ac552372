"""Which git commit a file or folder comes from."""

import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Commit:
    sha: str
    dirty: bool  # whether tracked files at the path differ from the commit


def commit_of(path: Path) -> Commit | None:
    """None if git does not track the path, or is not installed."""
    folder, inner = (path, ".") if path.is_dir() else (path.parent, path.name)

    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", "--literal-pathspecs", "-C", str(folder), *arguments]
        return subprocess.run(command, capture_output=True, check=True, timeout=30).stdout.decode(errors="replace")

    try:
        git("ls-files", "--error-unmatch", "--", inner)
        changes = git("status", "--porcelain", "--untracked-files=no", "--", inner)
        return Commit(git("rev-parse", "HEAD").strip(), bool(changes))
    except (OSError, subprocess.SubprocessError):
        return None
