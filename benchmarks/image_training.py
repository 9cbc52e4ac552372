"""The share of its time that a loop on ResNet-50 waits for `version.images`. It needs the reader and transformers."""

import argparse
import itertools
import time
import warnings
from collections.abc import Iterator

import numpy as np
import torch
from transformers import ResNetConfig, ResNetForImageClassification

from lake_reader import open_version

WARM_UP = 15


def measured(batches: Iterator[np.ndarray], steps: int) -> tuple[float, float]:
    """Pictures a second, and the share of the time in which the GPU had finished and the next batch had not come."""
    model = ResNetForImageClassification(ResNetConfig(num_labels=1000)).cuda().to(memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9, fused=True)
    waited = count = began = 0
    for step in range(WARM_UP + steps):
        if step == WARM_UP:
            waited, count, began = 0, 0, time.perf_counter()
        asked = time.perf_counter()
        images = next(batches)
        waited, count = waited + time.perf_counter() - asked, count + len(images)
        pixels = torch.from_numpy(images).cuda().permute(0, 3, 1, 2) / 127.5 - 1
        with torch.autocast("cuda", torch.bfloat16):
            model(pixels, labels=torch.zeros(len(images), dtype=torch.long, device="cuda")).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        torch.cuda.synchronize()
    seconds = time.perf_counter() - began
    return count / seconds, waited / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ref", help="a version of pictures, such as the one that benchmarks.image_reader builds")
    parser.add_argument("--lake")
    parser.add_argument("--steps", type=int, default=150)
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        raise SystemExit("This benchmark needs a CUDA GPU.")
    warnings.filterwarnings("ignore", "Pictures of")
    torch.backends.cudnn.benchmark = True
    version = open_version(arguments.ref, arguments.lake)
    print(torch.cuda.get_device_name())
    for name in ("the same batch", "images()") * 2:
        with version.images(224, global_batch=256, epochs=None, crop="random", flip=True) as stream:
            batches = (batch["images"] for batch in stream)
            if name == "the same batch":
                batches = itertools.repeat(next(batches))
            rate, waiting = measured(batches, arguments.steps)
        print(f"{name:16}{rate:7,.0f} pictures a second, waiting {waiting:.2%}")


if __name__ == "__main__":
    main()
