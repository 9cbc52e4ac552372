import os
import subprocess
import sys
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from lake_format.errors import UsageError
from lake_format.published import manifest_key
from lake_reader import open_version
from tests.support import ROOT, need_module
from tests.support.minio import free_port

pytestmark = pytest.mark.slow


@pytest.fixture
def loader():
    need_module("torch")
    from torch.utils.data import DataLoader

    return partial(DataLoader, batch_size=None)


def dataset(version, **options):
    from lake_reader.torch import TokenDataset

    return TokenDataset(version, 128, 16, **options)


@dataclass
class Diary:
    path: Path

    def __getattr__(self, event):
        if event not in ("started", "progressed", "closed"):
            raise AttributeError(event)
        return lambda *_: self.path.write_text(f"{self.path.read_text()} {event}")


@pytest.mark.parametrize("workers", [0, 1, 2])
def test_any_number_of_workers_gives_the_launchers_rank_its_batches(zone, loader, monkeypatch, tmp_path, workers):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    (diary := tmp_path / "diary").touch()
    version = open_version("web@1", zone.url)
    data, expected = dataset(version._observed_by(partial(Diary, diary))), list(version.tokens(128, 16))
    found = np.stack(list(loader(data, num_workers=workers)))
    assert found.dtype == np.int64 and np.array_equal(found, np.stack(expected)[:, 8:]) and len(data) == len(found)
    assert diary.read_text().split() == ["started", *["progressed"] * len(found), "closed"]


def test_a_state_is_never_guessed_when_workers_read_ahead(zone, loader):
    version = open_version("web@1", zone.url)
    data, resumed = dataset(version), dataset(version, boundaries=True)
    first = list(islice(loader(data), 5))
    assert data.state_dict()["step"] == 5
    next(iter(loader(data, num_workers=1)))
    with pytest.raises(UsageError, match="Pass the next step"):
        data.state_dict()
    resumed.load_state_dict(data.state_dict(4))
    assert next(iter(loader(resumed, num_workers=1))).tokens.equal(first[4])


def test_the_example_is_killed_on_two_ranks_and_goes_on_with_one(zone, loader, tmp_path):
    manifest = zone.publish("tiny", [zone.rows(30)])
    small = replace(manifest, tokenizer=replace(manifest.tokenizer, vocabulary=len(zone.owner) + 1))
    zone.store.write(manifest_key("tiny", 1), small.to_json())
    command = [sys.executable, ROOT / "examples" / "train_tiny.py", "tiny@1", "--lake", zone.url, "--seq-len", "3"]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"}
    group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port()), "WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": "lo"}
    start = partial(subprocess.Popen, cwd=tmp_path, stdout=subprocess.PIPE, text=True)
    ranks = [start(command, env=environment | group | {"RANK": str(rank)}) for rank in range(2)]
    try:
        before = list(islice(ranks[0].stdout, 10))
        saved = (tmp_path / "tiny.pt").read_bytes()
        before += islice(ranks[0].stdout, 50)
    finally:
        for rank in ranks:
            rank.kill()
            rank.communicate()
    (tmp_path / "tiny.pt").write_bytes(saved)
    after = start([*command, "--steps", "60"], env=environment).communicate(timeout=200)[0].splitlines()
    losses = [{int(line.split()[1]): float(line.split()[3]) for line in lines} for lines in (before, after)]
    assert min(losses[1]) >= 10 and max(losses[1]) == 59
    assert losses[1] == pytest.approx({step: losses[0][step] for step in losses[1]}, abs=1e-3)


def test_a_script_may_end_with_a_stream_open(zone, tmp_path):
    opened = f"lake_reader.open_version('web', {str(tmp_path / 'lake')!r})"
    script = f"import lake_reader; stream = {opened}.tokens(16, 1); next(stream)"
    need_module("torch")  # with it, Python takes the standard modules apart before the stream
    done = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", f"import torch; {script}"], capture_output=True, cwd=ROOT
    )
    assert (done.returncode, done.stderr) == (0, b"")
