"""Sources with `from_dataset`: `in_flight` against a stand-in server, `groups`, and `killed` against a real server."""

import asyncio
import contextlib
import json
import os
import random
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import psutil
import yaml
from aiohttp import web

from benchmarks.data import ROOT, not_at_toy_size, records, sized
from benchmarks.runs import environment_of, lake, new_lake
from tests.support.model_server import ModelServer, serving

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_UNFILTERED = {"quality": "none", "near_dedup": False, "extra_fields": ["repository"]}
_JOIN = """
from lake_core.plugins import stage


@stage(group_by="repository", columns={"files": int})
def join(documents):
    return {"text": "\\n".join(one.text for one in documents), "files": len(documents)}
"""


def published(name: str, records: Iterator[dict[str, str]]) -> Path:
    """A lake whose dataset `web` has them."""
    folder = new_lake(name, _UNFILTERED, tokenizer="none")
    with (file := folder / "pages.jsonl").open("wb") as lines:
        lines.writelines(orjson.dumps(record) + b"\n" for record in records)
    lake("--lake", folder, "ingest", "pages", file)
    file.unlink()
    lake("--lake", folder, "build")
    return folder


def derive(folder: Path, name: str, **source: object) -> None:
    settings = yaml.safe_load((folder / "lake.yaml").read_text())
    settings["sources"][name] = {"from_dataset": "web", **source}
    settings["datasets"][name] = {"sources": [name], "tokenizer": "none"}
    (folder / "lake.yaml").write_text(yaml.safe_dump(settings))


def generate(folder: Path, server: ModelServer, **settings: object) -> None:
    (folder / "prompt.jinja").write_text("Go on with this text:\n{{ text }}")
    derive(folder, "made", generate={"endpoint": server.url, "model": MODEL, "prompt": "prompt.jinja", **settings})


def texts(count: int, size: int, seed: int = 0) -> Iterator[str]:
    """Of made-up words, in lines."""
    dice, rng = random.Random(0), np.random.default_rng(seed)
    words = ["".join(dice.choices("aeioulmnrst", k=6)) + "\n "[bool(n % 12)] for n in range(20_000)]
    vocabulary = np.array(words, "S7")
    return (vocabulary[rng.integers(len(words), size=size // 7)].tobytes().decode() for _ in range(count))


def build_command(folder: Path) -> list[str]:
    return [sys.executable, "-P", "-m", "lake_app", "--lake", str(folder), "build", "made", "--workers", "1"]


def in_flight() -> None:
    count, most, delay = sized(100_000, 40), sized(500, 10), sized(1.0, 0.05)
    folder = published("in-flight", ({"text": text} for text in texts(count, 1000)))
    times: list[float] = []
    memory: list[int] = []

    async def answer(prompt: str) -> str:
        times.append(time.monotonic())
        server.requests.clear()
        if len(times) % (count // 10) == 0:
            memory.append(build.memory_info().rss)
        await asyncio.sleep(delay)
        return prompt[::-1]

    with serving(answer) as server:
        generate(folder, server, in_flight=most)
        build = psutil.Popen(build_command(folder), stdout=subprocess.DEVNULL, env=environment_of(ROOT))
        build.cpu_affinity([max(os.sched_getaffinity(0))])
        if build.wait():
            raise SystemExit("The build failed.")
    share = count * delay / most / (times[-1] + delay - times[0])
    print(f"{len(times):,} requests for {count:,} documents, {server.most_in_flight} in flight")
    print(f"{share:.1%} of the ideal rate")
    print("MB of memory after each tenth:", *(size // 10**6 for size in memory))


def groups() -> None:
    small, large = sized(900_000, 90), sized(100_000, 10)

    def files() -> Iterator[dict[str, str]]:
        for number, text in enumerate(texts(large, 10_003)):
            yield {"id": f"large/{number}", "repository": "large", "text": text}
        for number, text in enumerate(texts(small, 200, seed=1)):
            yield {"id": f"small/{number}", "repository": f"small-{number % (small // 30)}", "text": text}

    folder, made = published("groups", files()), []
    (folder / "join.py").write_text(_JOIN)
    for workers in (1, 2):
        shutil.rmtree(copy := folder.with_name("groups-copy"), ignore_errors=True)
        shutil.copytree(folder, copy, copy_function=_linked_if_large)
        derive(copy, "joined", stages="join.py:join")
        usage = lake("--lake", copy, "build", "joined", "--workers", workers)
        [sums] = json.loads(
            lake("--lake", copy, "sql", "SELECT count(*) n, sum(files) files FROM joined", "--json").output
        )
        made.append(sorted(path.name for path in (copy / "published/joined/shards").iterdir()))
        print(
            f"{workers} workers: {sums['files']:,} files in {sums['n']:,} documents, {usage.seconds:.0f} s, "
            f"{usage.largest_process / 1e9:.2f} GB in the largest process"
        )
        shutil.rmtree(copy)
    shutil.rmtree(folder)
    print("the shards are", "identical" if made[0] == made[1] else "DIFFERENT")


def _linked_if_large(source: str, target: str) -> None:
    (os.link if source.endswith(".parquet") or "/raw/" in source else shutil.copy2)(source, target)


@contextlib.contextmanager
def real_server() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    program, url = Path(sys.executable).with_name("transformers"), f"http://127.0.0.1:{port}"
    options = ["--host", "127.0.0.1", "--port", str(port), "--dtype", "float32"]
    with subprocess.Popen([program, "serve", MODEL, *options], stdout=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with contextlib.suppress(OSError), urllib.request.urlopen(f"{url}/health"):
                    break
                time.sleep(1)
            yield f"{url}/v1/chat/completions"
        finally:
            server.kill()


def killed() -> None:
    """A proxy counts the answers that reached the build."""
    not_at_toy_size("the real server")
    pages = ({"text": page["text"][:300]} for page in records("web-text")[:40])
    folder, finished = published("killed", pages), Counter[str]()

    def ask(body: dict[str, Any]) -> bytes:
        request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
        with urllib.request.urlopen(request) as response:
            return response.read()

    async def forward(prompt: str) -> web.Response:
        reply = await asyncio.to_thread(ask, proxy.requests[-1])
        finished[prompt] += 1
        return web.Response(body=reply, content_type="application/json")

    with real_server() as url, serving(forward) as proxy:
        generate(folder, proxy, in_flight=3, parameters={"max_tokens": 16}, keep_cut_off=True)
        for after in (8, 18, 28):
            with subprocess.Popen(build_command(folder), env=environment_of(ROOT)) as build:
                while len(finished) < after and build.poll() is None:
                    time.sleep(0.01)
                time.sleep(random.Random(after).random())
                build.kill()
        lake("--lake", folder, "build")
    again = finished.total() - len(finished)
    print(f"killed 3 times: {len(proxy.requests)} requests, {len(finished)} answers, {again} finished ones sent again")
    print(lake("--lake", folder, "reproduce", "made").output)


def main() -> None:
    parts = {part.__name__: part for part in (in_flight, groups, killed)}
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
