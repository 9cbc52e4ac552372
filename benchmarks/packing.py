"""Best-fit packing against the plain stream: how full its rows are, and how fast it reads."""

import shutil
import warnings
from pathlib import Path

import yaml

from benchmarks import reader_data
from benchmarks.data import TOY, WORK, public_data, sized
from benchmarks.reader_peers import tokens_per_cpu_second
from benchmarks.runs import lake
from lake_reader import best_fit, bundles, open_version

SEQ_LEN, BATCH = 4096, 8
warnings.filterwarnings("ignore", "Tokens of .* outside a training run")


def conversations() -> Path:
    """A lake with the public conversations as web@1."""
    shutil.rmtree(folder := WORK / "packing", ignore_errors=True)
    lake("init", folder)
    if TOY:
        (folder / "chat.jinja").write_text("{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}")
    model = {"tokenizer": "HuggingFaceTB/SmolLM2-135M-Instruct", "chat_template": "tokenizer"}
    dataset = {"sources": ["talk"], **sized(model, {"tokenizer": "bytes", "chat_template": "chat.jinja"})}
    (folder / "lake.yaml").write_text(
        yaml.safe_dump({"sources": {"talk": {"kind": "chat"}}, "datasets": {"web": dataset}})
    )
    lake("--lake", folder, "ingest", "talk", public_data(sized("chat", "chat/glaive_toolcall_en_demo.json.gz")))
    lake("--lake", folder, "build")
    return folder


def rate(folder: Path, packing: str) -> float:
    """Of one epoch, with the packing worked out anew."""
    bundles._KEPT.clear()
    best_fit._pack.cache_clear()
    return tokens_per_cpu_second(
        lambda: (
            b["input_ids"] for b in open_version("web@1", folder).tokens(SEQ_LEN, BATCH, packing=packing, as_dict=True)
        )
    )


def main() -> None:
    for name, folder, rounds in (("conversations", conversations(), 30), ("web text", reader_data.build(), 2)):
        pairs = [(rate(folder, "concat"), rate(folder, "best_fit")) for _ in range(sized(rounds, 1))]
        plain, packed = map(max, zip(*pairs, strict=True))
        stats = open_version("web@1", folder).tokens(SEQ_LEN, BATCH, packing="best_fit", as_dict=True).packing
        assert stats is not None
        rates = f"{packed / 1e6:.0f} M tokens per CPU-second against {plain / 1e6:.0f}, or {packed / plain:.2f}"
        print(f"{name}: {stats.rows:,} rows, {stats.fill:.2%} full; {rates}")


if __name__ == "__main__":
    main()
