"""Train a tiny language model on a version, and go on from the checkpoint at any number of ranks.

torchrun --nproc-per-node 2 --master-addr 127.0.0.1 examples/train_tiny.py web@2 --lake demo-lake
# Kill it, then go on with one rank:
python examples/train_tiny.py web@2 --lake demo-lake
"""

import argparse
import os
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.utils.data import DataLoader

from lake_reader import Version, training_run
from lake_reader.torch import TokenDataset


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Train a tiny language model on a version.")
    parser.add_argument("ref", help="a numbered version, such as web@2")
    parser.add_argument("--lake")
    parser.add_argument("--run-id", default="tiny-example")
    parser.add_argument("--checkpoint", type=Path, default=Path("tiny.pt"))
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--seq-len", type=int, default=64)
    parser.add_argument("--global-batch", type=int, default=8)
    return parser.parse_args()


def train(version: Version, arguments: argparse.Namespace) -> int:
    """Returns this process's rank."""
    if "RANK" in os.environ:
        dist.init_process_group("gloo")
    rank, world_size = (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)

    # One token more than the model sees, because the targets are the inputs shifted by one.
    data = TokenDataset(version, arguments.seq_len + 1, arguments.global_batch, seed=0, epochs=None)
    assert version.tokenizer is not None  # or the dataset would have refused it

    torch.manual_seed(0)
    model = nn.Sequential(nn.Embedding(version.tokenizer.vocabulary, 16), nn.Linear(16, version.tokenizer.vocabulary))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    if arguments.checkpoint.exists():
        saved = torch.load(arguments.checkpoint)
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        data.load_state_dict(saved["data"])
    trained = nn.parallel.DistributedDataParallel(model) if dist.is_initialized() else model

    steps = range(data.state_dict()["step"], arguments.steps)
    for step, batch in zip(steps, DataLoader(data, batch_size=None), strict=False):
        loss = nn.functional.cross_entropy(trained(batch[:, :-1]).flatten(0, 1), batch[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total = loss.detach()
        if dist.is_initialized():
            dist.all_reduce(total)
        if rank == 0:
            if (step + 1) % 10 == 0:
                saved = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
                partial = arguments.checkpoint.with_suffix(".partial")
                torch.save(saved | {"data": data.state_dict(step + 1)}, partial)
                partial.replace(arguments.checkpoint)
            print(f"step {step} loss {total.item() / world_size:.5f}", flush=True)
    if dist.is_initialized():
        dist.destroy_process_group()
    return rank


def main() -> None:
    arguments = parse_arguments()
    # With one run id, all ranks and every resume make one run in the lake's lineage.
    with training_run("tiny", lake=arguments.lake, run_id=arguments.run_id) as run:
        if train(run.open(arguments.ref), arguments) == 0:
            run.log_model("tiny-torch", uri=arguments.checkpoint.resolve().as_uri(), step=arguments.steps)


if __name__ == "__main__":
    main()
