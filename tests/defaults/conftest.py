"""These tests go through the commands, on a lake whose lake.yaml names only a dataset."""

import pytest

from tests.support.lakes import Sandbox


@pytest.fixture
def box(tmp_path):
    box = Sandbox(tmp_path / "lake")
    (box.folder / "lake.yaml").write_text('datasets:\n  web: {sources: ["*"], tokenizer: bytes}\n')
    return box
