from pathlib import Path

import pytest
from pyiceberg.catalog.sql import SqlCatalog

from tests.support.erasing import MARKER, erase, problems
from tests.support.lakes import articles
from tests.support.traces import files_holding


@pytest.mark.parametrize("elsewhere", [False, True])
def test_the_files_of_a_compaction_are_erased_or_named(box, tmp_path, elsewhere):
    box.land("news", [*articles(3), f"{MARKER} {articles(1, seed=1)[0]}"])
    box.build()
    table = SqlCatalog("lake", uri=f"sqlite:///{box.folder / 'catalog.db'}").load_table("datasets.web")
    assert table.properties["gc.enabled"] == "false"
    if elsewhere:
        table.transaction().set_properties({"write.data.path": str(tmp_path / "spark")}).commit_transaction()
    table.overwrite(table.scan().to_arrow())
    [written] = [task.file.file_path for task in table.scan().plan_files()]
    assert files_holding(tmp_path / "spark" if elsewhere else box.folder / "published/web/shards", MARKER)
    assert box.cli("gc", "--yes").status == 0 and Path(written.removeprefix("file://")).exists()

    receipt = erase(box, containing=MARKER)
    assert [line.partition(",")[0] for line in receipt["still_in"]] == [written] * elsewhere
    assert (files_holding(box.folder, MARKER), problems(box, "web@2")) == ([], [])
