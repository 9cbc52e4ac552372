"""The demo's stand-in for a training job: a model that learns by heart which token follows each run of 16."""

import zlib

import numpy as np

from lake_app.demo.samples import OPENING
from lake_app.output.passages import print_passages
from lake_app.output.traces import print_trace
from lake_app.terminal import say
from lake_core.lake import Lake
from lake_core.lineage.run_reports import catch_up
from lake_core.questions import trace, trace_text
from lake_format.manifest import Manifest
from lake_reader import training_run

MODEL = "tiny"
_SEQ_LEN, _BATCH, _CONTEXT, _MOST_OUTPUT = 1024, 8, 16, 400

Model = dict[int, int]  # the next token, by the checksum of the tokens before it


def train_and_trace(lake: Lake, manifest: Manifest) -> None:
    model = train(lake, manifest)
    catch_up(lake)
    say(f"\n$ lake trace --model {MODEL}")
    print_trace(trace(lake, model=MODEL, most_files=10))
    output = _continued(model, OPENING)
    say(f'\nAsked to go on from "{OPENING}", the model writes:\n  {output}')
    say("\n$ lake trace --text output.txt")
    print_passages(trace_text(lake, output))


def train(lake: Lake, manifest: Manifest) -> Model:
    model: Model = {}
    with training_run("demo", lake.folder, params={"context": _CONTEXT}) as run:
        stream = run.open(manifest.name).tokens(_SEQ_LEN, _BATCH)
        for batch in stream:
            for row in batch.astype(np.uint8):  # under the tokenizer `bytes`, a token is a byte
                tokens = row.tobytes()
                model |= {zlib.crc32(tokens[at - _CONTEXT : at]): tokens[at] for at in range(_CONTEXT, len(tokens))}
        path = lake.folder / "models" / f"{MODEL}.npy"
        path.parent.mkdir(exist_ok=True)
        np.save(path, np.array(list(model.items()), np.uint32))
        run.log_model(MODEL, uri=path, step=stream.step, metrics={"contexts": len(model)})
    say(f"{stream.step} steps on {manifest.name}.")
    return model


def _continued(model: Model, opening: str) -> str:
    """To the end of the paragraph, or as far as the model knows."""
    text = bytearray(opening.encode())
    while len(text) < _MOST_OUTPUT and not text.endswith(b"\n"):
        following = model.get(zlib.crc32(text[-_CONTEXT:]))
        if following is None:
            break
        text.append(following)
    return text.decode(errors="replace").strip()
