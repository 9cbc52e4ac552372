"""The two stages of the recipe for repositories."""

import random
import re
from typing import Any

from lake_core.plugins import stage

CONTROL_TOKEN = re.compile("<(repo_name|file_sep|fim_prefix|fim_suffix|fim_middle)>")
LICENSE_FILE = re.compile(r"(licen[cs]e|copying)(\.md|\.txt)?", re.IGNORECASE)
LICENSES = {
    "Permission is hereby granted, free of charge": "MIT",
    "Apache License Version 2.0": "Apache-2.0",
    "Neither the name of": "BSD-3-Clause",
}


@stage(columns={"repository": str, "path": str, "declares": str}, before="language")
def repository(document: Any) -> dict[str, Any]:
    """Each file's repository and path, and the licence that a licence file declares."""
    name, _, path = document.source_id.partition("/")
    if CONTROL_TOKEN.search(document.source_id + document.text):
        return {"drop": "control_token"}
    if not LICENSE_FILE.fullmatch(path):
        return {"repository": name, "path": path}
    words = " ".join(document.text.split())
    declares = next((spdx for phrase, spdx in LICENSES.items() if phrase in words), "other")
    # Many repositories have the same licence file, of which dedup would keep one. This text is the repository's own.
    return {"repository": name, "path": path, "declares": declares, "text": f'{name}.license = "{declares}"\n'}


@stage(group_by="repository", columns={"paths": list[str]})
def join_files(documents: list[Any]) -> dict[str, Any]:
    """A repository's files in random order, under its licence."""
    name, files = documents[0].repository, [one for one in documents if not one.declares]
    licenses = sorted({one.declares for one in documents if one.declares})
    if not licenses or "other" in licenses:
        return {"drop": "no_known_license"}
    if not files:
        return {"drop": "no_files"}
    dice = random.Random(name)  # seeded, so that every build gives the same text
    dice.shuffle(files)
    has_names, has_middles = dice.random() < 0.5, dice.random() < 0.5
    parts = [f"<repo_name>{name}"] if has_names else []
    for file in files:
        text = in_the_middle(file.text, dice) if has_middles and dice.random() < 0.5 else file.text
        parts.append(f"<file_sep>{file.path}\n{text}" if has_names else f"<file_sep>{text}")
    return {"text": "".join(parts), "license": " AND ".join(licenses), "paths": [file.path for file in files]}


def in_the_middle(text: str, dice: random.Random) -> str:
    start, end = sorted(dice.randint(0, len(text)) for _ in range(2))
    return f"<fim_prefix>{text[:start]}<fim_suffix>{text[end:]}<fim_middle>{text[start:end]}"
