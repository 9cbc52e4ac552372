"""The demo's stand-in for a training job: a table of which token follows which, counted with NumPy."""

import numpy as np

from lake_app.output.traces import print_trace
from lake_app.terminal import print_table, say
from lake_core.lake import Lake
from lake_core.lineage.run_reports import catch_up
from lake_core.questions import seen, trace
from lake_format.manifest import Manifest
from lake_reader import training_run

MODEL = "tiny"
_SEQ_LEN, _BATCH, _STEPS, _STATES = 256, 4, 100, 512


def train_and_trace(lake: Lake, manifest: Manifest) -> None:
    losses = _train(lake, manifest)
    catch_up(lake)
    say(f"{len(losses)} steps on {manifest.name}. The loss fell from {losses[0]:.2f} to {losses[-1]:.2f}.")
    say(f"\n$ lake trace --model {MODEL}")
    back = trace(lake, model=MODEL, most_files=10)
    print_trace(back)
    say(f"\n$ lake trace --source {back['sources'][0]}")
    print_trace(trace(lake, source=back["sources"][0]))
    spike = 1 + int(np.argmax(np.diff(losses)))
    say(f"\n$ lake seen {MODEL} --step {spike}      # where the loss rose most")
    documents = seen(lake, MODEL, spike)["documents"]
    print_table(("id", "source", "preview"), [(d["id"], d["source"], d["preview"]) for d in documents], widest=60)


def _train(lake: Lake, manifest: Manifest) -> list[float]:
    follows, losses = np.ones((_STATES, _STATES)), []
    with training_run("demo", lake.folder, params={"model": "bigram", "states": _STATES}) as run:
        stream = run.open(manifest.name).tokens(_SEQ_LEN, _BATCH, epochs=None)
        for _ in range(_STEPS):
            states = next(stream) % _STATES
            before, after = states[:, :-1], states[:, 1:]
            losses.append(float(-np.log(follows[before, after] / follows.sum(axis=1)[before]).mean()))
            np.add.at(follows, (before, after), 1)
        path = lake.folder / "models" / f"{MODEL}.npy"
        path.parent.mkdir(exist_ok=True)
        np.save(path, follows.astype(np.float32))
        run.log_model(MODEL, uri=path, step=_STEPS, metrics={"loss": losses[-1]})
    return losses
