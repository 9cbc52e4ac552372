"""Users' stages on Ray."""

import pytest

from lake_core.engine.ray_engine import RayEngine
from lake_format.errors import SettingsError
from tests.support.lakes import Sandbox, cli_process
from tests.support.stages import HEADLINE, titled


def test_the_manuals_stage_gives_the_same_shards_on_ray(tmp_path, cluster):
    def shards(engine):
        box = Sandbox(tmp_path / engine).configure({"news": {"stages": "mine.py:headline"}}, top={"engine": engine})
        (box.folder / "mine.py").write_text(HEADLINE)
        box.land("news", titled(20))
        [version] = cli_process("--lake", box.folder, "build", "--json").json
        return [shard["sha256"] for shard in version["shards"]]

    assert shards("ray") == shards("local") != []


def test_a_stage_waits_for_a_gpu_and_keeps_its_model_on_it(box, tmp_path, cluster):
    (box.folder / "mine.py").write_text(f"""
import os
from lake_core.plugins import stage
def load():
    with open({str(tmp_path / "loads")!r}, "a") as log:
        print(os.getpid(), file=log)
    return os.environ["CUDA_VISIBLE_DEVICES"]
@stage(columns={{"gpu": str}}, load=load, gpus=1)
def mine(document, model):
    return {{"gpu": model}}
""")
    box.configure({"news": {"stages": "mine.py:mine"}})
    for number in range(5):
        box.land("news", titled(2, seed=number), f"d{number}")
    with RayEngine(None, node_wait=1) as engine:
        with pytest.raises(SettingsError, match="no node of the Ray cluster has"):
            box.build(engine=engine)
        cluster.add_node(gpus=1)
        try:
            box.build(engine=engine)
        finally:
            cluster.kill_node()
    assert {row["gpu"] for row in box.rows()} == {"0"}
    assert len((tmp_path / "loads").read_text().split()) <= 2
