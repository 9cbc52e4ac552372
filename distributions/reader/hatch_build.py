"""Takes the two packages from the repository's root, or from beside this file in a source archive."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Packages(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        here = Path(self.root)
        root = here if (here / "lake_reader").is_dir() else here.parents[1]
        build_data["force_include"] |= {str(root / name): name for name in ("lake_format", "lake_reader")}
