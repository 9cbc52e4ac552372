"""benchmarks/limits.py measures what these cost."""

import resource

import pytest

from tests.support.lakes import articles, cli_process, jsonl
from tests.support.oversized import FILES


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (200, 200))


@pytest.mark.parametrize(
    ("name", "said"),
    [("a.pdf", "unpacks to"), ("a.xlsx", "20,000,000 cells"), ("a.parquet", "32 MiB"), ("a.xml", None)],
)
def test_a_file_is_refused_or_built_under_a_cap(box, name, said):
    box.configure({"a": {"quality": "none", "max_unreadable": 1}})
    box.land("a", files={name: FILES[name](), "b.jsonl": jsonl(articles(2))})
    result = cli_process("--lake", box.folder, "build", "--workers", 1, preexec_fn=cap)
    assert result.status == 0, result.err
    assert len(box.rows()) == (2 if said else 3)
    assert not said or said in result.err
