"""Train a small classifier on a version's pictures, and go on from the checkpoint at any number of ranks.

torchrun --nproc-per-node 2 --master-addr 127.0.0.1 examples/train_images.py photos@1 --classes 10 --steps 100
python examples/train_images.py photos@1 --classes 10 --steps 200
"""

import argparse
import os
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

from lake_reader import Version, training_run


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Train a small classifier on a version's pictures.")
    parser.add_argument("ref", help="a numbered version, such as photos@1")
    parser.add_argument("--lake")
    parser.add_argument("--label", default="label", help="a column of class numbers, from 0")
    parser.add_argument("--classes", type=int, required=True)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--global-batch", type=int, default=16)
    parser.add_argument("--checkpoint", type=Path, default=Path("classifier.pt"))
    return parser.parse_args()


def train(version: Version, arguments: argparse.Namespace, rank: int, world_size: int) -> None:
    stream = version.images(
        64,
        global_batch=arguments.global_batch,
        rank=rank,
        world_size=world_size,
        epochs=None,
        crop="random",
        flip=True,
        columns=[arguments.label],
    )
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 16, 5, 4), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, arguments.classes)
    model = nn.Sequential(*layers)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    if arguments.checkpoint.exists():
        saved = torch.load(arguments.checkpoint)
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        stream.load_state_dict(saved["stream"])
    trained = nn.parallel.DistributedDataParallel(model) if world_size > 1 else model

    with stream:
        for step, batch in zip(range(stream.step, arguments.steps), stream, strict=False):
            pixels = torch.from_numpy(batch["images"]).permute(0, 3, 1, 2) / 127.5 - 1
            # An erased or unlabelled picture has the label -100, which the loss passes over.
            labels = torch.from_numpy(batch[arguments.label])
            loss = nn.functional.cross_entropy(trained(pixels), labels, reduction="sum") / len(labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if rank == 0:
                print(f"step {step} loss {loss.item():.5f}")
    if rank == 0:
        saved = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "stream": stream.state_dict()}
        torch.save(saved, arguments.checkpoint)


def main() -> None:
    arguments = parse_arguments()
    rank, world_size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    if world_size > 1:
        dist.init_process_group("gloo")
    # With one run id, all ranks and every resume make one run in the lake's lineage.
    with training_run("classifier", lake=arguments.lake, run_id="classifier-example") as run:
        train(run.open(arguments.ref), arguments, rank, world_size)
        if rank == 0:
            run.log_model("classifier", uri=arguments.checkpoint.resolve().as_uri(), step=arguments.steps)
    if world_size > 1:
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
