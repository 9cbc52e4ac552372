"""The reader under the frameworks that people train with."""

from itertools import islice
from textwrap import indent

import numpy as np
import pytest

from lake_core.questions import seen, trace
from lake_format.errors import UsageError
from lake_reader import open_version
from tests.support import ROOT, need_module
from tests.support.lakes import Sandbox, articles
from tests.support.manual import blocks
from tests.support.training_jobs import GLOBAL_BATCH, SEQ_LEN, launch, tiny_config


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    for name in ("accelerate", "datasets", "torchdata", "transformers"):
        need_module(name)
    box = Sandbox(tmp_path_factory.mktemp("frameworks") / "lake")
    box.land("news", articles(9))
    box.land("wiki", articles(4, seed=1))
    box.build()
    return box


def plain(box, **options):
    return np.stack(list(open_version("web@1", box.folder).tokens(SEQ_LEN, GLOBAL_BATCH, **options)))


def joined(ranks):
    """Into global batches."""
    return np.concatenate(ranks, axis=1).reshape(-1, GLOBAL_BATCH, SEQ_LEN)


def test_accelerate_on_two_processes_gives_every_row_once_or_refuses(box):
    ways = [("batches", None), ("rows", None), ("rows", False), ("batches", False)]
    jobs = [("accelerated", {"kind": kind, "dispatch": way, "workers": n}) for kind, way in ways for n in (0, 2)]
    *read, refused, _ = launch(box.folder.parent, 2, *jobs)
    assert all(np.array_equal(joined(ranks), plain(box)) for ranks in read)
    assert all("Leave this DataLoader out" in message for message in refused)


def test_trainer_reads_the_plain_stream_and_resumes_on_one_process(box):
    shape, due = {"size": 2, "accumulated": 2}, plain(box, epochs=2)
    jobs = [{"name": "none", "workers": 0}, {"name": "two", "workers": 2}, {"name": "stopped", "workers": 2, "stop": 5}]
    *whole, stopped = launch(box.folder.parent, 2, *(("trained", shape | job) for job in jobs))
    assert all(np.array_equal(joined(ranks), due) for ranks in whole) and np.array_equal(joined(stopped), due[:5])

    again = {"name": "stopped", "workers": 0, "size": 8, "accumulated": 1, "resume": True}
    jobs = [again | {"size": 4}, again | {"seed": 1}, again, again | {"name": "two", "model": "renamed"}]
    [small], [other], rest, _ = launch(box.folder.parent, 1, *(("trained", job) for job in jobs))
    assert "takes 4 rows" in small and "`seed` was 0 and is now 1" in other
    assert np.array_equal(joined(rest), due[5:])

    rows = box.rows("web@1")
    for step in (4, 5, len(due) - 1):
        pieces = [piece for row in due[step] for piece in "".join(map(chr, row)).split(chr(256)) if len(piece) > 100]
        named = set(seen(box.lake, "stopped", step)["ids"])
        assert pieces and all(any(piece in row["text"] for row in rows if row["id"] in named) for piece in pieces)
    traced = trace(box.lake, model="stopped")
    assert "two" in trace(box.lake, model="renamed")["models"]
    assert traced["versions"] == ["web@1"] and "checkpoint-5" in str(traced) and "learning_rate" in str(traced)


@pytest.mark.forks
@pytest.mark.parametrize("workers", [0, 2])
def test_a_stateful_loader_resumes_and_its_next_pass_is_whole(box, workers):
    from torchdata.stateful_dataloader import StatefulDataLoader

    from lake_reader.torch import TokenDataset

    def loader():
        data = TokenDataset(open_version("web@1", box.folder), SEQ_LEN, GLOBAL_BATCH)
        return StatefulDataLoader(data, batch_size=None, num_workers=workers)

    first, resumed = loader(), loader()
    list(islice(first, 3))
    resumed.load_state_dict(first.state_dict())
    assert np.array_equal(list(resumed), plain(box)[3:]) and np.array_equal(list(resumed), plain(box))


def test_rows_that_nothing_divides_among_the_ranks_are_refused(box, monkeypatch):
    from torch.utils.data import DataLoader

    from lake_reader.torch import RowDataset

    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(UsageError, match="Every rank would train on all the rows"):
        list(DataLoader(RowDataset(open_version("web@1", box.folder), SEQ_LEN, GLOBAL_BATCH), 4))
    with pytest.raises(UsageError, match="numbered"):
        RowDataset(open_version("web", box.folder), SEQ_LEN, GLOBAL_BATCH)


@pytest.mark.parametrize("share_bytes", [1 << 30, 5000])
def test_a_hugging_face_dataset_gives_each_document_to_one_node(box, monkeypatch, share_bytes):
    from datasets.distributed import split_dataset_by_node

    from lake_reader import huggingface

    monkeypatch.setattr(huggingface, "_SHARE_BYTES", share_bytes)
    data = huggingface.document_dataset(open_version("web", box.folder), ["id", "text"], shuffle=True)
    nodes = [[row["text"] for row in split_dataset_by_node(data, rank, 2)] for rank in range(2)]
    assert data.column_names == ["id", "text"] and all(nodes) and sorted(nodes[0] + nodes[1]) == box.texts()


def test_the_manuals_recipes_run(box, monkeypatch):
    need_module("jax")
    from transformers import GPT2LMHeadModel

    monkeypatch.chdir(box.folder)
    opening, *recipes = (text for _, text in blocks(ROOT / "docs/frameworks.md", "python"))
    names = {"model": GPT2LMHeadModel(tiny_config())}
    exec(opening.replace("s3://bucket/prefix", ".") + indent("\n".join(recipes), "    "), names)
    assert np.array_equal(names["arrays"]["input_ids"], plain(box)[-1])
    assert sorted(row["length"] for row in names["lengths"]) == sorted(map(len, box.texts()))
    assert trace(box.lake, model="tiny")["versions"] == ["web@1"]
