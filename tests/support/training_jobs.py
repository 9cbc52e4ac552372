"""Jobs under real frameworks, which write down the rows that they train on: python -m tests.support.training_jobs"""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT
from tests.support.minio import free_port

SEQ_LEN, GLOBAL_BATCH = 128, 8


def launch(folder, processes, *jobs):
    """Each job is the name of a function here and its arguments. Returns, by job, what each rank's gave."""
    group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port()), "GLOO_SOCKET_IFNAME": "lo"}
    common = os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1", "ACCELERATE_USE_CPU": "1"}
    ranks = []
    for rank in range(processes):
        own = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": processes, "LOCAL_WORLD_SIZE": processes, **group}
        environment = common | ({name: str(value) for name, value in own.items()} if processes > 1 else {})
        command = [sys.executable, "-m", __name__, json.dumps(jobs)]
        ranks.append(subprocess.Popen(command, cwd=folder, env=environment))
    try:
        assert [rank.wait(500) for rank in ranks] == [0] * processes
    finally:
        for rank in ranks:
            rank.kill()
    return list(zip(*(json.loads((folder / f"rank-{n}.json").read_text()) for n in range(processes)), strict=True))


def tiny_config():
    from transformers import GPT2Config

    sizes = {"vocab_size": 257, "n_positions": SEQ_LEN, "n_embd": 8, "n_layer": 1, "n_head": 1}
    return GPT2Config(**sizes, bos_token_id=256, eos_token_id=256)


def accelerated(run, kind, workers, dispatch):
    from accelerate import Accelerator, DataLoaderConfiguration
    from torch.utils.data import DataLoader

    from lake_reader.torch import RowDataset, TokenDataset

    accelerator = Accelerator(dataloader_config=DataLoaderConfiguration(dispatch_batches=dispatch))
    data = {"rows": RowDataset, "batches": TokenDataset}[kind](run.open("web@1"), SEQ_LEN, GLOBAL_BATCH, as_dict=True)
    size = GLOBAL_BATCH // accelerator.num_processes if kind == "rows" else None
    loader = accelerator.prepare(DataLoader(data, size, num_workers=workers))
    read = [batch["input_ids"].tolist() for batch in loader]
    assert len(read) == len(loader)
    return read


def trained(run, name, workers, size, accumulated, stop=None, resume=False, seed=0, model=None):
    import torch
    import transformers

    from lake_reader.torch import RowDataset
    from lake_reader.transformers import LakeCallback

    read = []

    class Model(transformers.GPT2LMHeadModel):
        def forward(self, input_ids, labels, position_ids):
            read.append(input_ids.tolist())
            return super().forward(input_ids=input_ids, labels=labels, position_ids=position_ids)

    class Stop(transformers.TrainerCallback):
        def on_step_end(self, args, state, control, **_):
            if state.global_step == stop:
                control.should_save = control.should_training_stop = True

    torch.manual_seed(0)
    network = Model(tiny_config())
    arguments = transformers.TrainingArguments(
        name,
        per_device_train_batch_size=size,
        gradient_accumulation_steps=accumulated,
        dataloader_num_workers=workers,
        num_train_epochs=2,
        use_cpu=True,
        disable_tqdm=True,
    )
    data = RowDataset(run.open("web@1"), SEQ_LEN, GLOBAL_BATCH, seed=seed)
    callbacks = [LakeCallback(run, data, model or name), Stop()]
    transformers.Trainer(network, arguments, train_dataset=data, callbacks=callbacks).train(resume or None)
    return read


def main(jobs):
    from lake_format.errors import UsageError
    from lake_reader import training_run

    results = []
    for job, arguments in jobs:
        with training_run("job", "lake", run_id=arguments.get("name", job)) as run:
            try:
                results.append(globals()[job](run, **arguments))
            except UsageError as error:
                results.append(str(error))
    Path(f"rank-{os.environ.get('RANK', 0)}.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
