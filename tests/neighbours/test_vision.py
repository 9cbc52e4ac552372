"""The examples of docs/training-on-images.md, and a classifier that PyTorch trains by its recipe."""

import io
import os
import subprocess
import sys

import numpy as np
import pytest
import yaml
from PIL import Image

from lake_core.questions import seen, trace
from lake_reader import open_version, training_run
from tests.support import ROOT, need_module
from tests.support.lakes import Sandbox
from tests.support.manual import blocks
from tests.support.minio import free_port
from tests.support.pictures import encoded, photo

PAGE = ROOT / "docs/training-on-images.md"
pytestmark = pytest.mark.filterwarnings("ignore:Pictures of")


def tinted(number):
    """Its class is the channel that is brightest."""
    pixels = np.asarray(Image.open(io.BytesIO(photo(number)))) // 2
    pixels[..., number % 3] += 120
    return encoded(Image.fromarray(pixels))


@pytest.fixture
def box(tmp_path):
    need_module("cv2")
    need_module("torch")
    box, settings = Sandbox(tmp_path / "lake"), yaml.safe_load(blocks(PAGE, "yaml")[0][1])
    box.configure(settings["sources"], settings["datasets"])
    box.land("camera", files={f"{number}.jpg": tinted(number) for number in range(90)})
    labels = "".join(f"{number}.jpg,{number % 3}\n" for number in range(1, 90))
    box.land("classes", files={"classes.csv": f"file,label\n{labels}".encode()})
    box.build("photos")
    return box


def train(box, processes, steps, checkpoint):
    """Returns the losses of rank 0."""
    command = [sys.executable, ROOT / "examples/train_images.py", "photos@1", "--classes", "3", "--lake", box.folder]
    command += ["--steps", str(steps), "--checkpoint", box.folder.parent / checkpoint]
    group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port()), "GLOO_SOCKET_IFNAME": "lo"}
    common = os.environ | group | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1", "WORLD_SIZE": str(processes)}
    ranks = [
        subprocess.Popen(command, env=common | {"RANK": str(rank)}, stdout=subprocess.PIPE, text=True)
        for rank in range(processes)
    ]
    try:
        printed = [rank.communicate(timeout=300)[0] for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    assert [rank.returncode for rank in ranks] == [0] * processes
    return [float(line.split()[3]) for line in printed[0].splitlines()]


def test_a_classifier_trains_on_two_processes_resumes_on_one_and_its_pictures_are_named(box):
    first, resumed = train(box, 2, 10, "resumed.pt"), train(box, 1, 30, "resumed.pt")
    read = [batch["id"] for batch in open_version("photos@1", box.folder).images(global_batch=16, epochs=8)]

    assert len(resumed) == 20 and np.mean(resumed[-5:]) < first[0] / 2
    for step in (0, 9, 10, 29):
        assert sorted(seen(box.lake, "classifier", step)["ids"]) == sorted(read[step])
    assert trace(box.lake, id=read[3][0])["models_that_read"] == ["classifier"]
    assert "16 pictures, seed 0" in box.cli("trace", "--run", "classifier-example").out
    assert resumed == pytest.approx(train(box, 1, 30, "whole.pt")[10:], abs=1e-3)


def test_an_erased_picture_leaves_a_black_row_that_no_loss_counts_and_the_rest_of_the_batch_as_it_was(box):
    def first_batch(ref):
        return next(open_version(ref, box.folder).images(32, global_batch=16, crop="random", flip=True))

    before = first_batch("photos@1")
    assert box.cli("erase", "--id", before["id"][5], "--reason", "asked", "--yes").status == 0
    after, rest = first_batch("photos@2"), np.arange(16) != 5

    assert after["present"].tolist() == rest.tolist() and not after["images"][5].any()
    assert (after["id"][5], after["text"][5], after["label"][5]) == (None, "", -100)
    assert all(np.array_equal(after[name][rest], before[name][rest]) for name in ("images", "label"))


def test_the_pages_examples_run(box):
    with training_run("page", box.folder, run_id="page") as run:
        names = {"run": run}
        for _, text in blocks(PAGE, "python"):
            exec(text, names)

    assert names["pixels"].shape == (16, 3, 224, 224) and names["total"] == len(
        [row for row in box.rows("photos@1", ["split"]) if row["split"] == "validation"]
    )
