"""Other tools' side of the reader benchmark. It runs as a script in their environments, and prints one line of JSON."""

import json
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

SEQ_LEN, BATCH = 2048, 32


def tokens_per_cpu_second(batches: Callable[[], Iterable[Any]]) -> float:
    began, count = time.process_time(), 0
    for batch in batches():
        count += batch.shape[0] * batch.shape[1]
    return count / (time.process_time() - began)


def peak_bytes() -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024


def sequences(folder: Path) -> np.ndarray:
    flat = np.memmap(folder / "tokens.bin", np.uint16, "r")
    return np.asarray(flat[: len(flat) // SEQ_LEN * SEQ_LEN]).reshape(-1, SEQ_LEN)


def memmap(folder: Path) -> float:
    def batches() -> Iterable[np.ndarray]:
        rows = sequences(folder)
        order = np.random.default_rng(0).permutation(len(rows))
        return (rows[order[i : i + BATCH]] for i in range(0, len(rows), BATCH))

    return max(tokens_per_cpu_second(batches) for _ in range(3))


def litdata(folder: Path) -> float:
    import torch
    from litdata import StreamingDataLoader, StreamingDataset, TokensLoader
    from litdata.streaming import Cache

    torch.set_num_threads(1)
    if not (folder / "litdata" / "index.json").exists():
        shutil.rmtree(folder / "litdata", ignore_errors=True)
        (folder / "litdata").mkdir()
        cache = Cache(str(folder / "litdata"), chunk_bytes="64MB", item_loader=TokensLoader())
        for number, row in enumerate(sequences(folder)):
            cache[number] = torch.from_numpy(row.copy())
        cache.done()
        cache.merge()

    def batches() -> Iterable[Any]:
        data = StreamingDataset(str(folder / "litdata"), item_loader=TokensLoader(SEQ_LEN), shuffle=True)
        return StreamingDataLoader(data, batch_size=BATCH)  # its own loader, the one that can resume

    return max(tokens_per_cpu_second(batches) for _ in range(3))


def mosaic(folder: Path) -> float:
    import torch
    from streaming import MDSWriter, StreamingDataset

    torch.set_num_threads(1)
    if not (folder / "mosaic" / "index.json").exists():
        shutil.rmtree(folder / "mosaic", ignore_errors=True)
        with MDSWriter(out=str(folder / "mosaic"), columns={"tokens": f"ndarray:uint16:{SEQ_LEN}"}) as writer:
            for row in sequences(folder):
                writer.write({"tokens": row})
    data = StreamingDataset(local=str(folder / "mosaic"), shuffle=True, batch_size=BATCH)
    return tokens_per_cpu_second(lambda: (batch["tokens"] for batch in torch.utils.data.DataLoader(data, BATCH)))


def read_mds(folder: Path) -> list[Any]:
    from streaming import StreamingDataset

    data = StreamingDataset(local=str(folder), batch_size=1)
    return [[row["id"], row["text"], row["url"], row["tokens"].tolist()] for row in data]


if __name__ == "__main__":
    # Mosaic imports torchvision for its image datasets, unused here, and that fails beside a CPU-only torch.
    sys.modules["streaming.vision"] = ModuleType("streaming.vision")
    jobs = {job.__name__: job for job in (memmap, litdata, mosaic, read_mds)}
    print(json.dumps(jobs[sys.argv[1]](Path(sys.argv[2]))))
