import pytest

from lake_core.base.listing import read_listing


@pytest.fixture
def folder(tmp_path):
    """Writes files, given by name, into a folder outside the lake."""

    def write(files, name="data"):
        for path, data in files.items():
            (tmp_path / name / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name / path).write_bytes(data.encode() if isinstance(data, str) else data)
        return tmp_path / name

    return write


@pytest.fixture
def listed(box):
    """The files of a source's last drop, by name."""

    def read(source="a"):
        lake = box.lake
        return {file.name: file for file in read_listing(lake.zones.curated, lake.history.drops()[source][-1].folder)}

    return read
