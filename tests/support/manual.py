"""The manual's examples."""

import re
import shlex


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [(language, text) for language, text in found if language in languages]


def run_commands(box, text, language="sh"):
    """A block of `lake` commands, each of which must succeed. In a console's, the other lines are output."""
    lines = re.findall(r"^\$ (.*)", text, re.MULTILINE) if language == "console" else text.splitlines()
    for words in filter(None, (shlex.split(line, comments=True) for line in lines)):
        target = words.pop() if words[-2:-1] == [">"] and words.pop(-2) else None
        done = box.cli(*words[1:])
        assert (words[0], done.status) == ("lake", 0), f"{shlex.join(words)}: {done.out}{done.err}"
        if target:
            (box.folder / target).write_text(done.out)
