"""A lake from each released format opens whole, in another folder than the one it was written in."""

import json
import tarfile

import pytest

from lake_core.questions import seen, trace
from lake_format.errors import WithdrawnError
from tests.compatibility.make import ERASED_TEXT, HERE, observe
from tests.support.erasing import MARKER, problems
from tests.support.lakes import Sandbox, articles
from tests.support.traces import files_holding


@pytest.mark.parametrize("name", ["format-1"])
def test_it_is_read_verified_traced_and_extended(name, tmp_path):
    with tarfile.open(HERE / f"{name}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    box, expected = Sandbox.at(tmp_path / "lake"), json.loads((HERE / f"{name}.json").read_text())

    assert observe(box, expected) == expected
    with pytest.raises(WithdrawnError, match="web@3"):
        box.rows("web@1")
    assert trace(box.lake, model="tiny")["versions"] == ["mix@1", "web@1"]
    assert seen(box.lake, "tiny", 0)["ids"]
    assert box.cli("verify", "web").status == 0

    before, [new] = box.texts(), articles(1, seed="new")
    box.land("news", [new, ERASED_TEXT + " Edited."], "d3")
    assert box.build().name == "web@5"
    assert box.texts() == sorted([*before, new])
    assert not files_holding(box.folder, MARKER)
    assert [problem for ref in (*expected, "web@5") for problem in problems(box, ref)] == []
    assert observe(box, expected) == expected
